#pragma once

// What `T.sample` means, as loads and arithmetic. docs/images.md gives the same in words.

#include "IR/Image.h"

namespace tirc {

/// A sample of a float32 buffer of (height, width, channels) or (levels, height, width, channels).
struct Sampling {
  const Buffer* buffer = nullptr;
  Expr u = nullptr;
  Expr v = nullptr;
  /// A buffer with levels has one of these two: the int32 level to sample, or a float32 place among them all.
  Expr level = nullptr;
  Expr lod = nullptr;
  bool isLinear = true;
  std::array<AddressMode, 2> address{};
  /// Present if a device's sampler may do the work: the image's format.
  std::optional<ImageFormat> samplerFormat;
};

/// A vector of the channels, or a scalar if there is one. It evaluates each operand once.
Expr sampleFormula(Builder& b, const Sampling& sampling);

} // namespace tirc
