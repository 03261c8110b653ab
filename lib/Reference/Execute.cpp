// Statements, for all the threads that reach them.

#include "IR/ThreadReduction.h"
#include "IR/Tile.h"
#include "IR/Walk.h"
#include "Reference/Machine.h"
#include "Support/Integers.h"
#include "Support/SizedResults.h"

#include <numeric>

namespace tirc::reference {

using State = Thread::State;

std::pair<Threads, Threads> Machine::split(Expr condition, const Threads& threads) {
  std::pair<Threads, Threads> parts;
  active_ = &threads;
  for (Thread* thread : threads)
    (integer(condition, *thread, "a condition") != 0 ? parts.first : parts.second).push_back(thread);
  return parts;
}

void Machine::executeSequence(Stmt s, const Threads& threads) {
  const bool hasJumps = s->has(kHasReturn | kHasLoopExit);
  Threads running = hasJumps ? threads : Threads();
  for (const Stmt child : s->children) {
    execute(child, hasJumps ? running : threads);
    if (child->has(kHasReturn | kHasLoopExit))
      std::erase_if(running, [](const Thread* thread) { return thread->state != State::Running; });
  }
}

/// A counted loop of the one thread outside kernels, which is where plain loops spend their time.
void Machine::executeHostLoop(Stmt s, const Threads& host) {
  Thread& thread = *host[0];
  const int64_t extent = integer(s->extent(), thread, "a loop's extent");
  const bool isParallel = s->loop.kind == LoopKind::Parallel;
  if (isParallel)
    parallelLoops_.push_back({s});
  for (int64_t trip = 0; trip < extent; ++trip) {
    if (isParallel)
      parallelLoops_.back().iteration = static_cast<uint32_t>(trip);
    slot(thread, s->var()) = {{s->var()->type, static_cast<uint64_t>(trip)}};
    execute(s->body(), host);
    if (thread.state == State::Returned || std::exchange(thread.state, State::Running) == State::Broke)
      break;
  }
  if (isParallel)
    parallelLoops_.pop_back();
}

void Machine::executeLoop(Stmt s, Threads threads) {
  std::unordered_map<const Thread*, int64_t> extents;
  if (s->kind == StmtKind::For)
    for (Thread* thread : threads)
      extents[thread] = integer(s->extent(), *thread, "a loop's extent");
  for (int64_t trip = 0; !threads.empty(); ++trip) {
    location_ = s->location;
    if (s->kind == StmtKind::While) {
      threads = split(s->condition(), threads).first;
    } else {
      std::erase_if(threads, [&](const Thread* thread) { return trip >= extents[thread]; });
      for (Thread* thread : threads)
        slot(*thread, s->var()) = {Scalar::ofInt(s->var()->type, trip)};
    }
    execute(s->body(), threads);
    std::erase_if(threads, [](Thread* thread) {
      return thread->state == State::Returned || std::exchange(thread->state, State::Running) == State::Broke;
    });
  }
}

void Machine::executeBlock(Stmt s, const Threads& threads) {
  const BlockView block{s};
  uint8_t reducedAxes = 0;
  for (size_t i = 0; i < block.axisCount(); ++i)
    if (block.axis(i).kind == 'R')
      forEachExpr(block.axis(i).value,
                  [&](Expr e) { reducedAxes |= threadVars_.contains(e) ? maskOf(threadVars_.at(e)) : 0; });
  const auto runFor = [&](const Threads& some) {
    Threads starting;
    for (Thread* thread : some) {
      bool isFirstStep = true;
      for (size_t i = 0; i < block.axisCount(); ++i) {
        const BlockAxis axis = block.axis(i);
        bind(axis.var, axis.value, *thread);
        isFirstStep &=
            axis.kind != 'R' || integer(axis.var, *thread, "an axis") == integer(axis.min, *thread, "an axis");
      }
      if (isFirstStep)
        starting.push_back(thread);
    }
    execute(block.init(), starting);
    execute(s->body(), some);
  };
  const Threads chosen = split(block.predicate(), threads).first;
  if (reducedAxes == 0 || !combinesThreadsImplicitly(s, function_->body))
    return runFor(chosen);
  // Threads that reduce into one element take turns.
  for (Thread* thread : chosen) {
    Threads row;
    std::ranges::copy_if(threads, std::back_inserter(row), [&](const Thread* other) {
      return other != thread && areInOneRow(*thread, *other, reducedAxes);
    });
    const Threads* outer = std::exchange(sharers_, &row);
    runFor({thread});
    sharers_ = outer;
  }
}

/// Every thread reads before any writes.
void Machine::executeStore(Stmt s, const Threads& threads) {
  if (group_ == nullptr && !s->value()->type.isVector()) {
    const Address address = locate(s->buffer, s->indices(), *threads[0], 0);
    const Datum datum = evaluate(s->value(), *threads[0]);
    location_ = s->location;
    return write(address, datum, *threads[0]);
  }
  struct Pending {
    Thread* thread;
    Address address;
    Datum datum;
  };
  std::vector<Pending> writes;
  for (Thread* thread : threads) {
    for (int lane = 0; lane < s->value()->type.lanes && takesEffect(s->buffer->scope, *thread); ++lane) {
      const Address address = locate(s->buffer, s->indices(), *thread, lane);
      writes.push_back({thread, address, evaluate(s->value(), *thread, lane)});
    }
  }
  location_ = s->location;
  for (const auto& [thread, address, datum] : writes) {
    write(address, datum, *thread);
    if (sharers_ != nullptr && s->buffer->scope == Scope::Local)
      for (Thread* other : *sharers_)
        write(address, datum, *other);
  }
}

void Machine::executeAlloc(const Buffer* buffer, const Threads& threads) {
  int64_t most = 0;
  for (Thread* thread : threads) {
    std::vector<int64_t> shape;
    for (const Expr extent : buffer->shape)
      shape.push_back(std::max<int64_t>(integer(extent, *thread, "a shape"), 0));
    if (isPadded(buffer))
      shape = {shape[0], buffer->strides[0]->scalar().asInt()};
    most = std::max(most, buffer->scope == Scope::Global
                              ? elementCount(shape)
                              : std::accumulate(shape.begin(), shape.end(), int64_t{1}, saturatingMul));
  }
  const int64_t bytes = std::min(saturatingMul(most, buffer->type.bytes()), int64_t{1} << kOffsetBits);
  const Datum pointer = newStorage(buffer->data, {buffer->name, buffer->scope, bytes});
  const size_t storage = pointer.value.bits >> kOffsetBits;
  for (int64_t at = 0; const char byte : buffer->contents)
    storages_[storage].global.store(at++, 1, static_cast<uint8_t>(byte));
  for (Thread* thread : threads) {
    slot(*thread, buffer->data) = pointer;
    for (Thread* owner = thread; owner != nullptr; owner = owner->parent)
      owner->locals.erase(storage);
  }
  // A driver gives one declaration the same place each time round, so earlier accesses can still race with later ones.
  if (group_ != nullptr && !group_->function->hasExplicitBarriers)
    group_->shared.erase(storage);
}

void Machine::allocateResult(Exprs arguments, Thread& host) {
  const bool takesPointer = !arguments.empty() && arguments[0]->type.isHandle();
  Storage* storage = takesPointer ? &storages_[evaluate(arguments[0], host).value.bits >> kOffsetBits] : nullptr;
  if (storage == nullptr || storage->tensor == nullptr || storage->bytes != 0)
    fault(host, "only a result that is still empty can be allocated by a call");
  std::vector<int64_t> shape;
  for (const Expr extent : arguments.subspan(1))
    shape.push_back(integer(extent, host, "a shape"));
  *storage->tensor = HostTensor(storage->tensor->type, shape);
  storage->bytes = std::ssize(storage->tensor->bytes);
}

void Machine::call(const Function& callee, Exprs arguments, const Threads& threads) {
  if (callee.external == kAllocateResult)
    return allocateResult(arguments, *threads[0]);
  if (!callee.external.empty())
    fail(location_, "the reference executor cannot call the packed function '{}'", callee.external);
  const bool givesSizes = !callee.isKernel && arguments.size() > callee.parameters.size();
  if (!callee.sizes.empty() && !givesSizes)
    fail(location_, "this call does not say what size '{}' of '{}' is; make it a parameter", callee.sizes[0]->name,
         callee.name);
  // A kernel's parameters may be its host's own variables, which must keep their values.
  std::vector<Datum> callersOwn;
  for (const Parameter& parameter : group_ == nullptr ? callee.parameters : std::span<const Parameter>())
    callersOwn.push_back(slot(*threads[0], parameter.var));
  for (Thread* thread : threads) {
    std::vector<Datum> values;
    for (size_t i = 0; i < callee.parameters.size(); ++i)
      values.push_back(evaluate(arguments[i], *thread));
    for (size_t i = 0; givesSizes && i < callee.sizes.size(); ++i)
      slot(*thread, callee.sizes[i]) = {
          Scalar::ofInt(callee.sizes[i]->type, integer(arguments[values.size() + i], *thread, "a size"))};
    for (size_t i = 0; i < values.size(); ++i)
      slot(*thread, callee.parameters[i].var) = values[i];
    thread->result = {{callee.returnType}};
  }
  const Location where = location_;
  const Threads* active = active_;
  const Function* caller = std::exchange(function_, &callee);
  if (group_ == nullptr && (callee.isKernel || (callee.side == Side::Device && callee.returnType.isVoid())))
    launch(callee.body, *threads[0]);
  else
    execute(callee.body, threads);
  for (Thread* thread : threads)
    thread->state = State::Running;
  for (size_t i = 0; i < callersOwn.size(); ++i)
    slot(*threads[0], callee.parameters[i].var) = callersOwn[i];
  function_ = caller;
  active_ = active;
  location_ = where;
}

void Machine::execute(Stmt s, const Threads& threads) {
  if (threads.empty())
    return;
  location_ = s->location.line != 0 ? s->location : location_;
  active_ = &threads;
  if (group_ == nullptr && (s->isThreadLoop() || s->kind == StmtKind::Region))
    return launch(s, *threads[0]);
  const auto forEachThread = [&](const auto& act) {
    std::ranges::for_each(threads, [&](Thread* thread) { act(*thread); });
  };
  switch (s->kind) {
  case StmtKind::Seq: return executeSequence(s, threads);
  case StmtKind::Let:
  case StmtKind::Evaluate: {
    if (isTileOperation(s))
      return executeTileOperation(s, threads);
    // A call that is a whole statement keeps the threads together, so that it may hold barriers.
    const bool isCall = s->value()->op == Op::Call;
    if (isCall)
      call(functions_.at(s->value()->name), s->value()->args, threads);
    return forEachThread([&](Thread& thread) {
      if (s->kind == StmtKind::Let && isCall)
        slot(thread, s->var()) = thread.result;
      else if (s->kind == StmtKind::Let)
        bind(s->var(), s->value(), thread);
      for (int lane = 0; s->kind == StmtKind::Evaluate && !isCall && lane < s->value()->type.lanes; ++lane)
        evaluate(s->value(), thread, lane);
    });
  }
  case StmtKind::Alloc: return executeAlloc(s->buffer, threads);
  case StmtKind::View: return;
  case StmtKind::Store: return executeStore(s, threads);
  case StmtKind::If: {
    const auto [taken, others] = split(s->condition(), threads);
    execute(s->thenCase(), taken);
    return execute(s->elseCase(), others);
  }
  case StmtKind::For:
    if (s->isThreadLoop())
      return s->loop.axis == Axis::Virtual ? forkVirtualThreads(s, threads) : bindAxis(s, threads);
    return group_ == nullptr ? executeHostLoop(s, threads) : executeLoop(s, threads);
  case StmtKind::While: return executeLoop(s, threads);
  case StmtKind::Break: return forEachThread([](Thread& thread) { thread.state = State::Broke; });
  case StmtKind::Continue: return forEachThread([](Thread& thread) { thread.state = State::Continued; });
  case StmtKind::Return:
    return forEachThread([&](Thread& thread) {
      thread.result = s->exprs.empty() ? Datum{} : evaluate(s->value(), thread);
      thread.state = State::Returned;
    });
  case StmtKind::Assert:
  case StmtKind::Assume:
    if (const Threads failing = split(s->condition(), threads).second; !failing.empty())
      fault(*failing[0], s->kind == StmtKind::Assume
                             ? "an assumption does not hold"
                             : fmt::format("assertion failed{}{}", s->text.empty() ? "" : ": ", s->text));
    return;
  case StmtKind::Block: return executeBlock(s, threads);
  case StmtKind::Barrier: return barrier(s->barrier, threads);
  case StmtKind::Allreduce: return allreduce(s, threads);
  case StmtKind::Region: return execute(s->body(), threads);
  case StmtKind::Launch: return call(functions_.at(s->text), s->exprs, threads);
  }
}

} // namespace tirc::reference
