#include "Png.h"

#include "Expectations.h"
#include "Options.h"
#include "tirc/Files.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <png.h>

namespace tirc::cli {
namespace {

constexpr double kLargestByte = 255;
constexpr double kLargestShort = 65535;
/// As for any tensor.
constexpr int64_t kMostPictureElements = (int64_t{1} << 31) - (int64_t{1} << 24);
/// Deflate packs at most 1,032 bytes into one, and a pixel takes at least a bit.
constexpr int64_t kMostPixelsInAByte = int64_t{1032} * 8;

/// Gray or colour, and then perhaps alpha.
constexpr std::array<png_uint_32, 4> kPngFormats{PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB, PNG_FORMAT_RGBA};

// The sRGB curve of IEC 61966-2-1. The public API, which is all that this file may use, does not give it.
double lightOf(double code) { return code <= 0.04045 ? code / 12.92 : std::pow((code + 0.055) / 1.055, 2.4); }
double codeOf(double light) { return light <= 0.0031308 ? light * 12.92 : 1.055 * std::pow(light, 1 / 2.4) - 0.055; }

/// How one channel of a parameter's tensor stands to a file's, whose values run from 0 to 1.
struct ChannelCoding {
  ChannelCoding(const ParameterInfo& parameter, size_t channel)
      : type(parameter.type), isLight(channel < 3 && parameter.format && parameter.format != ImageFormat::Rgba8 &&
                                      parameter.format != ImageFormat::R32Float) {}

  /// What the program sees, which is what mip levels average.
  [[nodiscard]] double valueOf(double code) const { return isLight ? lightOf(code) : code; }

  [[nodiscard]] Scalar stored(double value) const {
    return Scalar::ofFloat(type, type.isFloat() ? value : std::round((isLight ? codeOf(value) : value) * kLargestByte));
  }

  [[nodiscard]] uint8_t byteOf(Scalar element) const {
    if (!type.isFloat())
      return static_cast<uint8_t>(element.bits);
    const double code = isLight ? codeOf(element.asFloat()) : element.asFloat();
    return static_cast<uint8_t>(Scalar::ofFloat(kUInt8, std::round(code * kLargestByte)).bits);
  }

  DataType type;
  bool isLight; ///< The program sees it as linear light, which a file holds on the sRGB curve.
};

struct PngImage : png_image {
  PngImage() : png_image{.version = PNG_IMAGE_VERSION} {}
  PngImage(const PngImage&) = delete;
  PngImage& operator=(const PngImage&) = delete;
  ~PngImage() { png_image_free(this); }
};

/// One mip level, as the program sees it.
struct Plane {
  size_t height;
  size_t width;
  size_t channels;
  std::vector<float> values = std::vector<float>(height * width * channels);

  [[nodiscard]] float at(size_t y, size_t x, size_t channel) const {
    return values[(std::min(y, height - 1) * width + std::min(x, width - 1)) * channels + channel];
  }

  [[nodiscard]] Plane halved() const {
    Plane half{std::max<size_t>(height / 2, 1), std::max<size_t>(width / 2, 1), channels};
    for (size_t i = 0; i < half.values.size(); ++i) {
      const size_t y = i / channels / half.width * 2;
      const size_t x = i / channels % half.width * 2;
      const size_t channel = i % channels;
      half.values[i] =
          (at(y, x, channel) + at(y, x + 1, channel) + at(y + 1, x, channel) + at(y + 1, x + 1, channel)) / 4;
    }
    return half;
  }
};

[[noreturn]] void refuseFile(const std::string& path, std::string_view cause) {
  refuse("cannot read '{}' as a PNG file: {}", path, cause);
}

Plane decodePixels(PngImage& image, size_t channels, const ParameterInfo& parameter, const std::string& path) {
  // libpng would blend a picture whose alpha is left out, so that is read too, and dropped here.
  const bool isDeepGray = channels == 1 && parameter.type.isFloat() && image.format == PNG_FORMAT_LINEAR_Y;
  const size_t readChannels = isDeepGray ? 1 : channels + channels % 2;
  if (!isDeepGray) {
    image.format = kPngFormats[readChannels - 1];
    image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  }
  Plane plane{image.height, image.width, channels};
  const size_t count = plane.height * plane.width * readChannels;
  std::vector<uint16_t> shorts(isDeepGray ? count : 0);
  std::vector<uint8_t> bytes(isDeepGray ? 0 : count);
  if (png_image_finish_read(&image, nullptr, isDeepGray ? static_cast<void*>(shorts.data()) : bytes.data(), 0,
                            nullptr) == 0)
    refuseFile(path, image.message);
  for (size_t i = 0; i < plane.values.size(); ++i) {
    const size_t at = i / channels * readChannels + i % channels;
    const double code = isDeepGray ? shorts[at] / kLargestShort : bytes[at] / kLargestByte;
    plane.values[i] = static_cast<float>(ChannelCoding(parameter, i % channels).valueOf(code));
  }
  return plane;
}

} // namespace

bool namesPng(const std::string& path) { return path.ends_with(".png") || path.ends_with(".PNG"); }

void checkIsPicture(const ParameterInfo& parameter) {
  const std::vector<int64_t> shape = parameter.shape.value_or(std::vector<int64_t>());
  const bool hasPictureShape =
      shape.size() == 2 || (shape.size() == 3 && shape[2] != 0 && shape[2] <= std::ssize(kPngFormats));
  if (!parameter.format && (!hasPictureShape || (parameter.type != kUInt8 && !parameter.type.isFloat())))
    refuse("'{}' cannot be a PNG file: that takes an image, or uint8 or floats of shape (height, width) or (height, "
           "width, 1 to 4)",
           parameter.name);
}

Picture readPng(const std::string& path, const ParameterInfo& parameter) {
  checkIsPicture(parameter);
  const std::string file = readFile(path);
  PngImage image;
  if (file.empty() || png_image_begin_read_from_memory(&image, file.data(), file.size()) == 0)
    refuseFile(path, file.empty() ? "it is empty" : image.message);
  const int64_t pixels = int64_t{image.height} * image.width;
  if (pixels > kMostPixelsInAByte * std::ssize(file))
    refuseFile(path, "it is cut short");

  const std::vector<int64_t> declared = parameter.shape.value_or(std::vector<int64_t>());
  const int64_t channels = declared.size() == 2  ? 1
                           : declared.back() > 0 ? declared.back()
                                                 : PNG_IMAGE_PIXEL_CHANNELS(image.format);
  const auto mostLevels = static_cast<int64_t>(std::bit_width(std::max(image.height, image.width)));
  const int64_t levels = declared.size() != 4 ? 1 : declared[0] > 0 ? declared[0] : mostLevels;
  if (levels > mostLevels || levels * pixels * channels > kMostPictureElements)
    refuse("'{}' is {} by {}, which {}", path, image.height, image.width,
           levels > mostLevels ? fmt::format("is too small for the {} mip levels of '{}'", levels, parameter.name)
                               : fmt::format("exceeds the limit of {} elements in a tensor", kMostPictureElements));
  Plane plane = decodePixels(image, static_cast<size_t>(channels), parameter, path);

  const auto elementBytes = static_cast<size_t>(parameter.type.bytes());
  const size_t rowElements = plane.width * plane.channels;
  const size_t levelElements = plane.values.size();
  Picture picture{{image.height, image.width},
                  std::vector<std::byte>(static_cast<size_t>(levels) * levelElements * elementBytes)};
  if (declared.size() > 2)
    picture.shape.push_back(channels);
  if (declared.size() == 4)
    picture.shape.insert(picture.shape.begin(), levels);
  for (size_t level = 0; level < static_cast<size_t>(levels); ++level) {
    if (level != 0)
      plane = plane.halved();
    const size_t row = plane.width * plane.channels;
    for (size_t i = 0; i < plane.values.size(); ++i) {
      const Scalar element = ChannelCoding(parameter, i % plane.channels).stored(plane.values[i]);
      std::memcpy(&picture.bytes[(level * levelElements + i / row * rowElements + i % row) * elementBytes],
                  &element.bits, elementBytes);
    }
  }
  return picture;
}

std::string encodePng(const Tensor& tensor, const ParameterInfo& parameter) {
  std::vector<int64_t> shape = tensor.shape();
  if (shape.size() == 4)
    shape.erase(shape.begin());
  shape.resize(3, 1);
  if (tensor.byteCount() == 0 || shape[2] > std::ssize(kPngFormats))
    refuse("'{}' has shape {}, which no PNG file can hold", parameter.name, tupleOf(tensor.shape()));
  const auto channels = static_cast<size_t>(shape[2]);
  const auto elementBytes = static_cast<size_t>(tensor.type().bytes());
  const std::span<const std::byte> elements = tensor.hostBytes();
  std::vector<uint8_t> pixels(static_cast<size_t>(shape[0] * shape[1]) * channels);
  for (size_t i = 0; i < pixels.size(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &elements[i * elementBytes], elementBytes);
    pixels[i] = ChannelCoding(parameter, i % channels).byteOf(Scalar::ofBits(tensor.type(), bits));
  }
  PngImage image;
  image.height = static_cast<png_uint_32>(shape[0]);
  image.width = static_cast<png_uint_32>(shape[1]);
  image.format = kPngFormats[channels - 1];
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
    refuse("cannot save '{}' as a PNG file: {}", parameter.name, static_cast<const char*>(image.message));
  file.resize(size);
  return file;
}

} // namespace tirc::cli
