#pragma once

// Collects the statements that are made while a suite, which is an indented run of Python statements, is read.

#include "Parse/Tir/Names.h"
#include "Parse/Tir/Setting.h"

#include <functional>

namespace tirc {

class SuiteBuilder {
public:
  struct Loop {
    std::string_view name; ///< Of its thread axis, or else of its variable.
    Expr index;
    bool isThread;
  };

  /// What stands around the statement being read. A change lasts to the end of its suite.
  struct Place {
    int nesting = 0;
    bool isInLoop = false; ///< One that `break` may leave.
    bool isInThread = false;
    Value reducer;           ///< Of the nearest "reduce_scope".
    std::vector<Loop> loops; ///< Outermost first.
  };

  SuiteBuilder(Builder& builder, Names& names, Typer& typer) : b(builder), names_(names), typer_(typer) {}
  SuiteBuilder(const SuiteBuilder&) = delete;
  SuiteBuilder& operator=(const SuiteBuilder&) = delete;

  /// Gives what `read` emits, as a suite with names of its own.
  Stmt scoped(const std::function<void()>& read);
  /// For a form such as a bare `T.launch_thread`, which takes in the rest of the suite: `close` is given that rest.
  void openScope(std::function<Stmt(Stmt)> close);
  [[nodiscard]] bool hasOpenScope() const { return !suite_->open.empty(); }
  /// Of the current suite; null if there is none.
  [[nodiscard]] Stmt lastStatement() const;

  void emit(Stmt s) { suite_->statements.push_back(s); }
  void store(const Buffer* buffer, Exprs indices, const Value& value);
  Expr defineLet(std::string_view name, Expr value);
  /// Does now whatever `value` would read or call, so that later stores do not change it.
  void settle(std::string_view name, Value& value);

  /// The axes whose threads `e` numbers, as a mask; 0 unless it is a thread's variable, or a sum of multiples of them.
  [[nodiscard]] uint8_t threadAxesOf(Expr e) const;
  void noteThreadAxes(Expr var, uint8_t axes);

  Place place;

private:
  struct Suite {
    struct OpenScope {
      size_t start;
      Location location;
      std::function<Stmt(Stmt)> close;
    };
    std::vector<Stmt> statements;
    std::vector<OpenScope> open;
  };

  Builder& b;
  Names& names_;
  Typer& typer_;
  Suite outside_; ///< Takes what is emitted outside any function, which is dropped.
  Suite* suite_ = &outside_;
  VarMap<uint8_t> threadAxes_;
};

} // namespace tirc
