#pragma once

#include "Program/Arguments.h"
#include "Runtime/Accelerator.h"
#include "Runtime/Cpu/CallQueue.h"

namespace tirc {

/// A dense tensor that lives either on the host or on a device.
struct TensorData : Shaped {
  /// Zeros.
  static std::shared_ptr<TensorData> onHost(const Shaped& shaped);
  /// Shares the tensor's bytes.
  static std::shared_ptr<TensorData> viewing(const std::shared_ptr<HostTensor>& tensor);

  /// A tensor of another shape over its bytes from `start` on, which must be enough.
  [[nodiscard]] std::shared_ptr<TensorData> view(size_t start, const Shaped& shaped) const;

  void write(const std::byte* from) const { writeAt(0, {from, byteCount()}); }
  void read(std::byte* to) const { readAt(0, {to, byteCount()}); }
  void writeAt(size_t start, std::span<const std::byte> from) const;
  void readAt(size_t start, std::span<std::byte> to) const;
  [[nodiscard]] DeviceBuffer::Position position() const;
  /// Whether some byte belongs to both.
  [[nodiscard]] bool overlaps(const TensorData& other) const;
  /// Whether the two have all their bytes in common, as a tensor and its reshape do.
  [[nodiscard]] bool isSameMemory(const TensorData& other) const;
  /// Whether kernels on the CPU can work on a host tensor where it is.
  [[nodiscard]] bool isUsableInPlace() const;

  /// Whether a call has let go of this constant's memory, since it reads only what was prepared from it.
  [[nodiscard]] bool isDropped() const { return constancy && !host && !device && byteCount() != 0; }

  HostHandle host;
  BufferHandle device;
  /// Kernels on the CPU may touch the rest of its last word.
  bool isPadded = false;
  /// Its owner forbids writing to it.
  bool isReadOnly = false;
  /// Not null if its owner has promised not to change it. Its address then stands for the contents.
  std::shared_ptr<const void> constancy;
  /// Whoever reaches a host tensor from outside a call waits for this first.
  std::shared_ptr<cpu::LastCall> lastCall = std::make_shared<cpu::LastCall>();
};

/// Zeros, padded and aligned for any kernel.
HostHandle allocateOnHost(size_t bytes);

} // namespace tirc
