#pragma once

#include <cstdint>

namespace tirc {

/// How an image holds its texels. As a tensor, an image is (height, width, channels), or with mip levels
/// (levels, height, width, channels), in the element type given here. docs/images.md has the rest.
enum class ImageFormat : uint8_t {
  Rgba8,       ///< Four uint8, each a fraction of 255.
  Rgba8Srgb,   ///< The same, with red, green and blue on the sRGB curve.
  Rgba16Float, ///< Four float16.
  Rgba32Float, ///< Four float32.
  R32Float,    ///< One float32.
};

} // namespace tirc
