// Sorts a nest's loops into those that may run in any order and those that may not, and reads the second kind as a
// reduction or an accumulation where it can.

#include "Schedule/Stages/Extract.h"

#include "Schedule/Independence/Obstacles.h"
#include "Schedule/Stages/Carried/MatchAccumulation.h"
#include "Schedule/Stages/Dependence.h"

namespace tirc::scheduling {
namespace {

/// In nodes. Bindings that would grow a store past this stay bindings.
constexpr uint32_t kLargestMap = 4096;
/// Each level of distribution analyses the nest again.
constexpr int kDeepestDistribution = 4;
/// The largest buffer that every Vulkan device can bind. An array that would expand past it stays with its thread.
constexpr int64_t kLargestExpansionBytes = int64_t{1} << 27;

/// Bindings followed by one store, as that store alone.
Stmt withBindingsInlined(Builder& b, Stmt body) {
  const Stmts statements = statementsOf(body);
  if (statements.empty() || body->has(kHasEffect))
    return body;
  Rewriter inliner(b);
  for (const Stmt s : statements.first(statements.size() - 1)) {
    const Expr value = s->kind == StmtKind::Let ? inliner.rewrite(s->value()) : nullptr;
    if (value == nullptr || value->size > kLargestMap)
      return body;
    inliner.replace(s->var(), value);
  }
  const Stmt store = statements.back()->kind == StmtKind::Store ? inliner.rewrite(statements.back()) : body;
  return store->size <= kLargestMap ? store : body;
}

/// Whether `condition` holds just when every one of `dims` is 0.
bool isFirstStep(Facts& facts, Expr condition, const Dims& dims) {
  std::vector<Expr> tests;
  appendConjuncts(condition, tests);
  VarSet zeros;
  for (const Expr test : tests) {
    if (test->op != Op::Eq || !test->args[0]->type.isInteger())
      return false;
    const Linear sum = facts.linear(test->args[0]).minus(facts.linear(test->args[1]));
    for (const auto& [atom, coefficient] : sum.terms) {
      if (sum.constant != 0 || coefficient < 0 || std::ranges::count(dims, atom, &Dim::var) == 0)
        return false;
      zeros.insert(atom);
    }
  }
  return zeros.size() == dims.size();
}

bool matchReduction(ExtractionContext& context, Stage& stage, Stmt body) {
  Builder& b = context.b;
  const std::vector<Expr> steps = varsOf(stage.reduced);
  const VarSet stepSet(steps.begin(), steps.end());
  Expr guard = b.boolean(true);
  for (; body->kind == StmtKind::If && body->elseCase()->isEmpty(); body = body->thenCase())
    guard = b.both(guard, body->condition());
  Stmts statements = statementsOf(body);
  Stmt init = b.nothing();
  if (!statements.empty() && statements[0]->kind == StmtKind::If && statements[0]->elseCase()->isEmpty() &&
      isFirstStep(context.simplifier.facts, statements[0]->condition(), stage.reduced)) {
    init = statements[0]->thenCase();
    statements = statements.subspan(1);
    const Expr atFirstStep = substitute(b, guard, steps, std::vector(steps.size(), b.integer(0)));
    if (!isConstant(context.simplified(atFirstStep, stage.parallel), 1))
      return false;
  }
  std::optional<Reduction> reduction = Reduction::match(b, b.seq(statements), init);
  // A step that the guard skips becomes one that contributes the identity, which an ordered fold does not have.
  if (!reduction || (!reduction->mayReorder && !isConstant(guard, 1)))
    return false;
  const Footprint tested(b.stmt(StmtKind::Evaluate, {guard}));
  // A guard that never holds must not leave a store, which might be out of range.
  const bool guardsTarget = init->isEmpty() && !isConstant(guard, 1) && !stage.parallel.empty();
  for (Reduction::Part& part : reduction->parts) {
    const auto moves = [&](Expr e) { return e != nullptr && usesAny(e, stepSet); };
    if (guardsTarget || tested.reads.contains(part.buffer->data) || moves(part.initial) ||
        std::ranges::any_of(part.indices, moves))
      return false;
    part.value = b.ifThenElse(guard, part.value, part.identity);
  }
  stage.reduction = std::move(reduction);
  stage.initializesWhenEmpty = false;
  return true;
}

/// Gives a buffer one more dimension for each loop that it was declared in.
class Expander : public Rewriter {
public:
  Expander(ExtractionContext& context, const Dims& loops) : Rewriter(context.b), context_(context), loops_(loops) {}

  Stmt expandAlloc(const Buffer* buffer) {
    expanded_[buffer] = newTemporary(buffer->name, buffer->type, buffer->shape);
    return b.nothing();
  }

  Stmt expandLet(Stmt let) {
    const Buffer* values = newTemporary(let->var()->name, let->var()->type, {});
    const Stmt store = b.store(values, varsOf(loops_), rewrite(let->value()));
    replace(let->var(), b.load(values, varsOf(loops_)));
    return store;
  }

private:
  const Buffer* newTemporary(std::string_view name, DataType type, Exprs inner) {
    std::vector<Expr> shape;
    for (const Dim& loop : loops_)
      shape.push_back(loop.extent);
    shape.insert(shape.end(), inner.begin(), inner.end());
    return context_.expansions.buffers.emplace_back(b.newBuffer(name, type, Scope::Global, shape));
  }

  [[nodiscard]] std::vector<Expr> prefixed(Exprs indices) const {
    std::vector<Expr> all = varsOf(loops_);
    all.insert(all.end(), indices.begin(), indices.end());
    return all;
  }

  Expr visit(Expr e) override {
    e = rewriteParts(e);
    return expanded_.contains(e->buffer) ? b.access(e->op, expanded_.at(e->buffer), prefixed(e->args)) : e;
  }

  Stmt visit(Stmt s) override {
    s = rewriteParts(s);
    return s->kind == StmtKind::Store && expanded_.contains(s->buffer)
               ? b.store(expanded_.at(s->buffer), prefixed(s->indices()), s->value())
               : s;
  }

  ExtractionContext& context_;
  const Dims& loops_;
  std::unordered_map<const Buffer*, const Buffer*> expanded_;
};

/// Whether a buffer is small enough to be given a dimension for each of `loops`.
bool mayExpand(ExtractionContext& context, const Dims& loops, const Buffer* buffer) {
  // A scalar takes no more room than the nest's own results, and seldom outlives fusion.
  if (constantSize(buffer) == 1)
    return true;
  Builder& b = context.b;
  Expr bytes = b.mul(b.cast(kInt64, b.product(buffer->shape)), buffer->type.bytes());
  for (const Dim& loop : loops)
    bytes = b.mul(bytes, loop.extent);
  const int64_t most = std::min(kLargestExpansionBytes, context.expansions.mostBytes);
  const Expr fits = context.simplified(b.binary(Op::Le, bytes, most), {});
  if (fits->op == Op::Const)
    return isConstant(fits, 1);
  if (context.expansions.choice == Expansions::Choice::Undecided)
    context.expansions.fit = b.both(context.expansions.fit, fits);
  return context.expansions.choice != Expansions::Choice::Forbidden;
}

Extraction extract(ExtractionContext& context, Stmt nest, int depth);

/// Gives each statement in a parallel nest a nest of its own, if that makes them all maps and reductions, or
/// accumulations where those are allowed. Fusion then puts them back together in a form that it can spread across
/// threads.
std::vector<Stage> distribute(ExtractionContext& context, const Dims& loops, Stmt body, bool allowsAccumulations,
                              int depth) {
  const auto isRefused = [&](const Stage& stage) {
    return allowsAccumulations ? stage.kind == StageKind::Serial : stage.hasStatements();
  };
  const std::vector<Expr> vars = varsOf(loops);
  VarSet varying(vars.begin(), vars.end());
  const size_t buffersBefore = context.expansions.buffers.size();
  const Expr fitBefore = context.expansions.fit;
  Expander expander(context, loops);
  std::vector<Stage> stages;
  for (const Stmt s : statementsOf(body)) {
    context.b.location = s->location;
    const bool isExpandable =
        s->kind == StmtKind::Alloc && s->buffer->shape.size() <= 1 &&
        std::ranges::none_of(s->buffer->shape, [&](Expr extent) { return usesAny(extent, varying); }) &&
        mayExpand(context, loops, s->buffer);
    if (isExpandable) {
      expander.expandAlloc(s->buffer);
      continue;
    }
    varying.insert(s->vars.begin(), s->vars.end());
    Extraction part;
    if (s->kind == StmtKind::Let || s->kind == StmtKind::Store || s->kind == StmtKind::For)
      part = extract(context,
                     Cloner(context.b).rewrite(loopsAround(
                         context.b, loops, s->kind == StmtKind::Let ? expander.expandLet(s) : expander.rewrite(s))),
                     depth + 1);
    if (part.stages.empty() || std::ranges::any_of(part.stages, isRefused)) {
      context.expansions.buffers.resize(buffersBefore);
      context.expansions.fit = fitBefore;
      return {};
    }
    std::ranges::move(part.stages, std::back_inserter(stages));
  }
  return stages;
}

/// Whether each point should keep all its statements, as a pixel's do: short loops, and then stores to several
/// channels, or several more updates of what the loops gathered. Fusion leaves each such store a kernel of its own, and
/// with points enough to fill a device, or loops of only a few steps, spreading the loops across threads would gain
/// less than those kernels cost.
bool isBestKeptWhole(const Dims& loops, Stmt body) {
  constexpr int64_t kStepsOfAShortLoop = 16;
  if (pointsIn(body) > (pointCount(loops) < kSymbolicExtent ? kStepsOfAShortLoop : kWorthALaunch))
    return false;
  const Stmts statements = statementsOf(body);
  const auto firstLoop = std::ranges::find_if(statements, [](Stmt s) { return s->has(kHasLoop); });
  VarSet gathered;
  VarMap<Exprs> stored;
  int updates = 0;
  for (const Stmt s : Stmts(firstLoop, statements.end())) {
    if (s->kind != StmtKind::Store) {
      gathered.merge(Footprint(s).writes);
      continue;
    }
    if (!equal(stored.try_emplace(s->buffer->data, s->indices()).first->second, s->indices()))
      return true;
    updates += gathered.contains(s->buffer->data) ? 1 : 0;
  }
  return updates > 1;
}

/// Whether an inner loop's extent may be worked out ahead of the nest, even if the outer loops are empty.
bool isKnownAhead(ExtractionContext& context, Expr extent) {
  bool isKnown = !extent->has(kIsStateful);
  const auto check = [&](Expr e) {
    if (isDivision(e->op) && e->type.isInteger() && !context.divisionsInShapes.contains(e))
      isKnown &= !context.simplifier.facts.bounds(e->args[1]).overlaps(Interval::point(0));
  };
  forEachExpr(extent, check, kMayTrap);
  return isKnown;
}

Extraction extract(ExtractionContext& context, Stmt nest, int depth) {
  Dims loops;
  VarSet loopVars;
  Stmt body = nest;
  VarSet declaredParallel;
  for (; body->kind == StmtKind::For && !body->body()->has(kHasLoopExit); body = body->body()) {
    const Expr var = body->var();
    const Expr extent = body->extent();
    const bool isKnown = loops.empty() ? !extent->has(kIsStateful) : isKnownAhead(context, extent);
    if (!isKnown || usesAny(extent, loopVars) || (var->type != kInt32 && var->type != kInt64))
      break;
    loops.push_back({var, extent});
    loopVars.insert(var);
    if (body->loop.kind == LoopKind::Parallel)
      declaredParallel.insert(var);
  }
  if (loops.empty() && nest->kind != StmtKind::Store)
    return {.reason = "how often it repeats is not known beforehand", .location = nest->location};

  Stage stage{nest->location};
  Extraction result;
  const Dependences dependences(context, nest);
  for (const Dim& loop : loops) {
    // The author's word is about one trip of the loops around, so it cannot move a loop outside one that keeps order.
    const bool isTrusted = declaredParallel.contains(loop.var) && stage.reduced.empty();
    const std::optional<Dependences::Conflict> conflict = isTrusted ? std::nullopt : dependences.conflictAlong(loop);
    (conflict ? stage.reduced : stage.parallel).push_back(loop);
    if (conflict && result.reason.empty())
      result = {.reason = describeConflict(context.b, conflict->write, conflict->other, loop.var),
                .location = conflict->location};
  }
  if (stage.reduced.empty()) {
    stage.body = withBindingsInlined(context.b, body);
    // One stage that keeps its row's other statements is cheaper than several that pass values through memory.
    std::optional<Stage> whole = matchAccumulationInRow(context, stage.location, loops, body);
    if (body->has(kHasLoop) && body->kind == StmtKind::Seq && !body->has(kHasEffect | kHasVector) &&
        depth < kDeepestDistribution && !isBestKeptWhole(loops, body))
      if (std::vector<Stage> stages = distribute(context, loops, body, !whole, depth); !stages.empty())
        return {std::move(stages)};
    if (whole)
      return {{std::move(*whole)}};
  } else if (!matchReduction(context, stage, body)) {
    if (std::optional<Stage> found = matchAccumulation(context, stage.location, stage.parallel, stage.reduced, body))
      return {{std::move(*found)}};
    if (stage.parallel.empty())
      return result;
    stage.body = loopsAround(context.b, std::exchange(stage.reduced, {}), body);
  }
  classify(context.b, stage);
  return {{std::move(stage)}};
}

} // namespace

Extraction extractStages(ExtractionContext& context, Stmt nest) { return extract(context, nest, 0); }

} // namespace tirc::scheduling
