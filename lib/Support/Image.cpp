#include "Support/Image.h"

#include "Support/Diagnostic.h"

#include <bit>
#include <cmath>

namespace tirc {
namespace {

bool isOnSrgbCurve(ImageFormat format, int64_t channel) {
  return format == ImageFormat::Rgba8Srgb && channel != kAlphaChannel;
}

} // namespace

std::optional<ImageFormat> formatNamed(std::string_view name) {
  const auto found = std::ranges::find(kImageFormats, name, &FormatInfo::name);
  return found != kImageFormats.end() ? std::optional(found->format) : std::nullopt;
}

Scalar decodeChannel(ImageFormat format, int64_t channel, Scalar stored) {
  double value = stored.type == kUInt8 ? stored.asFloat() / kByteOfOne : stored.asFloat();
  if (isOnSrgbCurve(format, channel))
    value = value <= srgb::kCodeAtKnee ? value / srgb::kSlope
                                       : std::pow((value + srgb::kOffset) / (1 + srgb::kOffset), srgb::kGamma);
  return Scalar::ofFloat(kFloat32, value);
}

Scalar encodeChannel(ImageFormat format, int64_t channel, Scalar value) {
  double code = value.asFloat();
  if (infoOf(format).type.isFloat())
    return Scalar::ofFloat(infoOf(format).type, code);
  if (isOnSrgbCurve(format, channel))
    code = code <= srgb::kLightAtKnee ? code * srgb::kSlope
                                      : (1 + srgb::kOffset) * std::pow(code, 1 / srgb::kGamma) - srgb::kOffset;
  // A device rounds the product to float32 first, which decides some ties.
  return Scalar::ofFloat(kUInt8, std::nearbyint(Scalar::ofFloat(kFloat32, code * kByteOfOne).asFloat()));
}

ImageShape ImageShape::of(ImageFormat format, const Shaped& tensor, std::string_view name) {
  const FormatInfo& info = infoOf(format);
  const std::vector<int64_t>& shape = tensor.shape;
  const size_t rank = shape.size();
  if ((rank != 3 && rank != 4) || shape.back() != info.channels || tensor.type != info.type)
    fail("{} is {}, so it must be {} of shape (height, width, {}) or (levels, height, width, {}), not {} of shape {}",
         name, info.name, info.type.name(), info.channels, info.channels, tensor.type.name(), shapeText(shape));
  const ImageShape result{rank == 4 ? shape[0] : 1, shape[rank - 3], shape[rank - 2]};
  const auto longestSide = static_cast<uint64_t>(std::max({result.height, result.width, int64_t{1}}));
  if (const int64_t most = std::numeric_limits<uint64_t>::digits - std::countl_zero(longestSide);
      result.levels < 1 || result.levels > most)
    fail("{} has {} mip levels, but one of {} by {} texels can have from 1 to {}", name, result.levels, result.height,
         result.width, most);
  return result;
}

} // namespace tirc
