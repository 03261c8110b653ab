#pragma once

#include "Support/Integers.h"
#include "tirc/DataType.h"

#include <algorithm>

namespace tirc {

/// The integers from `lo` to `hi`. The limits of int64 stand for "unbounded".
struct Interval {
  int64_t lo = kInt64Min;
  int64_t hi = kInt64Max;

  static constexpr Interval point(int64_t value) { return {value, value}; }

  /// Nothing is known of a uint64 until it is known to fit an int64.
  static constexpr Interval of(DataType type) {
    if (type.isBool())
      return {0, 1};
    if (!type.isInteger() || type.bits == 64)
      return {};
    const int64_t count = int64_t{1} << type.bits;
    return type.isSigned() ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
  }

  [[nodiscard]] constexpr bool isPoint() const { return lo == hi && isBounded(); }
  [[nodiscard]] constexpr bool isBounded() const { return lo != kInt64Min && hi != kInt64Max; }
  [[nodiscard]] constexpr bool within(Interval other) const { return lo >= other.lo && hi <= other.hi; }
  [[nodiscard]] constexpr bool overlaps(Interval other) const { return lo <= other.hi && other.lo <= hi; }
  [[nodiscard]] constexpr Interval hull(Interval other) const {
    return {std::min(lo, other.lo), std::max(hi, other.hi)};
  }
  [[nodiscard]] constexpr Interval meet(Interval other) const {
    return {std::max(lo, other.lo), std::min(hi, other.hi)};
  }
  /// Saturates.
  [[nodiscard]] constexpr int64_t count() const { return saturatingAdd(saturatingAdd(hi, saturatingMul(lo, -1)), 1); }

  /// Whether `type` holds every value without wrapping.
  [[nodiscard]] constexpr bool fits(DataType type) const {
    return isBounded() && within(of(type)) && (type.isSigned() || lo >= 0);
  }
};

constexpr Interval operator+(Interval a, Interval b) {
  return {a.lo == kInt64Min || b.lo == kInt64Min ? kInt64Min : saturatingAdd(a.lo, b.lo),
          a.hi == kInt64Max || b.hi == kInt64Max ? kInt64Max : saturatingAdd(a.hi, b.hi)};
}

constexpr Interval operator*(Interval a, Interval b) {
  const auto times = [](int64_t x, int64_t y) {
    const int64_t product = saturatingMul(x, y);
    return product == -kInt64Max ? kInt64Min : product;
  };
  const auto [lo, hi] = std::minmax({times(a.lo, b.lo), times(a.lo, b.hi), times(a.hi, b.lo), times(a.hi, b.hi)});
  return {lo, hi};
}

constexpr Interval operator*(Interval a, int64_t factor) { return a * Interval::point(factor); }
constexpr Interval operator-(Interval a, Interval b) { return a + b * -1; }

} // namespace tirc
