#include "IR/Blocks.h"

#include "IR/Rewriter.h"

namespace tirc {

Stmt withoutBlock(Builder& b, Stmt block) {
  const BlockView view{block};
  std::vector<Stmt> body;
  Expr isFirstStep = b.boolean(true);
  for (size_t i = 0; i < view.axisCount(); ++i) {
    const BlockAxis axis = view.axis(i);
    body.push_back(b.let(axis.var, b.cast(axis.var->type, axis.value)));
    if (axis.kind == 'R')
      isFirstStep = b.both(isFirstStep, b.eq(axis.var, axis.min));
  }
  body.push_back(b.ifThen(isFirstStep, view.init()));
  body.push_back(block->body());
  return b.ifThen(view.predicate(), b.seq(body));
}

Stmt withoutBlocks(Builder& b, Stmt s) {
  return mapStmts(
      b, s, [&](Stmt inner) { return inner->kind == StmtKind::Block ? withoutBlock(b, inner) : inner; }, kHasBlock);
}

} // namespace tirc
