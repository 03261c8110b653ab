#pragma once

// The public API's objects, on the devices that the tests watch.

#include "Harness/Harness.h"
#include "Program/Pimpl.h"
#include "Runtime/Vulkan/Context.h"
#include "tirc/Compiler.h"
#include "tirc/Runtime.h"

#include <numeric>

namespace tirc::test {

using Integers = std::vector<int32_t>;

inline CompiledProgram publicProgram(std::string_view source) {
  const Compiler compiler;
  return compiler.compile(compiler.parse(source));
}

inline Device deviceOn(const vulkan::Adapter& chosen, vulkan::Placement placement = vulkan::Placement::Device) {
  auto context = std::make_shared<vulkan::Context>(chosen);
  context->placement = placement;
  return Pimpl::wrap<Device>(std::make_shared<OpenDevice>(std::move(context)));
}

/// Vulkan with memory that the host can map and with memory that it cannot, and the CPU.
inline std::vector<Device> devicesOfEachKind() {
  return {deviceOn(adapter()), deviceOn(adapter(), vulkan::Placement::DeviceUnmapped), Device::open({DeviceKind::Cpu})};
}

template <typename T = int32_t> std::vector<T> contentsOf(const tirc::Tensor& tensor) {
  std::vector<T> numbers(tensor.byteCount() / sizeof(T));
  tensor.read(std::as_writable_bytes(std::span(numbers)));
  return numbers;
}

inline Integers ascending(size_t count) {
  Integers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// 0, 1, 2 and so on, in the device's own memory.
inline tirc::Tensor ascendingOn(const Device& device, std::vector<int64_t> shape) {
  tirc::Tensor tensor = device.allocate(kInt32, std::move(shape));
  const Integers numbers = ascending(tensor.byteCount() / sizeof(int32_t));
  tensor.write(std::as_bytes(std::span(numbers)));
  return tensor;
}

} // namespace tirc::test
