#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tirc {

inline constexpr size_t kMaxSourceBytes = size_t{256} << 20;
/// Of statements, and separately of brackets.
inline constexpr int kMaxNesting = 256;
inline constexpr uint32_t kMaxInstructions = 1'000'000;
/// In one loop after unrolling, even where a hint asks for it.
inline constexpr int64_t kMaxUnrolledNodes = int64_t{1} << 18;
inline constexpr int kMaxLanes = 64;
inline constexpr size_t kMaxRank = 32;
/// Elements in a tensor. The margin under 2^31 lets the compiler prove that rounding a size up fits 32 bits.
inline constexpr int64_t kMaxElements = (int64_t{1} << 31) - (int64_t{1} << 24);

/// How a launch fails whose indices outgrow a target without 64-bit integers.
inline constexpr std::string_view kIndexTooWide =
    "with these arguments an index needs 64-bit integers, which the target lacks";

} // namespace tirc
