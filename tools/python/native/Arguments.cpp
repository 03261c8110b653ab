#include "Arguments.h"

#include <fmt/format.h>

#include <algorithm>

namespace tirc::python {
namespace {

/// Others go by way of Python, which knows each library's fastest export and its pitfalls.
bool isNumpyArray(nb::handle value) { return std::string_view(Py_TYPE(value.ptr())->tp_name) == "numpy.ndarray"; }

[[noreturn]] void refuseArgument(const ParameterInfo& parameter, std::string_view cause) {
  throw ArgumentError(fmt::format("argument '{}' {}", parameter.name, cause));
}

} // namespace

Arguments::Arguments(std::shared_ptr<const CallSignature> signature)
    : signature_(std::move(signature)), addresses_(signature_->slots.size()), constants_(addresses_.size()) {
  for (const std::optional<TensorHandle>& weight : signature_->weights)
    values_.push_back(weight ? CallArgument(weight->tensor) : CallArgument());
}

void Arguments::take(const nb::tuple& given, nb::handle adapt, const DeviceHandle& device) {
  for (size_t index = 0; index < signature_->open.size(); ++index) {
    const size_t position = signature_->open[index];
    const ParameterInfo& parameter = signature_->slots[position];
    const nb::handle value = index < given.size() ? nb::handle(PyTuple_GetItem(given.ptr(), index)) : Py_None;
    constants_[position] = nullptr;
    if (value.is_none()) {
      values_[position] = std::monostate();
      addresses_[position] = nullptr;
    } else if (!parameter.isTensor) {
      std::optional<Scalar> scalar = scalarOf(value, parameter);
      if (!scalar)
        scalar = scalarOf(adapt(value, index), parameter);
      if (!scalar)
        refuseArgument(parameter, "must be a real number");
      values_[position] = *scalar;
    } else if (!isNumpyArray(value) || !takeArray(position, value)) {
      takeTensor(position, adapt(value, index), device);
    }
  }
}

bool Arguments::takeArray(size_t position, nb::handle value) {
  const ParameterInfo& parameter = signature_->slots[position];
  std::optional<DenseArray> array = DenseArray::of(value, parameter.isWritten);
  if (!array)
    return false;
  if (parameter.isWritten && array->repeatsElements())
    refuseArgument(parameter, "is written, but is a broadcast, whose elements share their memory");
  const auto holdsArray = [&](size_t slot) {
    const auto* tensor = std::get_if<Tensor>(&values_[slot]);
    return tensor != nullptr && addresses_[slot] == array->bytes().data() && tensor->type() == array->type() &&
           std::ranges::equal(tensor->shape(), array->shape());
  };
  // An array that is passed twice must be one tensor, or the runtime takes it for two that overlap.
  const auto twin = std::ranges::find_if(arrays_, [&](const auto& earlier) { return holdsArray(earlier.first); });
  if (twin != arrays_.end())
    values_[position] = values_[twin->first];
  else if (!holdsArray(position))
    values_[position] = array->tensor();
  addresses_[position] = array->bytes().data();
  arrays_.emplace_back(position, std::move(*array));
  return true;
}

void Arguments::takeTensor(size_t position, nb::handle adapted, const DeviceHandle& device) {
  const ParameterInfo& parameter = signature_->slots[position];
  if (!nb::isinstance<TensorHandle>(adapted)) {
    if (!takeArray(position, adapted))
      refuseArgument(parameter, fmt::format("must be a {}tensor of {} in the host's memory",
                                            parameter.isWritten ? "writable " : "", parameter.type.name()));
    return;
  }
  const auto& handle = nb::cast<const TensorHandle&>(adapted);
  if (handle.vulkan != nullptr && handle.vulkan != &device)
    refuseArgument(parameter, fmt::format("is on {}, and the program is on {}; copy it with program.device.tensor()",
                                          handle.vulkan->device.target().name, device.device.target().name));
  if (parameter.isWeight)
    constants_[position] = handle.constancy;
  values_[position] = handle.tensor;
  addresses_[position] = nullptr;
}

void Arguments::writeBack() const {
  for (const auto& [position, array] : arrays_)
    array.writeBack();
}

} // namespace tirc::python
