// Makes every thread of a workgroup reach every barrier, reduction and subgroup operation, by moving the conditions
// that depend on the thread off them and onto the code around them.
//
// Expects unified threads. A loop that holds one, and whose trips differ between threads, is left running until the
// last thread is done. A return becomes a flag.
//
//   if t < 32:               ->     if t < 32:
//       A[t] = 1                        A[t] = 1
//       barrier()                   barrier()
//       B[t] = A[31 - t]            if t < 32:
//                                       B[t] = A[31 - t]

#include "Arith/Facts.h"
#include "Arith/Uniformity.h"
#include "IR/Kernel.h"
#include "IR/Walk.h"
#include "Transforms/Legalize/Exits.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

constexpr uint32_t kWaits = kHasBarrier | kHasAllreduce | kHasCollective;
/// A loop with a larger limit asks the workgroup when it is done, instead of always running to the limit.
constexpr int64_t kMostIdleTrips = 64;

class Converger {
public:
  Converger(Builder& builder, Stmt wholeKernel, const KernelNest& nest) : b(builder), uniformity_(wholeKernel) {
    for (const Stmt loop : nest.loops)
      facts_.defineLoop(loop->var(), loop->extent());
  }

  /// All threads run the result. It has the effect of `s` in those for which `active` holds.
  Stmt converge(Stmt s, Expr active) {
    std::vector<Stmt> code;
    std::vector<Stmt> run;
    const Stmts statements = statementsOf(s);
    const auto lastWait =
        std::find_if(statements.rbegin(), statements.rend(), [](Stmt child) { return child->has(kWaits); });
    const auto end = static_cast<size_t>(statements.rend() - lastWait);
    for (const Stmt child : statements.first(end)) {
      b.location = child->location;
      if (!child->has(kWaits) && child->kind != StmtKind::Let && !child->declaresBuffer()) {
        run.push_back(child);
        continue;
      }
      code.push_back(b.ifThen(active, b.seq(std::exchange(run, {}))));
      code.push_back(convergeOne(child, active));
    }
    code.push_back(b.ifThen(active, b.seq(statements.subspan(end))));
    return b.seq(code);
  }

private:
  Expr hold(Expr value, std::string_view name, std::vector<Stmt>& code) {
    const Expr var = b.var(name, value->type);
    uniformity_.markDivergent(var);
    code.push_back(b.let(var, value));
    return var;
  }

  const Buffer* newFlag(std::string_view name, std::vector<Stmt>& code) {
    const Buffer* flag = b.newVariable(name, kBool);
    uniformity_.markDivergent(flag->data);
    code.push_back(declareVariable(b, flag, b.boolean(false)));
    return flag;
  }

  Expr guarded(Expr value, Expr active, Expr otherwise) {
    return value->isSpeculatable() ? value : b.ifThenElse(active, value, otherwise);
  }

  /// A shuffle or a prefix sum is evaluated by all; only its operands are guarded.
  Expr guardedValue(Expr value, Expr active) {
    if (value->op == Op::SubgroupInclusiveAdd || value->op == Op::SubgroupExclusiveAdd)
      return b.withArgs(value, {b.ifThenElse(active, value->args[0], b.integer(0, value->type))});
    if (value->op != Op::SubgroupShuffle)
      return guarded(value, active, b.integer(0, value->type));
    return b.withArgs(value, {guardedValue(value->args[0], active), guardedValue(value->args[1], active)});
  }

  Stmt convergeOne(Stmt s, Expr active) {
    switch (s->kind) {
    case StmtKind::Let: {
      const Expr value = guardedValue(s->value(), active);
      if (uniformity_.isDivergent(value))
        uniformity_.markDivergent(s->var());
      return b.withExprs(s, {value});
    }
    case StmtKind::Allreduce: {
      const AllreduceView view{s};
      std::vector<Expr> exprs(s->exprs.begin(), s->exprs.end());
      for (size_t i = 0; i < view.count(); ++i)
        exprs[i] = b.ifThenElse(active, view.values()[i], view.identities()[i]);
      return b.withExprs(s, exprs);
    }
    case StmtKind::If: return convergeBranches(s, active);
    case StmtKind::For:
    case StmtKind::While: return convergeLoop(s, active);
    case StmtKind::Store:
    case StmtKind::Evaluate: return b.ifThen(active, s);
    default: return s;
    }
  }

  Stmt convergeBranches(Stmt s, Expr active) {
    const Expr condition = guarded(s->condition(), active, b.boolean(false));
    if (!uniformity_.isDivergent(condition))
      return b.ifThen(condition, converge(s->thenCase(), active), converge(s->elseCase(), active));
    std::vector<Stmt> code;
    const Expr taken = condition->isSpeculatable() ? condition : hold(condition, "taken", code);
    code.push_back(converge(s->thenCase(), b.both(active, taken)));
    code.push_back(converge(s->elseCase(), b.both(active, b.negation(taken))));
    return b.seq(code);
  }

  Stmt convergeLoop(Stmt s, Expr active) {
    const bool isCounted = s->kind == StmtKind::For;
    const bool hasExits = s->body()->has(kHasLoopExit);
    const Expr limit = guarded(s->exprs[0], active, b.integer(0, s->exprs[0]->type));
    const bool isUniform = !uniformity_.hasDivergentTrips(s) && !uniformity_.isDivergent(limit);
    if (isUniform && (!hasExits || isConstant(active, 1)))
      return b.withChildren(s, {converge(s->body(), active)});
    std::vector<Stmt> code;
    const Expr extent = isCounted ? hold(limit, "extent", code) : nullptr;
    if (const int64_t most = facts_.bounds(limit).hi; isCounted && !hasExits && most <= kMostIdleTrips) {
      code.push_back(
          b.forLoop(s->var(), b.integer(most), converge(s->body(), b.both(active, b.lt(s->var(), extent))), s->loop));
      return b.seq(code);
    }

    std::vector<Stmt> trip;
    const Buffer* done = newFlag("done", code);
    if (isCounted) {
      const Buffer* counter = b.newVariable(s->var()->name, s->var()->type);
      code.push_back(declareVariable(b, counter, b.integer(0, counter->type)));
      trip = {b.let(s->var(), b.load(counter, {})), b.store(counter, {}, b.add(s->var(), 1))};
    }
    const Expr goesOn =
        hold(b.both(b.both(active, b.negation(b.load(done, {}))), isCounted ? b.lt(s->var(), extent) : s->condition()),
             "goes_on", trip);
    const std::array vars{b.var("any_goes_on", kInt32), b.var("x", kInt32), b.var("y", kInt32)};
    trip.push_back(b.store(done, {}, b.negation(goesOn)));
    trip.push_back(b.allreduce(Exprs(vars),
                               {b.cast(kInt32, goesOn), b.integer(0), b.apply(Op::Max, {vars[1], vars[2]})},
                               KernelNest::kAllThreadAxes));
    trip.push_back(b.ifThen(b.isZero(vars[0]), b.stmt(StmtKind::Break)));
    const auto record = [&](Stmt jump) {
      return jump->kind == StmtKind::Break ? b.store(done, {}, b.boolean(true)) : b.nothing();
    };
    const Stmt body = hasExits ? withoutJumps(b, s->body(), kHasLoopExit, newFlag("skips", trip), record) : s->body();
    trip.push_back(converge(body, goesOn));
    code.push_back(b.whileLoop(b.boolean(true), b.seq(trip)));
    return b.seq(code);
  }

  Builder& b;
  Uniformity uniformity_;
  Facts facts_;
};

} // namespace

void convergeBarriers(Function& kernel, PassContext& context) {
  if (!kernel.body->has(kWaits))
    return;
  Builder& b = context.b;
  const KernelNest nest(kernel);
  Stmt body = nest.body;
  if (body->has(kHasReturn)) {
    const Buffer* returned = b.newVariable("returned", kBool);
    body = b.seq({declareVariable(b, returned, b.boolean(false)),
                  withoutJumps(b, body, kHasReturn, returned, [&](Stmt) { return b.nothing(); })});
  }
  kernel.body = nest.around(b, Converger(b, nest.around(b, body), nest).converge(body, b.boolean(true)));
}

} // namespace tirc
