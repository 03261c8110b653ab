#pragma once

// A call's arguments, from Python's values to tirc's.

#include "Arrays.h"

namespace tirc::python {

/// An entry as Python calls it.
struct CallSignature {
  EntryPoint entry;
  /// The parameters and then the sizes.
  std::vector<ParameterInfo> slots;
  /// One for each slot: the weight that it is bound to, if any.
  std::vector<std::optional<TensorHandle>> weights;
  /// The slots that are left to the caller, in order.
  std::vector<size_t> open;
};

/// The arguments of a call, which can be replaced again and again. An array that is where it was the last time keeps
/// its Tensor, so that the runtime sees no change, and replays what it has recorded.
class Arguments {
public:
  explicit Arguments(std::shared_ptr<const CallSignature> signature);

  /// `given` has a value or None for each open slot, and may end early. `adapt(value, index)` turns a value into a
  /// number, a tensor's handle or what DenseArray takes, or raises.
  void take(const nb::tuple& given, nb::handle adapt, const DeviceHandle& device);
  /// Updates the arrays that were written through a copy. It needs no lock.
  void writeBack() const;
  /// Lets go of Python's arrays.
  void release() { arrays_.clear(); }

  [[nodiscard]] const CallSignature& signature() const { return *signature_; }
  /// One for each slot.
  [[nodiscard]] const std::vector<CallArgument>& values() const { return values_; }
  /// For each slot, what stands for the constant that was given for it, if it is a weight's.
  using Constants = std::vector<std::shared_ptr<const void>>;
  [[nodiscard]] const Constants& constants() const { return constants_; }
  /// Whether the call is to make this slot's tensor, and return it.
  [[nodiscard]] bool isLeftOut(size_t position) const {
    return signature_->slots[position].isWritten && std::holds_alternative<std::monostate>(values_[position]);
  }

private:
  bool takeArray(size_t position, nb::handle value);
  void takeTensor(size_t position, nb::handle adapted, const DeviceHandle& device);

  std::shared_ptr<const CallSignature> signature_;
  std::vector<CallArgument> values_;
  /// For each slot, the memory of the array that it last had, if it had one.
  std::vector<const std::byte*> addresses_;
  Constants constants_;
  /// Each with its slot.
  std::vector<std::pair<size_t, DenseArray>> arrays_;
};

} // namespace tirc::python
