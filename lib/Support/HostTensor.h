#pragma once

#include "tirc/Scalar.h"

#include <cstring>
#include <span>
#include <vector>

namespace tirc {

/// A dense, row-major, little-endian array in host memory.
struct HostTensor {
  /// Filled with zeros.
  HostTensor(DataType elementType, std::vector<int64_t> dimensions);

  [[nodiscard]] size_t size() const { return bytes.size() / static_cast<size_t>(type.bytes()); }
  [[nodiscard]] Scalar get(size_t index) const;
  void set(size_t index, Scalar value);
  /// Nested brackets as NumPy prints them, with the middle of a long array left out.
  [[nodiscard]] std::string text() const;

  DataType type;
  std::vector<int64_t> shape;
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
