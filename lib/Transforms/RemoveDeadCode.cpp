#include "IR/Walk.h"
#include "Transforms/Passes.h"

#include <ranges>

namespace tirc {
namespace {

/// Goes backwards, so that every use of a definition has been seen when the definition is reached.
class Sweeper {
public:
  Sweeper(Builder& builder, Stmt body) : b(builder) {
    forEachStmt(
        body, [&](Stmt s) { s->kind == StmtKind::Alloc ? void(unread_.insert(s->buffer->data)) : void(); }, kHasAlloc);
    if (!unread_.empty())
      forEachExpr(
          body, [&](Expr e) { unread_.erase(e->buffer != nullptr ? e->buffer->data : e); },
          body->has(kHasLaunch | kHasCall) ? 0 : kHasLoad | kHasAtomic | kHasAddress);
  }

  Stmt sweep(Stmt s) {
    if (!s->children.empty()) {
      std::vector<Stmt> children(s->children.size());
      for (size_t i = children.size(); i-- > 0;)
        children[i] = sweep(s->children[i]);
      s = b.withChildren(s, children);
    }
    if (isDead(s))
      return b.nothing();
    for (const Expr e : s->exprs)
      markUses(e);
    if (s->buffer != nullptr) {
      mark(s->buffer);
      if (s->declaresBuffer())
        forEachLayoutExpr(s->buffer, [&](Expr e) { markUses(e); });
    }
    return s;
  }

private:
  void mark(const Buffer* buffer) {
    if (usedBuffers_.insert(buffer).second)
      used_.insert(buffer->data);
  }

  void markUses(Expr root) {
    forEachExpr(root, [&](Expr e) {
      if (e->op == Op::Var)
        used_.insert(e);
      else if (e->buffer != nullptr)
        mark(e->buffer);
    });
  }

  bool isDead(Stmt s) const {
    if (s->has(kHasEffect))
      return false;
    switch (s->kind) {
    case StmtKind::Let: return !used_.contains(s->var());
    case StmtKind::Alloc: return !used_.contains(s->buffer->data);
    case StmtKind::View: return !usedBuffers_.contains(s->buffer);
    case StmtKind::Store: return unread_.contains(s->buffer->data);
    case StmtKind::Evaluate: return true;
    case StmtKind::If: return s->thenCase()->isEmpty() && s->elseCase()->isEmpty();
    case StmtKind::For: return s->body()->isEmpty() && !s->isThreadLoop();
    default: return false;
    }
  }

  Builder& b;
  VarSet unread_;
  VarSet used_;
  std::unordered_set<const Buffer*> usedBuffers_;
};

} // namespace

void removeDeadCode(Function& function, PassContext& context) {
  function.body = Sweeper(context.b, function.body).sweep(function.body);
}

} // namespace tirc
