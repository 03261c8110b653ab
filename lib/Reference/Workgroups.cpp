// Starting threads, and what they do together.

#include "IR/Walk.h"
#include "Reference/Machine.h"
#include "Support/Integers.h"

#include <map>

namespace tirc::reference {
namespace {

constexpr int64_t kMostThreads = 1 << 16;
/// For an axis whose extent is known only once its threads run.
constexpr int64_t kThreadsForUnknownExtent = 256;

void leaveLocalsToParent(Thread& thread) {
  for (const auto& [storage, memory] : thread.locals)
    thread.parent->locals[storage].absorb(memory);
}

} // namespace

/// Finds the largest extent that each axis is bound with. `unknown` has the variables with no value before the launch.
void Machine::measure(Stmt s, Thread& scratch, VarSet& unknown, Ids& extents) {
  if (s->kind == StmtKind::Let && s->value()->isSpeculatable() && !usesAny(s->value(), unknown))
    return bind(s->var(), s->value(), scratch);
  unknown.insert(s->vars.begin(), s->vars.end());
  if (s->kind == StmtKind::Alloc)
    unknown.insert(s->buffer->data);
  if (s->isThreadLoop() && s->loop.axis != Axis::Virtual) {
    bool isKnown = !usesAny(s->extent(), unknown) && !s->extent()->has(kHasAtomic | kHasCollective);
    forEachAccess(s->extent(), [&](const Access& access) { isKnown &= !unknown.contains(access.buffer->data); });
    int64_t& extent = extents[indexOf(s->loop.axis)];
    extent = std::max(
        {extent, isKnown ? integer(s->extent(), scratch, "a launch extent") : kThreadsForUnknownExtent, int64_t{0}});
  }
  if (s->children.empty())
    forEachCallee(s, [&](std::string_view name, Stmt) {
      const Function& callee = functions_.at(name);
      for (const Parameter& parameter : callee.parameters)
        unknown.insert(parameter.var);
      if (callee.body->has(kHasThreadLoop))
        measure(callee.body, scratch, unknown, extents);
    });
  for (const Stmt child : s->children)
    measure(child, scratch, unknown, extents);
}

void Machine::launch(Stmt body, Thread& host) {
  Ids extents;
  extents.fill(-1);
  VarSet unknown;
  measure(body, host, unknown, extents);
  std::ranges::replace(extents, -1, 1);
  const int64_t threadCount = saturatingMul(saturatingMul(extents[3], extents[4]), extents[5]);
  if (threadCount > kMostThreads)
    fail(location_, "a workgroup of {} threads exceeds the reference executor's limit of {}", threadCount,
         kMostThreads);
  ++launches_;
  for (int64_t number = 0; number < saturatingMul(saturatingMul(extents[0], extents[1]), extents[2]); ++number) {
    Workgroup group{
        function_, extents, std::vector<Thread>(static_cast<size_t>(threadCount)), {}, static_cast<uint32_t>(number)};
    Threads threads;
    for (Thread& thread : group.threads) {
      const auto index = static_cast<uint32_t>(threads.size());
      thread = {.slots = host.slots, .parent = &host, .index = index};
      thread.ids = {number % extents[0], number / extents[0] % extents[1], number / extents[0] / extents[1],
                    index % extents[3],  index / extents[3] % extents[4],  index / extents[3] / extents[4]};
      threads.push_back(&thread);
    }
    group_ = &group;
    execute(body, threads);
    group_ = nullptr;
    // Code with no thread binding is ordinary serial code, wherever it runs.
    if (!body->has(kHasThreadLoop)) {
      group.threads[0].locals.merge(group.shared);
      leaveLocalsToParent(group.threads[0]);
    }
  }
}

void Machine::bindAxis(Stmt loop, const Threads& threads) {
  const Axis axis = loop->loop.axis;
  threadVars_[loop->var()] = axis;
  const uint8_t outer = threads[0]->boundAxes;
  Threads inside;
  for (Thread* thread : threads) {
    const int64_t extent = integer(loop->extent(), *thread, "a launch extent");
    if (extent > group_->extents[indexOf(axis)])
      fault(*thread,
            fmt::format("the extent of {} must be known when the kernel is launched", kAxisNames[indexOf(axis)]));
    if (thread->ids[indexOf(axis)] >= extent)
      continue;
    slot(*thread, loop->var()) = {Scalar::ofInt(loop->var()->type, thread->ids[indexOf(axis)])};
    thread->boundAxes |= maskOf(axis);
    inside.push_back(thread);
  }
  execute(loop->body(), inside);
  for (Thread* thread : inside)
    thread->boundAxes = outer;
}

void Machine::forkVirtualThreads(Stmt loop, const Threads& threads) {
  threadVars_[loop->var()] = Axis::Virtual;
  std::deque<Thread> forks;
  Threads all;
  for (Thread* thread : threads) {
    const int64_t extent = integer(loop->extent(), *thread, "a loop's extent");
    if (extent > kMostThreads)
      fault(*thread,
            fmt::format("{} virtual threads exceed the reference executor's limit of {}", extent, kMostThreads));
    for (int64_t i = 0; i < extent; ++i) {
      all.push_back(
          extent == 1
              ? thread
              : &forks.emplace_back(Thread{
                    thread->slots, {}, thread, thread->ids, thread->index, thread->boundAxes, thread->subgroupEpoch}));
      slot(*all.back(), loop->var()) = {Scalar::ofInt(loop->var()->type, i)};
    }
  }
  execute(loop->body(), all);
  for (Thread& fork : forks) {
    leaveLocalsToParent(fork);
    fork.parent->state = fork.state;
  }
}

void Machine::barrier(BarrierScope scope, const Threads& threads) {
  if (group_ == nullptr || !group_->function->hasExplicitBarriers)
    return;
  const size_t size = scope == BarrierScope::Subgroup ? group_->subgroupSize() : group_->threads.size();
  std::vector<bool> hasArrived(group_->threads.size());
  std::vector<bool> isAwaited(group_->threads.size());
  for (Thread* thread : threads) {
    hasArrived[thread->index] = isAwaited[thread->index / size] = true;
    ++thread->subgroupEpoch;
  }
  for (const Thread& thread : group_->threads)
    if (isAwaited[thread.index / size] && !hasArrived[thread.index])
      fault(thread, "only some threads reach this barrier; it is missed");
  group_->epoch += scope == BarrierScope::Workgroup ? 1 : 0;
}

void Machine::allreduce(Stmt s, const Threads& threads) {
  const AllreduceView view{s};
  const auto evaluateAll = [&](Exprs exprs, Thread& thread) {
    std::vector<Datum> values;
    for (const Expr e : exprs)
      values.push_back(evaluate(e, thread));
    return values;
  };
  const auto assign = [&](Exprs vars, const std::vector<Datum>& values, Thread& thread) {
    for (size_t i = 0; i < vars.size(); ++i)
      slot(thread, vars[i]) = values[i];
  };
  // A row is named by the other axes' ids, and by which virtual thread of its real one each member is.
  std::map<Ids, std::vector<Datum>> totals;
  std::vector<Ids> rows;
  std::unordered_map<uint32_t, int64_t> forksSeen;
  for (Thread* thread : threads) {
    Ids& row = rows.emplace_back(Ids{forksSeen[thread->index]++});
    for (const Axis axis : kThreadAxes)
      row[indexOf(axis)] = (s->reducedAxes & maskOf(axis)) != 0 ? 0 : thread->ids[indexOf(axis)];
    const std::vector<Datum> values = evaluateAll(view.values(), *thread);
    if (const auto [total, isFirst] = totals.try_emplace(row, values); !isFirst) {
      assign(view.lefts(), total->second, *thread);
      assign(view.rights(), values, *thread);
      total->second = evaluateAll(view.combiners(), *thread);
    }
  }
  for (size_t i = 0; i < threads.size(); ++i)
    assign(resultsOf(s), totals.at(rows[i]), *threads[i]);
}

} // namespace tirc::reference
