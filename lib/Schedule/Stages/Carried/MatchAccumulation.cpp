// Finds the storage through which a loop's steps depend on each other, and explains each as one of these:
//
//   a variable     one element that the steps update           s += X[i]
//   a recurrence   which a variable can carry                  Y[i] = Y[i - 1] + X[i]
//   bins           elements that the steps only update         H[X[i]] += 1
//   claims         elements at a counter, which never repeats  Out[n] = X[i]; n += 1

#include "Schedule/Stages/Carried/MatchAccumulation.h"

#include "Schedule/Independence/Obstacles.h"
#include "Schedule/Stages/Carried/Carried.h"
#include "Schedule/Stages/Dependence.h"

namespace tirc::scheduling {
namespace {

/// Fewer steps cannot keep a subgroup busy, so they stay with one thread as they are written.
constexpr int64_t kLeastStepsToMatch = 32;
/// Each takes another analysis of the loop.
constexpr size_t kMostCarriedStorages = 24;
/// Each takes registers, and room in shared memory.
constexpr size_t kMostVariables = 24;
/// In nodes. A step is copied several times.
constexpr uint32_t kLargestMatchedStep = 4096;
/// A failed assertion ends its thread, which others would wait for. The rest hide what they touch.
constexpr uint32_t kBarsAccumulation =
    kHasAssert | kHasPrint | kHasCall | kHasTile | kHasMatrix | kHasCollective | kHasAddress;

class AccumulationMatcher {
public:
  AccumulationMatcher(Context& context, const Dims& rows, const Dims& steps, Stmt step)
      : context_(context), b(context.b), facts_(context.simplifier.facts), rows_(rows), steps_(steps),
        step_(withFormulasInlined(b, step)) {}

  /// The facts must hold the rows and the prologue.
  std::optional<Accumulation> match(Stmt prologue, Stmt epilogue) {
    const VarSet written = writesOutside(step_);
    std::optional<std::vector<Expr>> carried = findCarried();
    if (carried && carryRecurrences(*carried))
      carried = findCarried();
    if (!carried || carried->empty())
      return std::nullopt;
    step_ = withPlainUpdates(b, step_, {carried->begin(), carried->end()});
    std::vector<Expr> unexplained;
    for (const Expr data : *carried)
      if (!takeAsVariables(data) && !takeAsBins(data))
        unexplained.push_back(data);
    if (elements_.size() > kMostVariables || !areClaimed(unexplained) || !takePrologue(prologue, written))
      return std::nullopt;
    result_.epilogue = b.seq({result_.epilogue, storeBack(), epilogue});
    result_.step = step_;
    if (!findFolds(b, elements_, result_) || !rowsKeepApart())
      return std::nullopt;
    return std::move(result_);
  }

private:
  std::optional<std::vector<Expr>> findCarried() {
    std::vector<Expr> carried;
    // What a step allocates is its own, so an allocation sets aside each storage that has been found.
    for (Stmt body = step_; carried.size() <= kMostCarriedStorages;) {
      const Dependences dependences(context_, loopsAround(b, steps_, body));
      std::optional<Dependences::Conflict> conflict;
      for (size_t i = 0; i < steps_.size() && !conflict; ++i)
        conflict = dependences.conflictAlong(steps_[i]);
      if (!conflict)
        return carried;
      carried.push_back(conflict->write.buffer->data);
      body = b.seq({b.alloc(conflict->write.buffer), body});
    }
    return std::nullopt;
  }

  bool carryRecurrences(const std::vector<Expr>& carried) {
    for (const Expr data : carried) {
      if (const std::optional<Recurrence> found = readRecurrence(context_, {steps_, step_}, step_, data)) {
        step_ = found->step;
        recurrences_.push_back(*found);
      }
    }
    return !recurrences_.empty();
  }

  [[nodiscard]] std::vector<Access> accessesTo(Expr data) const {
    std::vector<Access> accesses;
    forEachAccess(step_, [&](const Access& access) {
      if (access.buffer->data == data)
        accesses.push_back(access);
    });
    return accesses;
  }

  /// Whether all go through one buffer of scalars, which exists outside the step.
  [[nodiscard]] bool arePlain(const std::vector<Access>& accesses) const {
    const Buffer* buffer = accesses[0].buffer;
    bool isPlain = !buffer->type.isVector();
    forEachStmt(step_, [&](Stmt s) { isPlain &= s->kind != StmtKind::View || s->buffer->data != buffer->data; });
    const auto isVector = [](Expr index) { return index->type.isVector(); };
    return isPlain && std::ranges::all_of(accesses, [&](const Access& access) {
             return access.buffer == buffer && std::ranges::none_of(access.indices, isVector);
           });
  }

  bool areApart(Expr one, Expr other) {
    return one->buffer->strides.empty() && !std::ranges::equal(one->args, other->args, [&](Expr x, Expr y) {
             return facts_.difference(x, y).overlaps(Interval::point(0));
           });
  }

  bool takeAsVariables(Expr data) {
    const std::vector<Access> accesses = accessesTo(data);
    const StepScope scope(steps_, step_);
    std::vector<CarriedElement> found;
    for (const Access& access : accesses) {
      const Expr element = b.load(access.buffer, access.indices);
      if (std::ranges::any_of(found, [&](const CarriedElement& other) { return equal(other.origin, element); }))
        continue;
      if (!std::ranges::all_of(access.indices, [&](Expr index) { return scope.isInvariant(index); }) ||
          !std::ranges::all_of(found, [&](const CarriedElement& other) { return areApart(other.origin, element); }) ||
          found.size() > kMostVariables)
        return false;
      found.push_back({element, b.newVariable(access.buffer->name, element->type)});
    }
    const auto isAtomic = [](const Access& access) { return access.reads && access.writes; };
    if (!arePlain(accesses) || std::ranges::any_of(accesses, isAtomic))
      return false;
    Stmt step = step_;
    for (CarriedElement& element : found) {
      step = withVariable(step, element);
      if (!readUpdates(step, element))
        return false;
      if (const auto recurrence = std::ranges::find(recurrences_, element.origin->buffer, &Recurrence::previous);
          recurrence != recurrences_.end()) {
        element.origin = recurrence->origin;
        element.isStoredBack = false;
      }
    }
    step_ = step;
    elements_.insert(elements_.end(), found.begin(), found.end());
    return true;
  }

  Stmt withVariable(Stmt step, const CarriedElement& element) {
    const auto loading = [&](Expr e) { return equal(e, element.origin) ? b.load(element.variable, {}) : e; };
    const auto storing = [&](Stmt s) {
      const bool isToElement = s->kind == StmtKind::Store && equal(b.load(s->buffer, s->indices()), element.origin);
      return isToElement ? b.store(element.variable, {}, s->value()) : s;
    };
    return mapStmts(b, mapExprs(b, step, loading, kHasLoad), storing, kHasStore);
  }

  bool readUpdates(Stmt step, CarriedElement& element) {
    bool agree = true;
    forEachStmt(step, [&](Stmt s) {
      if (s->kind != StmtKind::Store || s->buffer != element.variable)
        return;
      const std::optional<Update> update = readUpdate(b, s);
      agree &= update && (!update->combiner || !element.combiner || update->combiner == element.combiner);
      if (update && update->combiner)
        element.combiner = update->combiner;
      if (update && !isConstant(update->resets, 0) && element.wasReset == nullptr)
        element.wasReset = b.newVariable("was_reset", kInt32);
    });
    return agree;
  }

  bool takeAsBins(Expr data) {
    const std::vector<Access> accesses = accessesTo(data);
    const std::optional<Scatter> scatter =
        arePlain(accesses) ? readScatter(b, {steps_, step_}, step_, accesses[0].buffer) : std::nullopt;
    if (!scatter)
      return false;
    step_ = scatter->step;
    result_.bins.push_back(scatter->bins);
    if (scatter->bins.buffer != accesses[0].buffer)
      views_.push_back(b.view(scatter->bins.buffer));
    return true;
  }

  /// Tickets may come in any order only where they are used to append.
  bool areClaimed(const std::vector<Expr>& storages) {
    std::vector<const Buffer*> counters;
    for (const CarriedElement& element : elements_)
      if (element.combiner == Op::Add && element.wasReset == nullptr)
        counters.push_back(element.variable);
    for (const Bins& bins : result_.bins)
      if (bins.givesTickets)
        counters.push_back(bins.buffer);
    const StepScope scope(steps_, step_);
    std::unordered_set<const Buffer*> used;
    for (const Expr data : storages) {
      const auto counter = std::ranges::find_if(
          counters, [&](const Buffer* each) { return accessesAreClaimed(context_, scope, step_, data, each); });
      if (counter == counters.end())
        return false;
      used.insert(*counter);
    }
    return std::ranges::all_of(result_.bins,
                               [&](const Bins& bins) { return !bins.givesTickets || used.contains(bins.buffer); });
  }

  /// Gives each variable its initial value. A store that does so moves to the epilogue, since several threads and
  /// kernels may each run the prologue.
  bool takePrologue(Stmt prologue, const VarSet& writtenBySteps) {
    VarSet shared = writtenBySteps;
    const VarSet writtenAhead = writesOutside(prologue);
    shared.insert(writtenAhead.begin(), writtenAhead.end());
    forEachStmt(prologue, [&](Stmt s) {
      if (s->kind == StmtKind::Alloc && isOnlyVariables(s->buffer->data, writtenBySteps))
        shared.erase(s->buffer->data);
    });
    std::vector<Stmt> code;
    std::vector<Stmt> deferred;
    for (const Stmt s : statementsOf(prologue)) {
      if (readsAny(s, shared) || (s->kind == StmtKind::Alloc && shared.contains(s->buffer->data)))
        return false;
      const auto isShared = [&](Expr data) { return shared.contains(data); };
      if (std::ranges::none_of(Footprint(s).writes, isShared)) {
        code.push_back(s);
        continue;
      }
      const auto element = std::ranges::find_if(elements_, [&](const CarriedElement& each) {
        return s->kind == StmtKind::Store && each.origin != nullptr &&
               equal(context_.simplifier.rewrite(b.load(s->buffer, s->indices())), each.origin);
      });
      if (element == elements_.end() || s->has(kHasEffect))
        return false;
      element->initial = b.var("first", s->value()->type);
      code.push_back(b.let(element->initial, s->value()));
      if (!element->isStoredBack)
        deferred.push_back(b.store(s->buffer, s->indices(), element->initial));
    }
    for (CarriedElement& element : elements_)
      if (element.initial == nullptr)
        element.initial = loadOrigin(element);
    result_.prologue = b.seq({b.seq(code), b.seq(views_)});
    result_.epilogue = b.seq(deferred);
    return true;
  }

  /// An array of the row's own cannot be shared among threads, unless the steps only read it.
  [[nodiscard]] bool isOnlyVariables(Expr data, const VarSet& writtenBySteps) const {
    return !writtenBySteps.contains(data) || accessesTo(data).empty();
  }

  /// The source may never touch an element, which then need not exist.
  Expr loadOrigin(const CarriedElement& element) {
    const Expr zero = b.integer(0, element.variable->type);
    return element.origin != nullptr ? b.ifThenElse(isInRange(context_, element.origin), element.origin, zero) : zero;
  }

  Stmt storeBack() {
    std::vector<Stmt> code;
    for (const CarriedElement& element : elements_)
      if (const Expr origin = element.origin; element.isStoredBack)
        code.push_back(
            b.ifThen(isInRange(context_, origin), b.store(origin->buffer, origin->args, b.load(element.variable, {}))));
    return b.seq(code);
  }

  /// Rows may have been apart only thanks to a guard, which the accesses that were added here do not have.
  bool rowsKeepApart() {
    const auto areApart = [&](const Dims& loops, Expr element) {
      const Stmt store = b.store(element->buffer, element->args, b.integer(0, element->type));
      const Dependences dependences(context_, loopsAround(b, loops, store));
      return std::ranges::none_of(rows_, [&](const Dim& row) { return dependences.conflictAlong(row).has_value(); });
    };
    VarSet ownedByRow;
    forEachStmt(result_.prologue, [&](Stmt s) {
      if (s->kind == StmtKind::Alloc)
        ownedByRow.insert(s->buffer->data);
    });
    const auto isOwn = [&](const CarriedElement& element) {
      return !element.isStoredBack || ownedByRow.contains(element.origin->buffer->data) ||
             areApart(rows_, element.origin);
    };
    return std::ranges::all_of(elements_, isOwn) && std::ranges::all_of(recurrences_, [&](const Recurrence& each) {
             return areApart(joined(rows_, steps_), each.element);
           });
  }

  Context& context_;
  Builder& b;
  Facts& facts_;
  const Dims& rows_;
  const Dims& steps_;
  Stmt step_;
  std::vector<Recurrence> recurrences_;
  std::vector<CarriedElement> elements_;
  std::vector<Stmt> views_;
  Accumulation result_;
};

/// The most points of a nest within `s`, counting only the loops whose extents are known ahead of it.
int64_t widestNestIn(Stmt s, const StepScope& scope) {
  int64_t most = 1;
  for (const Stmt child : s->children)
    most = std::max(most, widestNestIn(child, scope));
  if (s->kind != StmtKind::For || !scope.isInvariant(s->extent()))
    return most;
  return saturatingMul(most, constantOf(s->extent()).value_or(kSymbolicExtent));
}

/// A lone loop around wider ones is better left on the host, with those as kernels.
bool isWorthMatching(Context& context, const Dims& rows, const Dims& steps, Stmt step) {
  return mostPoints(context, steps) >= kLeastStepsToMatch && step->size <= kLargestMatchedStep &&
         !step->has(kBarsAccumulation) &&
         (!rows.empty() || widestNestIn(step, {steps, step}) <= std::max(pointCount(steps), kWorthALaunch - 1));
}

std::optional<Stage> matchBetween(Context& context, Stage stage, Stmt prologue, Stmt step, Stmt epilogue) {
  Facts& facts = context.simplifier.facts;
  const Facts::Scope scope(facts);
  for (const Dim& row : stage.parallel)
    facts.defineLoop(row.var, row.extent);
  for (const Stmt s : statementsOf(prologue))
    facts.learnFrom(s);
  if (!isWorthMatching(context, stage.parallel, stage.reduced, step))
    return std::nullopt;
  context.b.location = stage.location;
  // The host cannot test what depends on the row.
  Context untested{context.b, context.simplifier};
  stage.accumulation = AccumulationMatcher(untested, stage.parallel, stage.reduced, step).match(prologue, epilogue);
  if (!stage.accumulation)
    return std::nullopt;
  context.b.location = stage.location;
  classify(context.b, stage);
  return stage;
}

} // namespace

std::optional<Stage> matchAccumulation(Context& context, Location location, const Dims& rows, const Dims& steps,
                                       Stmt step) {
  return matchBetween(context, {location, rows, nullptr, steps}, context.b.nothing(), step, context.b.nothing());
}

std::optional<Stage> matchAccumulationInRow(Context& context, Location location, const Dims& rows, Stmt row) {
  Builder& b = context.b;
  if (!row->has(kHasLoop) || row->has(kBarsAccumulation | kHasLoopExit))
    return std::nullopt;
  row = withFormulasInlined(b, row);
  const Stmts statements = statementsOf(row);
  const auto isLong = [](Stmt s) {
    return s->kind == StmtKind::For && constantOf(s->extent()).value_or(kInt64Max) >= kLeastStepsToMatch;
  };
  if (std::ranges::count_if(statements, isLong) != 1)
    return std::nullopt;
  const auto loop = std::ranges::find_if(statements, isLong);
  const Expr var = (*loop)->var();
  if ((*loop)->body()->has(kHasLoopExit) || (var->type != kInt32 && var->type != kInt64))
    return std::nullopt;
  Stmt prologue = b.seq(Stmts(statements.begin(), loop));
  Expr extent = (*loop)->extent();
  if (!extent->isSpeculatable()) {
    const Expr count = b.var("count", extent->type);
    prologue = b.seq({prologue, b.let(count, extent)});
    extent = count;
  }
  return matchBetween(context, {location, rows, nullptr, {{var, extent}}}, prologue, (*loop)->body(),
                      b.seq(Stmts(loop + 1, statements.end())));
}

} // namespace tirc::scheduling
