#pragma once

#include "IR/Builder.h"
#include "IR/ExprTable.h"

namespace tirc {

/// Rebuilds a tree from the bottom up, and gives back the same node wherever nothing changed.
///
/// A rewrite may need statements to run before the one that it is in: `emit` and `bind` put them there. They stay
/// guarded when they come from an arm of `if_then_else`, and are repeated when they come from a loop's condition.
class Rewriter {
public:
  /// Subtrees that have none of `concerns` are left alone, if any are given.
  explicit Rewriter(Builder& builder, uint32_t concerns = 0) : b(builder), concerns_(concerns) {}
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  Expr rewrite(Expr e) { return concerns_ == 0 || e->has(concerns_) ? visit(e) : e; }
  Stmt rewrite(Stmt s);
  std::vector<Expr> rewrite(Exprs exprs);

  /// From now on, uses of `var` become `value`, which is not rewritten again.
  void replace(Expr var, Expr value) { vars_[var] = value; }
  void replace(const Buffer* buffer, const Buffer* other) { buffers_[buffer] = other; }
  /// Rewrites a buffer's storage and layout, and sends later accesses to the result.
  const Buffer* redeclare(const Buffer* buffer);

protected:
  virtual Expr visit(Expr e) { return rewriteParts(e); }
  virtual Stmt visit(Stmt s) { return rewriteParts(s); }
  /// An operand that is evaluated only where `condition` has the value `holds`.
  virtual Expr visitGuarded(Expr operand, Expr /*condition*/, bool /*holds*/) { return rewrite(operand); }
  Expr rewriteParts(Expr e);
  Stmt rewriteParts(Stmt s);
  [[nodiscard]] const Buffer* replacementOf(const Buffer* buffer) const;

  void emit(Stmt s) { pending_.push_back(s); }
  /// A variable that holds `value`, or `value` itself if it is a leaf.
  Expr bind(Expr value, std::string_view name = "t");

  Builder& b;

private:
  Stmt takePending(size_t from);
  void rewriteInOrder(Exprs from, std::span<Expr> to);
  Expr rewriteGuarded(Expr e);
  Stmt rewriteWhile(Stmt s);

  uint32_t concerns_;
  ExprTable<Expr> vars_;
  std::unordered_map<const Buffer*, const Buffer*> buffers_;
  std::vector<Stmt> pending_;
};

/// Copies code so that the copy can stand beside the original: whatever it defines is defined afresh.
class Cloner : public Rewriter {
public:
  using Rewriter::Rewriter;

protected:
  Expr visit(Expr e) override;
  Stmt visit(Stmt s) override;

private:
  Expr renew(Expr var);
};

Expr substitute(Builder& b, Expr e, ListOf<Expr> vars, ListOf<Expr> values);
Stmt substitute(Builder& b, Stmt s, ListOf<Expr> vars, ListOf<Expr> values);

/// Rewrites bottom up with one function, which gets each expression after its operands.
template <typename Node, typename F> Node mapExprs(Builder& b, Node root, const F& map, uint32_t concerns = 0) {
  struct Mapper : Rewriter {
    Mapper(Builder& builder, const F& f, uint32_t mask) : Rewriter(builder, mask), function(f) {}
    using Rewriter::visit;
    Expr visit(Expr e) override { return function(rewriteParts(e)); }
    const F& function;
  };
  return Mapper(b, map, concerns).rewrite(root);
}

/// The same for statements. Expressions are left as they are.
template <typename F> Stmt mapStmts(Builder& b, Stmt s, const F& map, uint32_t concerns = 0) {
  if (concerns != 0 && !s->has(concerns))
    return s;
  std::vector<Stmt> children;
  children.reserve(s->children.size());
  for (const Stmt child : s->children)
    children.push_back(mapStmts(b, child, map, concerns));
  b.location = s->location;
  const Stmt rebuilt = b.withChildren(s, children);
  return s->kind == StmtKind::Seq ? rebuilt : map(rebuilt);
}

} // namespace tirc
