#pragma once

// The rewriting that turns each vector value into its lanes. A pass that derives from it says where in memory those
// lanes are.

#include "IR/Rewriter.h"

namespace tirc {

class LaneSplitter : public Rewriter {
public:
  explicit LaneSplitter(Builder& builder) : Rewriter(builder, kHasVector) {}

protected:
  using Lanes = std::vector<Expr>;

  /// One scalar in memory.
  struct Place {
    const Buffer* buffer;
    std::vector<Expr> indices;
  };

  /// Declares scalars in the place of a buffer of vectors.
  virtual Stmt declareScalars(Stmt declaration) = 0;
  /// One for each lane of an access.
  virtual std::vector<Place> placesOf(const Buffer* buffer, Exprs indices) = 0;
  /// Stores as if every lane were read before any is written.
  virtual void storeLanes(Stmt store);

  Lanes lanesOf(Expr e);
  /// A value that several lanes will use.
  Expr share(Expr value) { return value->size <= 16 && !value->has(kIsStateful) ? value : bind(value); }

private:
  Expr visit(Expr e) override;
  Stmt visit(Stmt s) override;
  Lanes sharedLanesOf(Expr e);
  Lanes regroup(const Lanes& from, DataType type);
  Lanes choose(Expr e);

  VarMap<Lanes> vars_;
};

} // namespace tirc
