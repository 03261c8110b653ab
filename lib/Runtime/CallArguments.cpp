// Checks a call's arguments whenever they have changed, and finds memory for the outputs that were left out.

#include "Runtime/CallArguments.h"

#include "Runtime/Temporaries.h"
#include "Support/Diagnostic.h"

#include <algorithm>
#include <utility>

namespace tirc {
namespace {

/// Two tensors that overlap may be copied apart, or assumed to be apart. Those over the very same bytes count as one.
void refuseOverlaps(const Signature& signature, const BindingsOf<TensorData>& bindings) {
  const auto& tensors = bindings.tensors;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const EntryParameter& written = signature.parameters[i];
    if (!tensors[i] || !written.isWritten)
      continue;
    for (size_t j = 0; j < tensors.size(); ++j) {
      if (j == i || !tensors[j] || !tensors[i]->overlaps(*tensors[j]))
        continue;
      if (!tensors[i]->isSameMemory(*tensors[j]) || tensors[j]->constancy || written.isSizedByData())
        fail("argument '{}' is written, and overlaps argument '{}'", written.name, signature.parameters[j].name);
      checkSharedTensor(signature, i, j);
    }
  }
}

} // namespace

CallArguments::CallArguments(const Signature& signature, const OpenDevice& device,
                             std::span<const RuntimeArgument> given)
    : signature_(signature), device_(device), given_(given.begin(), given.end()),
      outputs_(signature.parameters.size()) {
  settle();
  given_.resize(signature.parameters.size() + signature.sizes.size());
}

void CallArguments::set(size_t position, RuntimeArgument value) {
  const std::scoped_lock lock(mutex_);
  if (position >= given_.size())
    fail("there is no position {}: '{}' has {} parameters and {} sizes", position, signature_.name,
         signature_.parameters.size(), signature_.sizes.size());
  if (given_[position] == value)
    return;
  const EntryParameter& parameter = parameterAt(signature_, position);
  if (const auto* old = std::get_if<std::shared_ptr<TensorData>>(&given_[position]);
      old != nullptr && (*old)->constancy && parameter.isWeight)
    fail("the weight '{}' was bound as a constant, so another needs a new call", parameter.name);
  given_[position] = std::move(value);
  isSettled_ = false;
}

void CallArguments::settle() {
  if (isSettled_)
    return;
  // Nothing is allocated until all is known to fit.
  BindingsOf<TensorData> bound =
      bindArgumentsOf<TensorData>(signature_, given_, Missing::AllocateOutputs, [](const Shaped& shaped) {
        return std::make_shared<TensorData>(TensorData{shaped});
      });
  for (size_t i = 0; i < bound.tensors.size(); ++i) {
    const EntryParameter& parameter = signature_.parameters[i];
    if (!bound.tensors[i])
      continue;
    if (bound.tensors[i]->isReadOnly && parameter.isWritten)
      fail("argument '{}' is written, but its tensor is read-only", parameter.name);
    if (parameter.isSizedByData() && outputs_[i].tensor)
      bound.tensors[i] = outputs_[i].tensor;
    else if (std::holds_alternative<std::monostate>(given_[i]))
      bound.tensors[i] = output(i, *bound.tensors[i]);
  }
  refuseOverlaps(signature_, bound);
  bound_ = std::move(bound);
  isSettled_ = true;
  isTaken_ = false;
}

const std::shared_ptr<TensorData>& CallArguments::output(size_t position, const Shaped& shaped) {
  auto& [tensor, memory] = outputs_[position];
  if (tensor && tensor->shape == shaped.shape)
    return tensor;
  if (const std::optional<ImageFormat> format = signature_.parameters[position].format)
    return tensor = device_.allocateImage(*format, shaped);
  // Only a graph is sure to write all of an output, so any other must start as zeros.
  if (!signature_.parameters[position].isResult)
    return tensor = device_.allocate(shaped);
  if (!memory || memory->size() < shaped.size()) {
    const size_t doubled =
        memory ? std::min(2 * memory->size(), kLargestRounded / static_cast<size_t>(shaped.type.bytes())) : 0;
    memory = device_.allocate({shaped.type, {static_cast<int64_t>(std::max(shaped.size(), doubled))}});
  }
  tensor = std::make_shared<TensorData>(*memory);
  static_cast<Shaped&>(*tensor) = shaped;
  return tensor;
}

BindingsOf<TensorData> CallArguments::bindings() {
  const std::scoped_lock lock(mutex_);
  settle();
  return bound_;
}

std::optional<BindingsOf<TensorData>> CallArguments::takeChange() {
  const std::scoped_lock lock(mutex_);
  settle();
  return std::exchange(isTaken_, true) ? std::nullopt : std::optional(bound_);
}

std::shared_ptr<TensorData> CallArguments::tensor(size_t position) {
  const std::scoped_lock lock(mutex_);
  settle();
  if (position >= bound_.tensors.size() || !bound_.tensors[position])
    fail("'{}' has no tensor at position {}", signature_.name, position);
  if (bound_.tensors[position]->isDropped())
    fail("the call keeps only the prepared form of '{}'", signature_.parameters[position].name);
  return bound_.tensors[position];
}

std::shared_ptr<TensorData> CallArguments::allocateResult(size_t position, const Shaped& shaped) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<TensorData> result = bound_.tensors[position] = output(position, shaped);
  // The caller may have passed an earlier result, which is in the same memory, back in.
  refuseOverlaps(signature_, bound_);
  return result;
}

void CallArguments::drop(std::span<const uint32_t> slots) {
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < bound_.tensors.size(); ++i) {
    std::shared_ptr<TensorData>& tensor = bound_.tensors[i];
    if (!tensor || std::ranges::count(slots, signature_.parameters[i].slot) == 0)
      continue;
    tensor = std::make_shared<TensorData>(*tensor);
    tensor->host = nullptr;
    tensor->device = nullptr;
    given_[i] = tensor;
  }
}

} // namespace tirc
