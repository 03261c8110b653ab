#include "Runtime/TensorData.h"

#include "Support/System.h"

#include <algorithm>

namespace tirc {

HostHandle allocateOnHost(size_t bytes) {
  const auto memory = std::make_shared<PageMemory>(bytes);
  return {memory, memory->data()};
}

std::shared_ptr<TensorData> TensorData::onHost(const Shaped& shaped) {
  return std::make_shared<TensorData>(TensorData{shaped, allocateOnHost(shaped.byteCount()), nullptr, true});
}

std::shared_ptr<TensorData> TensorData::viewing(const std::shared_ptr<HostTensor>& tensor) {
  if (tensor->bytes.empty())
    return onHost(*tensor);
  return std::make_shared<TensorData>(
      TensorData{static_cast<const Shaped&>(*tensor), HostHandle(tensor, tensor->bytes.data())});
}

std::shared_ptr<TensorData> TensorData::view(size_t start, const Shaped& shaped) const {
  auto made = std::make_shared<TensorData>(*this);
  static_cast<Shaped&>(*made) = shaped;
  // What is prepared from a constant is found by this address, and depends on the shape.
  if (constancy)
    made->constancy = std::make_shared<std::monostate>();
  if (shaped.byteCount() == byteCount())
    return made;
  made->isPadded = false;
  if (device)
    made->device = device->view(start, shaped.byteCount());
  else
    made->host = HostHandle(host, host.get() + start);
  return made;
}

void TensorData::writeAt(size_t start, std::span<const std::byte> from) const {
  if (device)
    (start == 0 ? device : device->view(start, from.size()))->write(from);
  else
    std::ranges::copy(from, host.get() + start);
}

void TensorData::readAt(size_t start, std::span<std::byte> to) const {
  if (device)
    (start == 0 ? device : device->view(start, to.size()))->read(to);
  else
    std::copy_n(host.get() + start, to.size(), to.begin());
}

DeviceBuffer::Position TensorData::position() const {
  return device ? device->position() : DeviceBuffer::Position{0, reinterpret_cast<uintptr_t>(host.get())};
}

bool TensorData::overlaps(const TensorData& other) const {
  const DeviceBuffer::Position own = position();
  const DeviceBuffer::Position theirs = other.position();
  const uint64_t ownEnd = own.offset + std::max<uint64_t>(byteCount(), own.leastLength);
  const uint64_t theirEnd = theirs.offset + std::max<uint64_t>(other.byteCount(), theirs.leastLength);
  return !isDropped() && !other.isDropped() && own.allocation == theirs.allocation &&
         std::max(own.offset, theirs.offset) < std::min(ownEnd, theirEnd);
}

bool TensorData::isSameMemory(const TensorData& other) const {
  return this == &other || (byteCount() == other.byteCount() && position() == other.position() && overlaps(other));
}

bool TensorData::isUsableInPlace() const {
  return isPadded || (byteCount() % 4 == 0 && reinterpret_cast<uintptr_t>(host.get()) % 8 == 0);
}

} // namespace tirc
