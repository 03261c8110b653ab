// Devices, the tensors on them, and tensors in files.

#include "Arrays.h"
#include "Interruptible.h"
#include "tirc/TensorIO.h"

namespace tirc::python {
namespace {

DataType typeNamed(const std::string& name) {
  const std::optional<DataType> type = DataType::parse(name);
  if (!type || !type->isNumeric() || type->isVector())
    throw ArgumentError("a tensor cannot have the dtype '" + name + "'");
  return *type;
}

/// With no number, the CPU.
DeviceHandle openDevice(std::optional<size_t> vulkanNumber, size_t threads, const std::string& pipelineCacheFile) {
  return {Device::open({.kind = vulkanNumber ? DeviceKind::Vulkan : DeviceKind::Cpu,
                        .vulkanNumber = vulkanNumber.value_or(0),
                        .threads = threads,
                        .pipelineCacheFile = pipelineCacheFile})};
}

const Tensor& usableTensor(const TensorHandle& handle) {
  if (handle.vulkan != nullptr)
    static_cast<void>(handle.vulkan->usable());
  return handle.tensor;
}

/// A handle for `view`, which is over the memory of `whole`.
TensorHandle sharing(const TensorHandle& whole, Tensor view, bool makesConstant = false) {
  const bool isConstant = makesConstant || whole.constancy;
  return {std::move(view), whole.vulkan, isConstant ? std::make_shared<char>() : nullptr, whole.memory};
}

TensorHandle upload(const DeviceHandle& device, nb::handle value) {
  const bool isHandle = nb::isinstance<TensorHandle>(value);
  const std::optional<DenseArray> array = isHandle ? std::nullopt : DenseArray::of(value, false);
  if (!isHandle && !array)
    throw ArgumentError("the tensor has a dtype that tirc lacks, or is not in the host's memory");
  const Tensor original = array ? array->tensor() : usableTensor(nb::cast<const TensorHandle&>(value));
  const nb::gil_scoped_release unlocked;
  return handleOn(device, device.usable().upload(original));
}

Executable loadOn(const DeviceHandle& device, const CompiledProgram& program) {
  return runInterruptibly([program, on = device.usable()](const std::atomic<bool>&) {
    Executable executable = Executable::load(program, on);
    executable.onPrint(printLine);
    return executable;
  });
}

void defineHostFunction(const Executable& executable, const std::string& name,
                        const std::function<void(nb::list)>& function) {
  executable.define(name, [function](const std::vector<CallArgument>& arguments) {
    const LockedPython locked;
    nb::list values;
    for (const CallArgument& argument : arguments) {
      if (const auto* tensor = std::get_if<Tensor>(&argument))
        values.append(TensorHandle{*tensor});
      else
        values.append(numberOf(std::get<Scalar>(argument)));
    }
    function(values);
  });
}

/// Converts it to `floatType`, if both are floats.
TensorHandle readStored(const TensorFile& file, const std::string& name, const std::string& floatType) {
  const std::optional<DataType> wanted = DataType::parse(floatType);
  const bool converts = wanted && wanted->isFloat() && file.info(name).type.isFloat();
  return {.tensor = file.read(name, converts ? wanted : std::nullopt)};
}

} // namespace

void bindDevices(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;

  nb::class_<TensorHandle>(module, "Tensor")
      .def_prop_ro("dtype", [](const TensorHandle& handle) { return handle.tensor.type().name(); })
      .def_prop_ro("shape", [](const TensorHandle& handle) { return handle.tensor.shape(); })
      .def_prop_ro("is_on_host", [](const TensorHandle& handle) { return handle.vulkan == nullptr; })
      .def_prop_ro("is_constant", [](const TensorHandle& handle) { return handle.constancy != nullptr; })
      .def("as_constant", [](const TensorHandle& whole) { return sharing(whole, whole.tensor.asConstant(), true); })
      .def("slice", [](const TensorHandle& whole, int64_t begin,
                       int64_t end) { return sharing(whole, whole.tensor.slice(begin, end)); })
      .def("reshape", [](const TensorHandle& whole,
                         const std::vector<int64_t>& shape) { return sharing(whole, whole.tensor.reshape(shape)); })
      .def("numpy_view", numpyViewOf)
      .def("dlpack_view", dlpackViewOf)
      .def(
          "copy_to_host", [](const TensorHandle& handle) { return copyToHost(usableTensor(handle)); }, Unlocked())
      .def(
          "write",
          [](const TensorHandle& to, const TensorHandle& from) { usableTensor(to).write(from.tensor.hostBytes()); },
          Unlocked());

  nb::class_<Executable>(module, "Executable").def("define", defineHostFunction);

  nb::class_<DeviceHandle>(module, "Device")
      .def_static("open", openDevice, nb::arg().none(), nb::arg(), nb::arg(), Unlocked())
      .def_prop_ro("target", [](const DeviceHandle& handle) { return handle.device.target(); })
      .def_rw("is_inherited", &DeviceHandle::isInherited)
      .def("upload", upload)
      .def("load", loadOn)
      .def(
          "zeros",
          [](const DeviceHandle& handle, const std::vector<int64_t>& shape, const std::string& type) {
            return handleOn(handle, handle.usable().allocate(typeNamed(type), shape));
          },
          Unlocked());

  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("target", &DeviceInfo::target)
      .def_ro("summary", &DeviceInfo::summary);
  module.def("list_vulkan_devices", listVulkanDevices, Unlocked());
  module.def("describe_cpu", describeCpu);

  nb::class_<TensorFile>(module, "TensorFile")
      .def_static("open", &TensorFile::open, Unlocked())
      .def("names", &TensorFile::names)
      .def("read", readStored, Unlocked());
}

} // namespace tirc::python
