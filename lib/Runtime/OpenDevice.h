#pragma once

#include "Runtime/Cpu/Processor.h"
#include "Runtime/TensorData.h"
#include "tirc/Target.h"

namespace tirc {

namespace vulkan {
class Context;
} // namespace vulkan

/// The CPU, alone or with a Vulkan device. Any number of threads may use it.
struct OpenDevice {
  explicit OpenDevice(std::shared_ptr<vulkan::Context> context = nullptr, size_t threads = 0,
                      cpu::TaskSystem tasks = nullptr);

  /// Zeros, in the device's own memory.
  [[nodiscard]] std::shared_ptr<TensorData> allocate(const Shaped& shaped) const;
  [[nodiscard]] std::shared_ptr<TensorData> allocateImage(ImageFormat format, const Shaped& shaped) const;
  /// Whether launches can be timed on a clock of the Vulkan device's own.
  [[nodiscard]] bool hasTimestamps() const;

  const std::shared_ptr<vulkan::Context> vulkan;
  const Target target;
  /// Null if `start` does the work itself: on Vulkan, and with an engine's task system, which replaces tirc's threads.
  const std::shared_ptr<cpu::CallQueue> calls;
  cpu::Processor processor;

  // These are set before the device is shared.
  /// Whether kernels for the CPU may become machine code. TIRC_CPU_NATIVE=0 in the environment forbids it.
  bool allowsNativeCode;
  /// Why no GPU was taken, if one was looked for.
  std::string fallbackReason;
};

} // namespace tirc
