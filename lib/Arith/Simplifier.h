#pragma once

#include "Arith/FactRewriter.h"

namespace tirc {

/// Brings integer arithmetic to a canonical form, and removes what the facts decide. Floats are left as written.
///
/// Sums list their terms from the outermost variable to the innermost, with the constant last, so that neighbouring
/// indices share a prefix and loop-invariant parts stand together.
class Simplifier : public FactRewriter {
public:
  using FactRewriter::FactRewriter;

  /// Takes in what a function's parameters and their shapes imply.
  void learnParameters(const Function& function);
  Expr build(Linear sum, DataType type);

protected:
  Expr visit(Expr e) override;
  Stmt visit(Stmt s) override;

private:
  Expr rewriteAtoms(Expr e);
  Expr simplifyNode(Expr e);
  Expr simplifyProduct(Expr e);
  Expr simplifyDivision(Expr e);
  Linear quotient(const Linear& sum, int64_t divisor, DataType type);
  Linear remainder(const Linear& sum, int64_t divisor, DataType type);
  bool joinDigits(Linear& sum, DataType type);
  Stmt simplifyLoop(Stmt s);
  Expr simplifyAnew(Expr e);

  /// Unrolled code repeats its indices many times under the same facts.
  ExprTable<Expr> results_;
  uint64_t resultsVersion_ = 0;
};

/// What is true of the shapes of any tensors that a function can be given.
std::vector<Expr> shapeConditions(Builder& b, const Function& function);

} // namespace tirc
