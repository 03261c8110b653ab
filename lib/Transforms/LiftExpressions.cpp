#include "IR/Rewriter.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

class Lifter : public Rewriter {
public:
  explicit Lifter(Builder& builder) : Rewriter(builder, kHasLetExpr | kHasEffect | kHasCollective) {}

private:
  Expr visit(Expr e) override {
    if (e->op == Op::Let) {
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
};

} // namespace

void liftExpressions(Function& function, PassContext& context) {
  function.body = Lifter(context.b).rewrite(function.body);
}

} // namespace tirc
