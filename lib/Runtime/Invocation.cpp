#include "Runtime/Invocation.h"

#include "Support/Diagnostic.h"

#include <algorithm>
#include <utility>

namespace tirc {

using Kind = HostStep::Kind;

Invocation::Invocation(Executor& executor, const Plan& plan, const Entry& entry, Bindings bindings)
    : executor_(executor), plan_(plan), entry_(entry), scalars_(std::move(bindings.scalars)),
      buffers_(entry.signature.bufferSlots) {
  scalars_.resize(entry.signature.scalarSlots);
  std::map<const HostTensor*, std::shared_ptr<Storage>> storages;
  for (size_t i = 0; i < bindings.tensors.size(); ++i) {
    const std::shared_ptr<HostTensor>& tensor = bindings.tensors[i];
    if (!tensor)
      continue;
    const EntryParameter& parameter = entry.signature.parameters[i];
    std::shared_ptr<Storage>& storage = storages[tensor.get()];
    if (!storage)
      storage = std::make_shared<Storage>(Storage{parameter.name, tensor->bytes.size(), tensor, nullptr, true, false});
    buffers_[parameter.slot] = storage;
  }
}

std::optional<Scalar> Invocation::call() { return execute(true); }
std::optional<Scalar> Invocation::run() { return execute(false); }

std::map<size_t, std::chrono::nanoseconds> Invocation::profile() {
  times_.emplace();
  run();
  return std::exchange(times_, std::nullopt).value_or(std::map<size_t, std::chrono::nanoseconds>());
}

std::optional<Scalar> Invocation::execute(bool downloads) {
  try {
    result_.reset();
    execute(entry_.body);
    for (const EntryParameter& parameter : entry_.signature.parameters) {
      if (!downloads || !parameter.isTensor)
        continue;
      if (Storage& storage = storageAt(parameter.slot); !std::exchange(storage.isHostCurrent, true))
        executor_.download(storage.device, storage.host->bytes);
    }
    executor_.finish();
    return result_;
  } catch (...) {
    executor_.abandon();
    throw;
  }
}

Invocation::Storage& Invocation::storageAt(uint64_t slot) {
  if (!buffers_[slot])
    fail("the program is damaged: it uses a buffer that does not exist");
  return *buffers_[slot];
}

std::byte* Invocation::element(uint64_t slot, int64_t index, DataType type) {
  Storage& storage = storageAt(slot);
  const auto size = static_cast<size_t>(type.bytes());
  if (index < 0 || static_cast<uint64_t>(index) >= storage.bytes / size)
    fail("index {} is out of range for '{}', which has {} elements", index, storage.name, storage.bytes / size);
  if (!storage.host) {
    storage.host = std::make_shared<HostTensor>(kUInt8, std::vector<int64_t>{0});
    storage.host->bytes.resize(storage.bytes);
  }
  if (!std::exchange(storage.isHostCurrent, true)) {
    executor_.download(storage.device, storage.host->bytes);
    executor_.finish();
  }
  return &storage.host->bytes[static_cast<size_t>(index) * size];
}

const BufferHandle& Invocation::onDevice(Storage& storage) {
  if (!storage.device) {
    auto reused = spare_.extract(storage.bytes);
    storage.device = reused ? std::move(reused.mapped()) : executor_.allocate(storage.bytes, storage.name);
  }
  if (!std::exchange(storage.isDeviceCurrent, true))
    executor_.upload(storage.device, storage.host->bytes);
  return storage.device;
}

void Invocation::release(uint32_t slot) {
  if (const std::shared_ptr<Storage> storage = std::exchange(buffers_[slot], nullptr); storage && storage->device)
    spare_.emplace(storage->bytes, storage->device);
}

Scalar Invocation::value(const HostExpr& e) {
  return evaluate(e, scalars_, [this](const HostExpr& load, int64_t index) {
    return loadScalar(load.type, element(load.value, index, load.type));
  });
}

void Invocation::launch(const HostStep& step) {
  std::vector<Scalar> values;
  values.reserve(step.exprs.size());
  for (const HostExpr& e : step.exprs)
    values.push_back(value(e));
  const size_t count = values.size() - 3;
  const std::array groups{values[count].asInt(), values[count + 1].asInt(), values[count + 2].asInt()};
  if (std::ranges::min(groups) <= 0)
    return;
  std::vector<BufferHandle> buffers;
  for (size_t i = 0; i < step.buffers.size(); ++i) {
    Storage& storage = storageAt(step.buffers[i]);
    buffers.push_back(onDevice(storage));
    storage.isHostCurrent &= !plan_.kernels[step.slot].buffers[i].isWritten;
  }
  const auto start = std::chrono::steady_clock::now();
  executor_.launch(step.slot, buffers, std::span(values).first(count), groups);
  if (times_) {
    executor_.finish();
    (*times_)[step.slot] += std::chrono::steady_clock::now() - start;
  }
}

Invocation::Flow Invocation::loop(const HostStep& step) {
  const int64_t extent = step.kind == Kind::For ? value(step.exprs[0]).asInt() : 0;
  for (int64_t i = 0; step.kind == Kind::For ? i < extent : value(step.exprs[0]).bits != 0; ++i) {
    if (step.kind == Kind::For)
      scalars_[step.slot] = Scalar::ofInt(step.exprs[0].type, i);
    const Flow flow = execute(step.body);
    if (flow == Flow::Break || flow == Flow::Return)
      return flow == Flow::Break ? Flow::Next : flow;
  }
  return Flow::Next;
}

Invocation::Flow Invocation::execute(const HostStep& step) {
  switch (step.kind) {
  case Kind::Let: scalars_[step.slot] = value(step.exprs[0]); break;
  case Kind::Allocate: {
    const auto count = static_cast<size_t>(elementCount(std::array{value(step.exprs[0]).asInt()}));
    buffers_[step.slot] = std::make_shared<Storage>(Storage{step.text, count * static_cast<size_t>(step.type.bytes())});
    break;
  }
  case Kind::Store: {
    const Scalar stored = value(step.exprs[1]);
    storeScalar(stored, element(step.slot, value(step.exprs[0]).asInt(), stored.type));
    storageAt(step.slot).isDeviceCurrent = false;
    break;
  }
  case Kind::If: return execute(value(step.exprs[0]).bits != 0 ? step.body : step.otherwise);
  case Kind::For:
  case Kind::While: return loop(step);
  case Kind::Break: return Flow::Break;
  case Kind::Continue: return Flow::Continue;
  case Kind::Return:
    result_ = step.exprs.empty() ? std::nullopt : std::optional(value(step.exprs[0]));
    return Flow::Return;
  case Kind::Assert:
    if (value(step.exprs[0]).bits == 0)
      fail("assertion failed{}{}", step.text.empty() ? "" : ": ", step.text);
    break;
  case Kind::Launch: launch(step); break;
  }
  return Flow::Next;
}

Invocation::Flow Invocation::execute(const std::vector<HostStep>& steps) {
  Flow flow = Flow::Next;
  for (size_t i = 0; i < steps.size() && flow == Flow::Next; ++i) {
    try {
      flow = execute(steps[i]);
    } catch (Error& error) {
      if (error.location.line == 0)
        error.location = steps[i].location;
      throw;
    }
  }
  for (const HostStep& step : steps)
    if (step.kind == Kind::Allocate)
      release(step.slot);
  return flow;
}

} // namespace tirc
