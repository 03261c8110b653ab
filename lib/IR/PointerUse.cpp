#include "IR/PointerUse.h"

#include "IR/Builder.h"
#include "IR/CallGraph.h"
#include "IR/Image.h"
#include "IR/Walk.h"
#include "Support/Integers.h"

namespace tirc {
namespace {

void merge(PointerUse& into, const PointerUse& other) {
  if (other.hasViews)
    into.type = !into.hasViews || into.type == other.type ? other.type : kVoid;
  into.hasViews |= other.hasViews;
  into.leastBytes = std::max(into.leastBytes, other.leastBytes);
  into.reads |= other.reads;
  into.writes |= other.writes;
}

PointerUse useOf(const Buffer* view) {
  return {view->type.element(), true,
          view->strides.empty() ? saturatingMul(constantSize(view).value_or(0), view->type.bytes()) : 0};
}

} // namespace

std::unordered_map<std::string_view, std::vector<PointerUse>> findPointerUses(const Module& module) {
  std::unordered_map<std::string_view, std::vector<PointerUse>> all;
  for (const size_t index : calleesFirst(module)) {
    const Function& function = module.functions[index];
    VarMap<PointerUse> uses;
    const auto notePassed = [&](std::string_view callee, Exprs arguments) {
      const std::vector<PointerUse>& theirs = all.at(callee);
      for (size_t i = 0; i < theirs.size(); ++i)
        if (arguments[i]->type.isHandle())
          merge(uses[arguments[i]->op == Op::AddressOf ? arguments[i]->buffer->data : arguments[i]], theirs[i]);
    };
    forEachStmt(function.body, [&](Stmt s) {
      if (s->kind == StmtKind::View)
        merge(uses[s->buffer->data], useOf(s->buffer));
      else if (s->kind == StmtKind::Store)
        uses[s->buffer->data].writes = true;
      else if (s->kind == StmtKind::Launch)
        notePassed(s->text, s->exprs);
    });
    forEachExpr(
        function.body,
        [&](Expr e) {
          if (e->op == Op::Call)
            notePassed(e->name, e->args);
          else if (familyOf(e->op) == OpFamily::Tile)
            forEachAccess(e, [&](const Access& access) {
              merge(uses[access.buffer->data], {.reads = access.reads, .writes = access.writes});
            });
          else if (e->op == Op::Load || e->isAtomic())
            merge(uses[e->buffer->data], {.reads = true, .writes = e->isAtomic()});
          else if (isImageAccess(e->op))
            merge(uses[e->args[0]], {.reads = e->op != Op::ImageWrite, .writes = e->op == Op::ImageWrite});
        },
        kHasLoad | kHasEffect | kHasMath);
    std::vector<PointerUse>& own = all[function.name];
    for (const Parameter& parameter : function.parameters) {
      own.push_back(uses[parameter.var]);
      if (parameter.buffer != nullptr)
        merge(own.back(), useOf(parameter.buffer));
      if (!function.external.empty())
        merge(own.back(), {.reads = !parameter.isResult, .writes = parameter.isResult});
    }
  }
  return all;
}

} // namespace tirc
