#include "Runtime/Invocation.h"

#include "Support/Diagnostic.h"

#include <algorithm>
#include <map>
#include <utility>

namespace tirc {
namespace {

template <typename F>
std::vector<RuntimeArgument> mapTensors(const Signature& signature, const Bindings& bindings, const F& map) {
  std::vector<RuntimeArgument> arguments;
  std::map<const HostTensor*, std::shared_ptr<TensorData>> made;
  for (const auto& value : inOrder(signature, bindings)) {
    if (const Scalar* scalar = std::get_if<Scalar>(&value)) {
      arguments.emplace_back(*scalar);
      continue;
    }
    const std::shared_ptr<HostTensor>& tensor = bindings.tensors[arguments.size()];
    std::shared_ptr<TensorData>& data = made[tensor.get()];
    arguments.emplace_back(data = data ? data : map(tensor));
  }
  return arguments;
}

} // namespace

Invocation::Invocation(std::shared_ptr<const LoadedProgram> program, std::string_view entry,
                       std::span<const RuntimeArgument> arguments, bool isTimed)
    : program_(std::move(program)), entry_(entry), arguments_(signature(), *program_->device, arguments),
      interpreter_(*program_, entry, arguments_, isTimed) {
  arguments_.drop(interpreter_.prepare());
  findLastCalls();
}

Invocation::Invocation(const std::shared_ptr<const LoadedProgram>& program, std::string_view entry,
                       const Bindings& bindings)
    : Invocation(program, entry, mapTensors(program->signature(entry), bindings, TensorData::viewing)) {}

void Invocation::start() {
  const std::shared_ptr<cpu::CallQueue>& queue = device().calls;
  // The thread that starts a call is promised its host functions, and finds its results' shapes.
  if (!queue || !std::ranges::all_of(plan().entries, [](const Entry& entry) { return entry.external.empty(); })) {
    beginRun(nullptr);
    return runOrSubmit();
  }
  beginRun(queue.get());
  ticket_ = queue->push([this] {
    try {
      const std::scoped_lock turn(interpreter_.temporaries->turn);
      record(false);
    } catch (...) {
      queuedFailure_ = std::current_exception();
    }
  });
  for (const std::shared_ptr<cpu::LastCall>& last : lastCalls_)
    last->set(queue, ticket_);
}

std::optional<Scalar> Invocation::run() {
  beginRun(nullptr);
  runOrSubmit();
  return wait();
}

bool Invocation::isDone() {
  if (device().calls && !device().calls->isDone(ticket_))
    return false;
  return !batch_ || batch_->isDone();
}

void Invocation::waitForQueue() {
  if (device().calls)
    device().calls->wait(ticket_);
}

void Invocation::beginRun(const cpu::CallQueue* queue) {
  // A failure that has been reported belongs to the run before.
  failure_.reset();
  wait();
  interpreter_.spans.clear();
  if (device().calls && queue == nullptr)
    device().calls->waitForAll();
  followArguments();
  for (const std::shared_ptr<cpu::LastCall>& last : lastCalls_)
    last->wait(queue);
}

void Invocation::runOrSubmit() {
  const std::scoped_lock turn(interpreter_.temporaries->turn);
  // A batch that went on using memory that another call has outgrown would keep it from being freed.
  if (!canReplay() || outgrown_ != interpreter_.temporaries->onDevice.outgrown())
    record(false);
  if (batch_)
    batch_->submit();
  isRunning_ = true;
}

std::optional<Scalar> Invocation::wait() {
  waitForQueue();
  try {
    if (queuedFailure_)
      std::rethrow_exception(std::exchange(queuedFailure_, nullptr));
    if (std::exchange(isRunning_, false) && batch_)
      interpreter_.finish(*batch_);
  } catch (const Error& error) {
    failure_ = error;
  }
  if (failure_)
    throw Error(*failure_);
  return interpreter_.result;
}

Batch& Invocation::wholeBatch() {
  if (!canReplay()) {
    failure_.reset();
    wait();
    const std::scoped_lock turn(interpreter_.temporaries->turn);
    record(true);
  }
  return *batch_;
}

void Invocation::findLastCalls() {
  lastCalls_.clear();
  // A constant cannot be written, so nothing need wait for a call that reads it.
  for (const std::shared_ptr<TensorData>& tensor : bindings().tensors)
    if (tensor && tensor->host && !tensor->constancy)
      lastCalls_.push_back(tensor->lastCall);
}

void Invocation::followArguments() {
  if (!interpreter_.followArguments())
    return;
  isOutdated_ = true;
  findLastCalls();
}

bool Invocation::canReplay() {
  followArguments();
  return batch_ && !isOutdated_ && interpreter_.isRepeatable();
}

void Invocation::record(bool mustRepeat) {
  interpreter_.recycle(std::move(batch_));
  batch_ = interpreter_.run(mustRepeat);
  isOutdated_ = false;
  outgrown_ = interpreter_.temporaries->onDevice.outgrown();
}

void Invocation::useTemporaries(std::shared_ptr<Temporaries> shared) {
  waitForQueue();
  isOutdated_ |= shared != interpreter_.temporaries;
  interpreter_.temporaries = std::move(shared);
}

size_t Invocation::temporaryBytes() {
  waitForQueue();
  followArguments();
  return interpreter_.temporaryLayout().bytes;
}

void Invocation::placeTemporaries(std::shared_ptr<TensorData> memory) {
  waitForQueue();
  followArguments();
  interpreter_.placeTemporaries(std::move(memory));
  isOutdated_ = true;
}

std::vector<RuntimeArgument> copyToDevice(const OpenDevice& device, const Signature& signature,
                                          const Bindings& bindings) {
  return mapTensors(signature, bindings, [&](const std::shared_ptr<HostTensor>& tensor) {
    std::shared_ptr<TensorData> copy = device.allocate(*tensor);
    copy->write(tensor->bytes.data());
    return copy;
  });
}

} // namespace tirc
