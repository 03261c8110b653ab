#include "IR/Rewriter.h"
#include "IR/Walk.h"
#include "Transforms/Passes.h"

namespace tirc {

void speculateLoads(Function& kernel, PassContext& context) {
  // A GPU predicates a load for free. A software driver branches, and spills a register tile around each branch.
  if (context.target.hardware != Hardware::Software || !kernel.noAlias)
    return;
  Builder& b = context.b;
  VarSet written;
  forEachAccess(kernel.body,
                [&](const Access& access) { access.writes ? void(written.insert(access.buffer->data)) : void(); });
  const auto speculate = [&](Expr e) {
    if (e->op != Op::IfThenElse || e->has(kHasVector) || !e->args[0]->isSpeculatable() || !e->args[2]->isSpeculatable())
      return e;
    const Expr load = e->args[1];
    if (load->op != Op::Load || load->args.size() != 1 || !load->args[0]->isSpeculatable() ||
        load->buffer->scope != Scope::Global || written.contains(load->buffer->data) ||
        constantSize(load->buffer).value_or(0) == 0)
      return e;
    const Expr index = b.select(e->args[0], load->args[0], b.integer(0, load->args[0]->type));
    return b.select(e->args[0], b.load(load->buffer, {index}), e->args[2]);
  };
  kernel.body = mapExprs(b, kernel.body, speculate, kHasLoad);
}

} // namespace tirc
