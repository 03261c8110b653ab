// Moves each value that is safe to compute early out of the loops that it does not depend on. A driver does this for
// SPIR-V; nothing else does for CPU code.
//
// Expects blocks to be lowered. Leaves loads where they are.
//
//   for k in range(n):      ->     invariant = n * n
//       x = x ^ (n * n)            for k in range(n):
//                                      x = x ^ invariant

#include "IR/Rewriter.h"
#include "IR/Walk.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

class Hoister : public Rewriter {
public:
  using Rewriter::Rewriter;

private:
  struct Preheader {
    std::vector<Stmt> code;
    ExprMap<Expr> values;
  };

  /// How many loops are around the last variable in `e` to be defined.
  size_t depthOf(Expr e) const {
    size_t depth = 0;
    anyVar(e, [&](Expr var) {
      const auto found = depths_.find(var);
      depth = std::max(depth, found != depths_.end() ? found->second : 0);
      return depth >= loops_.size();
    });
    return depth;
  }

  Expr visit(Expr e) override {
    // What a let expression binds has no meaning outside it.
    if (e->isLeaf() || e->op == Op::Let)
      return e;
    const size_t depth =
        e->isSpeculatable() && !e->type.isVector() && (e->type.bits >= 32 || e->type.isBool()) && e->op != Op::PackHalf
            ? depthOf(e)
            : loops_.size();
    if (depth >= loops_.size())
      return rewriteParts(e);
    const auto [entry, isNew] = loops_[depth].values.try_emplace(e);
    if (isNew) {
      entry->second = b.var("invariant", e->type);
      depths_[entry->second] = depth;
      loops_[depth].code.push_back(b.let(entry->second, e));
    }
    return entry->second;
  }

  Stmt visit(Stmt s) override {
    const bool isLoop = s->kind == StmtKind::While || (s->kind == StmtKind::For && !s->isThreadLoop());
    if (s->declaresBuffer() || s->kind == StmtKind::Assume || (loops_.empty() && !s->has(kHasLoop)))
      return s;
    if (s->kind == StmtKind::Let && s->value()->isSpeculatable() && depthOf(s->value()) < loops_.size()) {
      loops_[depths_[s->var()] = depthOf(s->value())].code.push_back(s);
      return b.nothing();
    }
    for (const Expr var : s->vars)
      depths_[var] = loops_.size() + (isLoop ? 1 : 0);
    if (!isLoop)
      return rewriteParts(s);
    const Expr extent = s->kind == StmtKind::For ? rewrite(s->extent()) : nullptr;
    loops_.emplace_back();
    const Stmt loop =
        b.withChildren(b.withExprs(s, {extent != nullptr ? extent : rewrite(s->condition())}), {rewrite(s->body())});
    std::vector<Stmt> code = std::move(loops_.back().code);
    loops_.pop_back();
    code.push_back(loop);
    return b.seq(code);
  }

  std::vector<Preheader> loops_;
  VarMap<size_t> depths_;
};

} // namespace

void hoistInvariants(Function& kernel, PassContext& context) { kernel.body = Hoister(context.b).rewrite(kernel.body); }

} // namespace tirc
