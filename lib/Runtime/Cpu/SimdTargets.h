#pragma once

// The instruction sets that Highway compiles for. Include this before any of Highway's headers.
//
// Every file that dispatches must have the same list. Highway's choice is an inline function that holds the list, and
// an unoptimized build keeps one copy of it for them all.

// Vectors must have a size that is known here, which rules out SVE and RVV. AVX3_DL adds dot products of bytes. The
// rest would add code and no speed.
//
// Highway's NEON needs AES too, which Android does not promise and some boards lack. The bit above it is NEON without
// AES, which has no name in Highway 1.0.3.
#define TIRC_NEON_TARGETS (HWY_NEON | (HWY_NEON << 1))
#define HWY_WANT_AVX3_DL
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS                                                                                           \
  (~(HWY_AVX3_DL | HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | TIRC_NEON_TARGETS | HWY_EMU128 | HWY_SCALAR))
