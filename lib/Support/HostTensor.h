#pragma once

#include "tirc/Scalar.h"

#include <cstring>
#include <span>
#include <vector>

namespace tirc {

/// What a tensor is, apart from where it is.
struct Shaped {
  /// Refuses a type that is not a number, a negative dimension, and a count past the limit.
  Shaped(DataType elementType, std::vector<int64_t> dimensions);

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t byteCount() const { return size_ * static_cast<size_t>(type.bytes()); }

  DataType type;
  std::vector<int64_t> shape;

private:
  size_t size_;
};

/// A dense, row-major, little-endian array in host memory.
struct HostTensor : Shaped {
  /// Filled with zeros.
  HostTensor(DataType elementType, std::vector<int64_t> dimensions);

  [[nodiscard]] Scalar get(size_t index) const;
  void set(size_t index, Scalar value);
  /// Nested brackets as NumPy prints them, with the middle of a long array left out.
  [[nodiscard]] std::string text() const;

  std::vector<std::byte> bytes;
};

/// Refuses a negative dimension, and a count past the limit.
int64_t elementCount(std::span<const int64_t> shape);
/// "(2, 3)", as Python prints a tuple.
std::string shapeText(std::span<const int64_t> shape);

inline Scalar loadScalar(DataType type, const std::byte* from) {
  uint64_t bits = 0;
  std::memcpy(&bits, from, type.bits / 8U);
  return Scalar::ofBits(type, bits);
}

inline void storeScalar(Scalar value, std::byte* to) { std::memcpy(to, &value.bits, value.type.bits / 8U); }

} // namespace tirc
