#include "Parse/Tir/Formula.h"

#include "IR/Rewriter.h"

namespace tirc {

Expr Formula::share(Expr value) {
  constexpr uint32_t kLargestRepeated = 64;
  if (value->has(kHasLetExpr) && !value->has(kHasEffect | kHasCollective))
    value = takeBindings(Cloner(b).rewrite(value));
  if (value->size <= kLargestRepeated && !value->has(kHasEffect | kHasCollective | kHasLetExpr))
    return value;
  const Expr var = b.var("operand", value->type);
  bindings_.insert(bindings_.end(), {var, value});
  return var;
}

/// Makes an operand's bindings the formula's own, but for those under a condition. The reference executor evaluates a
/// let expression once for each lane, so nested ones would take it exponential time.
Expr Formula::takeBindings(Expr e) {
  if (!e->has(kHasLetExpr) || familyOf(e->op) == OpFamily::Choice || isGuardedOperand(e, 1))
    return e;
  if (e->op == Op::Let) {
    for (size_t i = 0; i + 1 < e->args.size(); i += 2) {
      const Expr value = takeBindings(e->args[i + 1]);
      bindings_.insert(bindings_.end(), {e->args[i], value});
    }
    return takeBindings(e->args.back());
  }
  std::vector<Expr> operands;
  for (const Expr operand : e->args)
    operands.push_back(takeBindings(operand));
  return b.withArgs(e, operands);
}

std::vector<Expr> Formula::lanesOf(Expr value) {
  const Expr whole = value->op == Op::Vector ? value : share(value);
  std::vector<Expr> lanes;
  lanes.reserve(whole->type.lanes);
  for (int lane = 0; lane < whole->type.lanes; ++lane)
    lanes.push_back(whole->op == Op::Vector ? share(b.lane(whole, lane)) : b.lane(whole, lane));
  return lanes;
}

} // namespace tirc
