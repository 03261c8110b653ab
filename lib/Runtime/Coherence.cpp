// Keeps each storage current wherever it is about to be used.

#include "Runtime/Interpreter.h"
#include "Support/Diagnostic.h"

#include <algorithm>
#include <utility>

namespace tirc {

/// Tensors over the very same bytes get one storage.
void Interpreter::holdArguments(std::span<const std::shared_ptr<TensorData>> tensors) {
  struct Held {
    std::shared_ptr<Storage> storage;
    bool isWritten = false;
  };
  std::map<std::array<uint64_t, 3>, Held> byRange;
  isInPlace_ = false;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::shared_ptr<TensorData>& tensor = tensors[i];
    if (!tensor || tensor->isDropped())
      continue;
    const EntryParameter& parameter = entry_.signature.parameters[i];
    const DeviceBuffer::Position position = tensor->position();
    const size_t bytes = tensor->byteCount();
    // An empty tensor has no bytes to be known by.
    const uint64_t start = bytes != 0 ? position.offset : reinterpret_cast<uintptr_t>(tensor.get());
    Held& held = byRange[{position.allocation, start, bytes}];
    held.isWritten |= parameter.isWritten;
    if (!held.storage)
      held.storage = std::make_shared<Storage>(Storage{parameter.name, bytes, tensor});
    else if (held.isWritten && entry_.signature.noAlias)
      isInPlace_ = held.storage->isOverwritten = true;
    arguments_.emplace_back(parameter.slot, held.storage);
  }
}

std::shared_ptr<Interpreter::Storage> Interpreter::constant(std::string_view name, size_t bytes, uint64_t start) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): noteWrite refuses a constant.
  const HostHandle host(program_.program, const_cast<std::byte*>(program_.constantAt(start, bytes).data()));
  return std::make_shared<Storage>(Storage{.name = name, .bytes = bytes, .host = host, .isConstant = true});
}

std::shared_ptr<Interpreter::Storage> Interpreter::temporary(const HostStep& step, size_t bytes) {
  auto storage = std::make_shared<Storage>(Storage{.name = step.text, .bytes = bytes});
  if (const TensorData* part = placed_ ? placed_->find(step) : nullptr) {
    storage->host = part->host;
    storage->device = part->device;
    storage->isPlaced = true;
  }
  return storage;
}

TemporaryLayout Interpreter::temporaryLayout() const {
  // An entry that is meant for the host has nothing on a Vulkan device.
  if (program_.accelerator && &plan_ == &program_.program->cpuPlan)
    return {};
  return TemporaryLayout::of(entry_, scalars_, [&](uint32_t slot) { return prepared_.contains(slot); });
}

void Interpreter::placeTemporaries(std::shared_ptr<TensorData> memory) {
  PlacedTemporaries placed(std::move(memory), !program_.accelerator);
  arrangeTemporaries(placed);
  placed_ = std::move(placed);
}

void Interpreter::arrangeTemporaries(PlacedTemporaries& placed) {
  for (const auto& [slot, storage] : arguments_)
    if (storage->argument->overlaps(placed.memory()))
      fail("the memory for temporaries overlaps argument '{}'", storage->name);
  placed.arrange(temporaryLayout());
  areTemporariesArranged_ = true;
}

void Interpreter::noteWrite(Storage& storage, bool isOnHost) {
  if (storage.isConstant)
    fail("'{}' is a constant, and cannot be written", storage.name);
  (isOnHost ? storage.isDeviceCurrent : storage.isHostCurrent) = false;
}

void Interpreter::takeArgument(Storage& storage) {
  const TensorData& tensor = *storage.argument;
  if (tensor.isDropped())
    fail("the call has kept only the prepared form of '{}', so it must be given again", storage.name);
  storage.isHostCurrent = !tensor.device;
  storage.isDeviceCurrent = !tensor.host;
  storage.isBeingUploaded = false;
  if (tensor.device)
    storage.device = tensor.device;
  else
    storage.host = tensor.host;
}

void Interpreter::returnArgument(Storage& storage) {
  const TensorData& tensor = *storage.argument;
  if (tensor.device && !std::exchange(storage.isDeviceCurrent, true))
    commands_.emplace_back(Transfer{storage.host, tensor.device, storage.bytes, true});
  else if (tensor.host && !std::exchange(storage.isHostCurrent, true))
    commands_.emplace_back(Transfer{tensor.host, storage.device, storage.bytes, false});
  else if (tensor.host && storage.host != tensor.host &&
           !std::equal(tensor.host.get(), tensor.host.get() + storage.bytes, storage.host.get()))
    tensor.write(storage.host.get());
  if (tensor.host && storage.host != tensor.host)
    copiesOfArguments_.onHost.give({std::exchange(storage.host, tensor.host), storage.hostCapacity});
}

void Interpreter::noteHostWork() {
  if (mustRepeat_)
    fail("this call cannot be recorded, since the host works on its tensors or waits for its kernels");
  isRepeatable_ = false;
}

void Interpreter::flush() {
  noteHostWork();
  std::unique_ptr<Batch> batch = recordCommands();
  batch->submit();
  finish(*batch);
  recycle(std::move(batch));
  endUploads();
}

void Interpreter::endUploads() {
  for (const std::shared_ptr<Storage>& storage : std::exchange(uploading_, {}))
    storage->isBeingUploaded = false;
  for (Spares<HostHandle>::Block& block : std::exchange(endedWhileUploading_, {}))
    temporaries->onHost.give(std::move(block));
}

void Interpreter::takeHostMemory(Storage& storage) {
  auto [memory, capacity] = sparesFor(storage).onHost.take(storage.bytes, allocateOnHost);
  storage.host = std::move(memory);
  storage.hostCapacity = capacity;
}

std::byte* Interpreter::onHost(Storage& storage) {
  if (storage.argument)
    noteHostWork();
  if (!storage.host)
    takeHostMemory(storage);
  const bool downloads = !std::exchange(storage.isHostCurrent, true);
  if (downloads)
    commands_.emplace_back(Transfer{storage.host, storage.device, storage.bytes, false});
  if (downloads || storage.isBeingUploaded)
    flush();
  if (const TensorData* tensor = storage.argument.get();
      tensor != nullptr && storage.host == tensor->host && !tensor->isUsableInPlace()) {
    takeHostMemory(storage);
    tensor->read(storage.host.get());
  }
  return storage.host.get();
}

const BufferHandle& Interpreter::onDevice(const std::shared_ptr<Storage>& storage) {
  if (!storage->device && storage->isConstant)
    storage->device = program_.constantOnDevice({storage->host.get(), storage->bytes});
  if (!storage->device) {
    const auto allocate = [&](size_t bytes) { return program_.accelerator->allocate(bytes, storage->name); };
    storage->device = sparesFor(*storage).onDevice.take(storage->bytes, allocate).memory;
  }
  if (!std::exchange(storage->isDeviceCurrent, true)) {
    commands_.emplace_back(Transfer{storage->host, storage->device, storage->bytes, true});
    storage->isBeingUploaded = true;
    uploading_.push_back(storage);
  }
  return storage->device;
}

void Interpreter::release(Storage& storage) {
  if (storage.isConstant)
    return;
  if (storage.isPlaced && storage.device)
    storage.device = nullptr;
  else if (storage.isPlaced)
    storage.host = nullptr;
  // A tensor that is passed twice is released twice, so what is given is no longer the storage's.
  SpareMemory& spares = sparesFor(storage);
  const TensorData* argument = storage.argument.get();
  if (const BufferHandle device = std::exchange(storage.device, nullptr);
      device && (argument == nullptr || !argument->device))
    spares.onDevice.give({device, device->bytes});
  const HostHandle host = std::exchange(storage.host, nullptr);
  if (!host || (argument != nullptr && host == argument->host))
    return;
  // Bytes that a batch has yet to read must stay as they are.
  if (storage.isBeingUploaded)
    endedWhileUploading_.push_back({host, storage.hostCapacity});
  else
    spares.onHost.give({host, storage.hostCapacity});
}

} // namespace tirc
