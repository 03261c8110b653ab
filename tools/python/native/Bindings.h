#pragma once

// What the parts of the extension module share. tirc/_native.pyi describes the module as Python sees it.

#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "tirc/Runtime.h"

namespace tirc::python {

namespace nb = nanobind;

/// Becomes tirc.ArgumentError.
struct ArgumentError : Error {
  using Error::Error;
};

/// Holds the interpreter's lock for a callback. Work that was abandoned may outlive the interpreter, and then ends
/// here.
class LockedPython {
public:
  LockedPython() {
    if (!lock_)
      throw Error("Python has ended", {}, Error::Kind::Cancelled);
  }

private:
  nb::gil_scoped_acquire lock_;
};

/// Passes a line that a program prints to `sys.stdout`.
inline void printLine(const std::string& line) {
  const LockedPython locked;
  PySys_FormatStdout("%s\n", line.c_str());
}

struct DeviceHandle {
  /// Refuses a device that came through a fork, since its threads stayed behind.
  [[nodiscard]] const Device& usable() const {
    if (isInherited)
      throw Error("a device cannot be used after a fork; compile or load the program in this process, or start "
                  "processes with multiprocessing's method 'spawn'");
    return device;
  }

  Device device;
  bool isInherited = false;
};

struct TensorHandle {
  Tensor tensor;
  /// The Vulkan device that it is on, or null for the host.
  const DeviceHandle* vulkan = nullptr;
  /// Not null for a constant. Its address then stands for the contents.
  std::shared_ptr<const void> constancy;
  /// What `tensor` is over, if it does not own that.
  std::shared_ptr<std::byte[]> memory;
};

/// A tensor that `device` has allocated. The package keeps its devices to the end.
inline TensorHandle handleOn(const DeviceHandle& device, Tensor tensor) {
  return {std::move(tensor), device.device.isCpu() ? nullptr : &device};
}

void bindCompiler(nb::module_& module);
void bindDevices(nb::module_& module);
void bindCallers(nb::module_& module);

} // namespace tirc::python
