#pragma once

// PNG files as tensors, through libpng. docs/images.md says how each kind of parameter takes a picture.

#include "tirc/Runtime.h"

namespace tirc::cli {

bool namesPng(const std::string& path);
/// Refuses a parameter whose type or shape no picture has.
void checkIsPicture(const ParameterInfo& parameter);

/// The contents of a tensor of its parameter's type.
struct Picture {
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;
};

/// For an image with mip levels, each level is the one before it, averaged over squares of four texels.
Picture readPng(const std::string& path, const ParameterInfo& parameter);
/// The contents of a file with 8 bits for each channel. Of mip levels it holds the first.
std::string encodePng(const Tensor& tensor, const ParameterInfo& parameter);

} // namespace tirc::cli
