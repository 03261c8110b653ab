#include "IR/Rewriter.h"
#include "Transforms/Passes.h"

namespace tirc {

void lowerBlocks(Function& function, PassContext& context) {
  Builder& b = context.b;
  const auto lower = [&](Stmt s) {
    if (s->kind != StmtKind::Block)
      return s;
    const BlockView block{s};
    std::vector<Stmt> body;
    Expr isFirstStep = b.boolean(true);
    for (size_t i = 0; i < block.axisCount(); ++i) {
      const BlockAxis axis = block.axis(i);
      body.push_back(b.let(axis.var, b.cast(axis.var->type, axis.value)));
      if (axis.kind == 'R')
        isFirstStep = b.both(isFirstStep, b.eq(axis.var, axis.min));
    }
    body.push_back(b.ifThen(isFirstStep, block.init()));
    body.push_back(s->body());
    return b.ifThen(block.predicate(), b.seq(body));
  };
  function.body = mapStmts(b, function.body, lower, kHasBlock);
}

} // namespace tirc
