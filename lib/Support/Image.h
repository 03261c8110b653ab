#pragma once

// Images: their formats, their sizes, and what their stored bits mean. docs/images.md describes them for users.

#include "Support/HostTensor.h"
#include "tirc/ImageFormat.h"

#include <algorithm>
#include <array>

namespace tirc {

struct FormatInfo {
  ImageFormat format;
  std::string_view name;
  DataType type; ///< Of one stored channel.
  int channels;

  /// Whether a channel's value differs from its stored bits.
  [[nodiscard]] constexpr bool isEncoded() const { return type != kFloat32; }
  [[nodiscard]] constexpr int texelBytes() const { return channels * type.bytes(); }
};

inline constexpr int kMostChannels = 4;
inline constexpr int kAlphaChannel = 3;

inline constexpr auto kImageFormats = std::to_array<FormatInfo>({
    {ImageFormat::Rgba8, "rgba8", kUInt8, 4},
    {ImageFormat::Rgba8Srgb, "rgba8_srgb", kUInt8, 4},
    {ImageFormat::Rgba16Float, "rgba16f", kFloat16, 4},
    {ImageFormat::Rgba32Float, "rgba32f", kFloat32, 4},
    {ImageFormat::R32Float, "r32f", kFloat32, 1},
});

constexpr const FormatInfo& infoOf(ImageFormat format) { return kImageFormats[static_cast<size_t>(format)]; }
std::optional<ImageFormat> formatNamed(std::string_view name);

/// The format in which a kernel writes an image. Few devices can store to an sRGB one, so kernels apply the curve.
constexpr ImageFormat storageFormatOf(ImageFormat format) {
  return format == ImageFormat::Rgba8Srgb ? ImageFormat::Rgba8 : format;
}

/// The sRGB curve is a line near black, and then `(1 + offset) * light^(1 / gamma) - offset`.
namespace srgb {
inline constexpr double kSlope = 12.92;
inline constexpr double kOffset = 0.055;
inline constexpr double kGamma = 2.4;
inline constexpr double kLightAtKnee = 0.0031308;
inline constexpr double kCodeAtKnee = 0.04045;
} // namespace srgb

/// The stored byte that means 1.
inline constexpr double kByteOfOne = 255;

/// The float32 that a channel's stored bits mean, and the bits that hold the nearest value to a float32.
Scalar decodeChannel(ImageFormat format, int64_t channel, Scalar stored);
Scalar encodeChannel(ImageFormat format, int64_t channel, Scalar value);

/// Which texel stands for one that is past an edge.
enum class AddressMode : uint8_t { Clamp, Repeat, Mirror, Border };
inline constexpr std::array<std::string_view, 4> kAddressModeNames{"clamp", "repeat", "mirror", "border"};

/// The size of an image. In a tensor, each mip level is the top left corner of a plane as large as the first.
struct ImageShape {
  /// Refuses a tensor that no image of the format could be. `name` is for errors.
  static ImageShape of(ImageFormat format, const Shaped& tensor, std::string_view name);

  [[nodiscard]] int64_t heightAt(int64_t level) const { return std::max<int64_t>(height >> level, 1); }
  [[nodiscard]] int64_t widthAt(int64_t level) const { return std::max<int64_t>(width >> level, 1); }
  /// Counts the texels that come before one in the tensor.
  [[nodiscard]] int64_t positionOf(int64_t level, int64_t y, int64_t x) const {
    return (level * height + y) * width + x;
  }
  friend bool operator==(const ImageShape&, const ImageShape&) = default;

  int64_t levels = 1;
  int64_t height = 0;
  int64_t width = 0;
};

} // namespace tirc
