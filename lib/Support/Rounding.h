#pragma once

#include <cstdint>

namespace tirc {

/// Exact up to 2^53. Past that its last bit is set if any were lost, so that rounding it again is rounding once.
inline double withStickyBit(uint64_t value) {
  constexpr uint64_t kLost = (1U << 11U) - 1;
  return static_cast<double>(value >> 53U == 0 || (value & kLost) == 0 ? value : (value & ~kLost) | (kLost + 1));
}

} // namespace tirc
