#include "Arrays.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace tirc::python {
namespace {

using Code = nb::dlpack::dtype_code;
using KindAndCode = std::pair<DataType::Kind, Code>;

constexpr std::array<KindAndCode, 5> kCodes{{{DataType::Kind::Int, Code::Int},
                                             {DataType::Kind::UInt, Code::UInt},
                                             {DataType::Kind::Float, Code::Float},
                                             {DataType::Kind::BFloat, Code::Bfloat},
                                             {DataType::Kind::Bool, Code::Bool}}};

std::optional<DataType> typeOf(nb::dlpack::dtype given) {
  const auto* found = std::ranges::find(kCodes, static_cast<Code>(given.code), &KindAndCode::second);
  if (found == kCodes.end() || given.lanes != 1 || given.bits < 8 || given.bits > 64)
    return std::nullopt;
  return DataType{found->first, given.bits};
}

template <typename Framework> nb::object viewOf(const TensorHandle& handle, DataType type) {
  const std::vector<size_t> shape(handle.tensor.shape().begin(), handle.tensor.shape().end());
  const Code code = std::ranges::find(kCodes, type.kind, &KindAndCode::first)->second;
  const nb::object owner = nb::cast(handle, nb::rv_policy::copy);
  auto* data = const_cast<std::byte*>(handle.tensor.hostBytes().data());
  return nb::ndarray<Framework>(data, shape.size(), shape.data(), owner, nullptr,
                                {static_cast<uint8_t>(code), type.bits, 1})
      .cast();
}

std::optional<Scalar> exactInteger(nb::handle value, DataType type) {
  if (type.isSigned()) {
    int64_t number = 0;
    if (nb::try_cast(value, number) && Scalar::ofInt(type, number).asInt() == number)
      return Scalar::ofInt(type, number);
  } else if (uint64_t number = 0; nb::try_cast(value, number) && Scalar::ofBits(type, number).bits == number) {
    return Scalar::ofBits(type, number);
  }
  return std::nullopt;
}

/// Nothing for a finite number that would become infinite.
std::optional<Scalar> nearestFloat(nb::handle value, DataType type) {
  double number = 0;
  if (!nb::try_cast(value, number))
    return std::nullopt;
  const Scalar scalar = Scalar::ofFloat(type, number);
  return std::isinf(scalar.asFloat()) == std::isinf(number) ? std::optional(scalar) : std::nullopt;
}

} // namespace

std::optional<DenseArray> DenseArray::of(nb::handle value, bool isWritten) {
  const bool isBFloat16 = PyTuple_CheckExact(value.ptr());
  const nb::object source = isBFloat16 ? nb::object(value[0]) : nb::borrow(value);
  Array array;
  if (nb::ndarray<nb::device::cpu> writable; isWritten && nb::try_cast(source, writable, false))
    array = Array(writable);
  else if (isWritten || !nb::try_cast(source, array, false))
    return std::nullopt;
  const std::optional<DataType> type = isBFloat16 ? kBFloat16 : typeOf(array.dtype());
  if (!type)
    return std::nullopt;
  return DenseArray(std::move(array), *type, isWritten);
}

template <typename F> void DenseArray::forEachElement(const F& visit) const {
  const auto width = static_cast<int64_t>(array_.itemsize());
  const std::span<const int64_t> extents = shape();
  std::vector<int64_t> index(extents.size());
  int64_t offset = 0;
  std::byte* const first = original();
  const std::span<std::byte> copy = bytes();
  for (size_t done = 0; done < copy.size(); done += static_cast<size_t>(width)) {
    visit(first + offset * width, &copy[done]);
    // The index counts up like an odometer.
    for (size_t axis = extents.size(); axis-- > 0;) {
      offset += array_.stride(axis);
      if (++index[axis] < extents[axis])
        break;
      offset -= array_.stride(axis) * extents[axis];
      index[axis] = 0;
    }
  }
}

DenseArray::DenseArray(Array array, DataType type, bool isWritten)
    : array_(std::move(array)), type_(type), isWritten_(isWritten) {
  if (isDense())
    return;
  copy_ = std::make_unique_for_overwrite<std::byte[]>(array_.nbytes());
  const size_t width = array_.itemsize();
  const nb::gil_scoped_release unlocked;
  forEachElement([width](const std::byte* element, std::byte* copied) { std::memcpy(copied, element, width); });
}

std::byte* DenseArray::original() const { return static_cast<std::byte*>(const_cast<void*>(array_.data())); }

bool DenseArray::isDense() const {
  if (array_.size() == 0)
    return true;
  int64_t stride = 1;
  for (size_t axis = array_.ndim(); axis-- > 0;) {
    if (shape()[axis] != 1 && array_.stride(axis) != stride)
      return false;
    stride *= shape()[axis];
  }
  return true;
}

bool DenseArray::repeatsElements() const {
  for (size_t axis = 0; copy_ && axis < array_.ndim(); ++axis)
    if (shape()[axis] > 1 && array_.stride(axis) == 0)
      return true;
  return false;
}

Tensor DenseArray::tensor() const { return Tensor::onHost(type_, {shape().begin(), shape().end()}, bytes().data()); }

void DenseArray::writeBack() const {
  if (!copy_ || !isWritten_)
    return;
  const size_t width = array_.itemsize();
  forEachElement([width](std::byte* element, const std::byte* copied) { std::memcpy(element, copied, width); });
}

TensorHandle copyToHost(const Tensor& tensor) {
  const std::shared_ptr<std::byte[]> memory = std::make_unique_for_overwrite<std::byte[]>(tensor.byteCount());
  tensor.read({memory.get(), tensor.byteCount()});
  return {.tensor = Tensor::onHost(tensor.type(), tensor.shape(), memory.get()), .memory = memory};
}

nb::object numpyViewOf(const TensorHandle& handle) {
  const DataType type = handle.tensor.type();
  return viewOf<nb::numpy>(handle, type == kBFloat16 ? kUInt16 : type);
}

nb::object dlpackViewOf(const TensorHandle& handle) { return viewOf<nb::array_api>(handle, handle.tensor.type()); }

std::optional<Scalar> scalarOf(nb::handle value, const ParameterInfo& parameter) {
  const bool isInteger = PyLong_Check(value.ptr());
  if (!isInteger && !PyFloat_Check(value.ptr()))
    return std::nullopt;
  if (parameter.type.isFloat() || isInteger)
    if (const auto scalar = (parameter.type.isFloat() ? nearestFloat : exactInteger)(value, parameter.type))
      return scalar;
  throw ArgumentError(fmt::format("argument '{}' must be a value that {} can hold, not {}", parameter.name,
                                  parameter.type.name(), nb::repr(value).c_str()));
}

nb::object numberOf(Scalar scalar) {
  if (scalar.type.isFloat())
    return nb::float_(scalar.asFloat());
  if (scalar.type.isBool())
    return nb::bool_(scalar.bits != 0);
  return scalar.type.isSigned() ? nb::int_(scalar.asInt()) : nb::int_(scalar.bits);
}

} // namespace tirc::python
