#include "Arith/Reduction.h"
#include "IR/Rewriter.h"
#include "IR/Walk.h"
#include "Transforms/Exits.h"
#include "Transforms/Passes.h"

#include <ranges>

namespace tirc {
namespace {

using Part = Reduction::Part;

bool feedsAxis(Stmt block, Expr var, bool reducing) {
  const BlockView view{block};
  for (size_t i = 0; i < view.axisCount(); ++i)
    if ((view.axis(i).kind == 'R') == reducing && usesVar(view.axis(i).value, var))
      return true;
  return false;
}

bool isHardwareLoop(Stmt loop) { return loop->isThreadLoop() && loop->loop.axis != Axis::Virtual; }

class ThreadReductionLowerer : public Rewriter {
public:
  ThreadReductionLowerer(Builder& builder, Stmt root) : Rewriter(builder, kHasBlock), root_(root) {}

private:
  Expr visit(Expr e) override { return e; }

  Stmt visit(Stmt s) override {
    const size_t outside = loops_.size();
    Stmt inner = s;
    for (; inner->kind == StmtKind::For; inner = inner->body())
      loops_.push_back(inner);
    size_t first = loops_.size();
    Stmt result = nullptr;
    if (inner->kind == StmtKind::Block && reducedAxes(inner) != 0) {
      while (first > outside &&
             (isConstant(loops_[first - 1]->extent(), 1) || !feedsAxis(inner, loops_[first - 1]->var(), false)) &&
             (!loops_[first - 1]->isThreadLoop() || isThreadAxis(loops_[first - 1]->loop.axis)))
        --first;
      result = lower(inner, first);
    } else {
      result = rewriteParts(inner);
    }
    while (first > outside)
      result = b.withChildren(loops_[--first], {result});
    loops_.resize(outside);
    return result;
  }

  uint8_t reducedAxes(Stmt block) const {
    uint8_t axes = 0;
    for (const Stmt loop : loops_) {
      if (!isHardwareLoop(loop) || isConstant(loop->extent(), 1) || !feedsAxis(block, loop->var(), true))
        continue;
      if (isBlockAxis(loop->loop.axis) || feedsAxis(block, loop->var(), false))
        fail(block->location, "block '{}' reduces along {}, whose threads cannot combine their results", block->text,
             kAxisNames[indexOf(loop->loop.axis)]);
      axes |= maskOf(loop->loop.axis);
    }
    return axes;
  }

  /// Stores the totals. It must be done by every thread where each has its own copy, or may read the result back
  /// with no barrier between.
  Stmt publish(Stmt block, const Reduction& reduction, Exprs totals, size_t first) {
    Expr isFirstRound = b.boolean(reduction.parts[0].initial != nullptr);
    Expr isLeader = b.boolean(true);
    for (size_t i = 0; i < loops_.size(); ++i) {
      if (!feedsAxis(block, loops_[i]->var(), true) || isConstant(loops_[i]->extent(), 1))
        continue;
      Expr& condition = isHardwareLoop(loops_[i]) ? isLeader : isFirstRound;
      if (i < first || isHardwareLoop(loops_[i]))
        condition = b.both(condition, b.isZero(loops_[i]->var()));
    }
    std::vector<Expr> earlier;
    for (const Part& part : reduction.parts) {
      const Expr stored = b.load(part.buffer, part.indices);
      earlier.push_back(part.initial != nullptr ? b.ifThenElse(isFirstRound, part.initial, stored) : stored);
    }
    const Buffer* target = reduction.parts[0].buffer;
    const bool isReadBack = target->scope == Scope::Global && isConstant(isFirstRound, 1) &&
                            readsOf(root_, target) > readsOf(block, target);
    const Stmt stores = reduction.updateTargets(b, earlier, totals);
    return target->scope == Scope::Local || isReadBack ? stores : b.ifThen(isLeader, stores);
  }

  static int readsOf(Stmt s, const Buffer* buffer) {
    int count = 0;
    forEachAccess(s,
                  [&](const Access& access) { count += access.reads && access.buffer->data == buffer->data ? 1 : 0; });
    return count;
  }

  /// Each thread runs the serial loops from `first` on by itself, and then the threads combine what they have.
  Stmt lower(Stmt block, size_t first) {
    const BlockView view{block};
    std::vector<Expr> values;
    for (size_t i = 0; i < view.axisCount(); ++i)
      values.push_back(view.axis(i).value);
    const std::optional<Reduction> reduction = Reduction::match(b, substitute(b, block->body(), block->vars, values),
                                                                substitute(b, view.init(), block->vars, values));
    if (!reduction)
      fail(block->location,
           "block '{}' has a reduce axis bound to threads, but is not a sum, product, minimum, maximum or selection",
           block->text);
    const Stmts chain = Stmts(loops_).subspan(first);
    std::vector<Expr> serialVars;
    VarSet stepVars;
    for (const Stmt loop : chain)
      if (!loop->isThreadLoop())
        serialVars.push_back(loop->var());
    for (const Stmt loop : loops_)
      if (feedsAxis(block, loop->var(), true) && !isConstant(loop->extent(), 1))
        stepVars.insert(loop->var());

    std::vector<Stmt> code;
    std::vector<const Buffer*> partials;
    std::vector<Expr> loads;
    for (const Part& part : reduction->parts) {
      partials.push_back(b.newVariable("partial", part.left->type));
      code.push_back(declareVariable(b, partials.back(), part.identity));
      loads.push_back(b.load(partials.back(), {}));
    }
    Stmt steps = b.ifThen(view.predicate(), reduction->update(b, partials, {}, reduction->each(&Part::value)));
    for (const Stmt loop : std::views::reverse(chain))
      steps = loop->isThreadLoop() ? steps : b.withChildren(loop, {steps});
    code.push_back(steps);

    std::vector<Expr> totals;
    std::vector<Stmt> ending{reduction->acrossThreads(b, loads, reducedAxes(block), totals)};
    std::vector<Expr> conjuncts;
    appendConjuncts(view.predicate(), conjuncts);
    Expr exists = b.boolean(true);
    for (const Expr conjunct : conjuncts)
      exists = usesAny(conjunct, stepVars) ? exists : b.both(exists, conjunct);
    ending.push_back(b.ifThen(exists, publish(block, *reduction, totals, first)));
    code.push_back(substitute(b, b.seq(ending), serialVars, std::vector(serialVars.size(), b.integer(0))));

    Stmt result = b.seq(code);
    for (const Stmt loop : std::views::reverse(chain)) {
      if (loop->isThreadLoop() &&
          std::ranges::any_of(serialVars, [&](Expr var) { return usesVar(loop->extent(), var); }))
        fail(loop->location, "the number of threads in a reduction cannot change from one step to the next");
      result = loop->isThreadLoop() ? b.withChildren(loop, {result}) : result;
    }
    return result;
  }

  Stmt root_;
  std::vector<Stmt> loops_;
};

} // namespace

void lowerThreadReductions(Function& function, PassContext& context) {
  if (function.body->has(kHasThreadLoop))
    function.body = ThreadReductionLowerer(context.b, function.body).rewrite(function.body);
}

} // namespace tirc
