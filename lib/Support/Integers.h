#pragma once

#include <cstdint>
#include <limits>

namespace tirc {

inline constexpr int64_t kInt64Min = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();

constexpr int64_t wrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

constexpr int64_t wrappingMul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

constexpr int64_t saturatingAdd(int64_t a, int64_t b) {
  if (b > 0 && a > kInt64Max - b)
    return kInt64Max;
  return b < 0 && a < kInt64Min - b ? kInt64Min : a + b;
}

constexpr uint64_t magnitude(int64_t a) { return a < 0 ? 0 - static_cast<uint64_t>(a) : static_cast<uint64_t>(a); }

constexpr int64_t saturatingMul(int64_t a, int64_t b) {
  const bool surelyFits = ((magnitude(a) | magnitude(b)) >> 31U) == 0;
  if (surelyFits || a == 0 || magnitude(b) <= static_cast<uint64_t>(kInt64Max) / magnitude(a))
    return a * b;
  return (a < 0) == (b < 0) ? kInt64Max : kInt64Min;
}

/// The divisor must not be zero. The one overflowing quotient wraps.
constexpr int64_t truncDiv(int64_t a, int64_t b) { return b == -1 ? wrappingMul(a, -1) : a / b; }
constexpr int64_t truncMod(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }

constexpr int64_t floorMod(int64_t a, int64_t b) {
  const int64_t rest = truncMod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

constexpr int64_t floorDiv(int64_t a, int64_t b) { return truncDiv(a, b) - (floorMod(a, b) != truncMod(a, b) ? 1 : 0); }
constexpr int64_t ceilDiv(int64_t a, int64_t b) { return floorDiv(a, b) + (truncMod(a, b) != 0 ? 1 : 0); }
constexpr int64_t roundUp(int64_t a, int64_t multiple) { return ceilDiv(a, multiple) * multiple; }
constexpr bool isPowerOfTwo(int64_t a) { return a > 0 && (a & (a - 1)) == 0; }

} // namespace tirc
