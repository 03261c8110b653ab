#pragma once

// Python's arrays and numbers as tirc's, and back.

#include "Bindings.h"

#include <nanobind/ndarray.h>

namespace tirc::python {

/// The memory of a Python array, in dense row-major order: its own if it is so, and otherwise a copy. Only `of` needs
/// the interpreter's lock.
class DenseArray {
public:
  /// Takes a NumPy array or a DLPack capsule, or such an array of uint16 in a tuple of one, which stands for bfloat16.
  /// Gives nothing for any other value, and for a read-only array that is to be written.
  static std::optional<DenseArray> of(nb::handle value, bool isWritten);

  [[nodiscard]] DataType type() const { return type_; }
  [[nodiscard]] std::span<const int64_t> shape() const { return {array_.shape_ptr(), array_.ndim()}; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {copy_ ? copy_.get() : original(), array_.nbytes()}; }
  /// It must not be used once this array has ended.
  [[nodiscard]] Tensor tensor() const;
  /// Whether two elements are at one address, as in a broadcast.
  [[nodiscard]] bool repeatsElements() const;
  /// Brings the Python array up to date, if it was taken to be written and had to be copied.
  void writeBack() const;

private:
  using Array = nb::ndarray<nb::ro, nb::device::cpu>;

  DenseArray(Array array, DataType type, bool isWritten);
  [[nodiscard]] std::byte* original() const;
  [[nodiscard]] bool isDense() const;
  /// Visits each element's place in the original and in the copy.
  template <typename F> void forEachElement(const F& visit) const;

  Array array_;
  DataType type_;
  bool isWritten_;
  std::unique_ptr<std::byte[]> copy_;
};

/// A tensor's contents in new memory on the host. It needs no lock.
TensorHandle copyToHost(const Tensor& tensor);

/// Each shares a host tensor's memory. NumPy has no bfloat16, and gets uint16 in its place.
nb::object numpyViewOf(const TensorHandle& handle);
nb::object dlpackViewOf(const TensorHandle& handle);

/// Gives nothing unless the value is an int, a bool or a float. Refuses one that the parameter cannot hold.
std::optional<Scalar> scalarOf(nb::handle value, const ParameterInfo& parameter);
nb::object numberOf(Scalar scalar);

} // namespace tirc::python
