// Gives each call, atomic and shuffle a statement of its own, and turns let expressions into bindings. What stood under
// a guard stays under one:
//
//   B[i] = f(A[i]) + 1     ->     t = f(A[i])
//                                 B[i] = t + 1

#include "IR/Rewriter.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

/// A load in the arm that a Select discards is never made out of range, so it must not be lifted out of that arm.
bool selectsBoundLoads(Expr e) {
  if (e->op != Op::Select || e->args[0]->type.isVector() || e->has(kHasEffect | kHasCollective))
    return false;
  return std::ranges::any_of(e->args.subspan(1), [](Expr arm) { return arm->has(kHasLetExpr) && arm->has(kHasLoad); });
}

class Lifter : public Rewriter {
public:
  explicit Lifter(Builder& builder) : Rewriter(builder, kHasLetExpr | kHasEffect | kHasCollective) {}

private:
  Expr visit(Expr e) override {
    if (selectsBoundLoads(e))
      e = b.apply(Op::IfThenElse, e->args);
    if (e->op == Op::Let) {
      // One expression may stand in several places, and a variable is defined in only one.
      if (!lifted_.insert(e->args[0]).second)
        e = Cloner(b).rewrite(e);
      for (size_t i = 0; i + 1 < e->args.size(); i += 2)
        emit(b.let(e->args[i], rewrite(e->args[i + 1])));
      return rewrite(e->args.back());
    }
    const Expr rebuilt = rewriteParts(e);
    const bool standsAlone =
        e->op == Op::Call || e->isAtomic() || (familyOf(e->op) == OpFamily::Collective && e->op != Op::WarpLane);
    return standsAlone && e != root_ ? bind(rebuilt) : rebuilt;
  }

  Stmt visit(Stmt s) override {
    root_ = s->kind == StmtKind::Let || s->kind == StmtKind::Evaluate ? s->value() : nullptr;
    return rewriteParts(s);
  }

  Expr root_ = nullptr;
  VarSet lifted_;
};

} // namespace

void liftExpressions(Function& function, PassContext& context) {
  function.body = Lifter(context.b).rewrite(function.body);
}

} // namespace tirc
