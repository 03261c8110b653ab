// The operations on images. See IR/Image.h.

#include "IR/Image.h"
#include "Reference/Machine.h"
#include "Support/Integers.h"

#include <cmath>

namespace tirc::reference {
namespace {

/// Nothing for a texel of the border.
std::optional<int64_t> addressed(int64_t index, int64_t side, AddressMode mode) {
  switch (mode) {
  case AddressMode::Clamp: return std::clamp<int64_t>(index, 0, side - 1);
  case AddressMode::Repeat: return floorMod(index, side);
  case AddressMode::Mirror:
    return floorMod(floorDiv(index, side), 2) == 0 ? floorMod(index, side) : side - 1 - floorMod(index, side);
  default: return index >= 0 && index < side ? std::optional(index) : std::nullopt;
  }
}

/// The two whole numbers around a place, each with its weight in a linear blend.
std::array<std::pair<int64_t, double>, 2> neighboursOf(double place) {
  const int64_t first = Scalar::ofFloat(kInt32, std::floor(place)).asInt();
  const double share = place - std::floor(place);
  return {{{first, 1 - share}, {first + 1, share}}};
}

} // namespace

/// An image as one access sees it.
struct Machine::BoundImage {
  size_t storage;
  ImageView view;
  ImageShape shape;
  Buffer channels; ///< Names the image and its stored type, for an Address.
  int64_t firstLevel;
  int64_t lastLevel;

  [[nodiscard]] Address locate(int64_t level, int64_t y, int64_t x, int channel) const {
    const FormatInfo& format = infoOf(view.format);
    return {storage, (shape.positionOf(level, y, x) * format.channels + channel) * format.type.bytes(), &channels};
  }
};

void Machine::checkIsInLevel(const ImageShape& shape, const Address& address, const Thread& thread) const {
  const Storage& storage = storages_[address.storage];
  const int64_t texel = address.offset / (storage.bytes / shape.positionOf(shape.levels, 0, 0));
  const int64_t level = texel / shape.width / shape.height;
  const int64_t y = texel / shape.width % shape.height;
  const int64_t x = texel % shape.width;
  if (y >= shape.heightAt(level) || x >= shape.widthAt(level))
    fault(thread, fmt::format("texel ({}, {}) is out of range for level {} of '{}', which is {} by {}", y, x, level,
                              storage.name, shape.heightAt(level), shape.widthAt(level)));
}

Datum Machine::readTexel(const BoundImage& image, int64_t level, int64_t y, int64_t x, int channel, Thread& thread) {
  if (channel >= infoOf(image.view.format).channels)
    return {Scalar::ofFloat(kFloat32, channel == kAlphaChannel ? 1 : 0)};
  // A device gives any value for a texel that does not exist, and so may be asked for one whose value is not used.
  if (level < image.firstLevel || level > image.lastLevel || y < 0 || y >= image.shape.heightAt(level) || x < 0 ||
      x >= image.shape.widthAt(level))
    return {{kFloat32}, &unwrittenReads_.emplace_back(UnwrittenRead{image.channels.name, location_})};
  const Datum stored = read(image.locate(level, y, x, channel), thread);
  return {decodeChannel(image.view.format, channel, stored.value), stored.taint};
}

Datum Machine::sampleImage(const BoundImage& image, Expr e, Thread& thread, int channel) {
  const ImageOperands operands(e);
  Datum result;
  const auto real = [&](Expr operand) {
    const Datum datum = evaluate(operand, thread);
    result.taint = datum.taint != nullptr ? datum.taint : result.taint;
    return datum.value.asFloat();
  };
  const double u = real(operands.x());
  const double v = real(operands.y());
  const double lod =
      std::fmax(std::fmin(real(operands.lod()), static_cast<double>(image.lastLevel - image.firstLevel)), 0);
  double sum = 0;
  for (const auto& [step, levelWeight] : neighboursOf(lod)) {
    const int64_t level = std::min(image.firstLevel + step, image.lastLevel);
    const int64_t height = image.shape.heightAt(level);
    const int64_t width = image.shape.widthAt(level);
    for (const auto& [row, rowWeight] : neighboursOf(v * static_cast<double>(height) - 0.5)) {
      for (const auto& [column, columnWeight] : neighboursOf(u * static_cast<double>(width) - 0.5)) {
        const std::optional<int64_t> y = addressed(row, height, image.view.address[1]);
        const std::optional<int64_t> x = addressed(column, width, image.view.address[0]);
        if (y && x && levelWeight != 0)
          sum +=
              levelWeight * rowWeight * columnWeight * readTexel(image, level, *y, *x, channel, thread).value.asFloat();
      }
    }
  }
  result.value = Scalar::ofFloat(kFloat32, sum);
  return result;
}

Datum Machine::accessImage(Expr e, Thread& thread, int channel) {
  const ImageOperands operands(e);
  const size_t number = slot(thread, operands.image()).value.bits >> kOffsetBits;
  const Storage& storage = storages_[number];
  // A sample of a call has no tensors.
  if (isSampling_)
    return {{e->type.element()}};
  const std::string name = fmt::format("the image '{}'", storage.name);
  if (storage.tensor == nullptr)
    fault(thread, name + " is not an argument");
  const ImageView view = operands.view();
  const ImageShape shape = ImageShape::of(view.format, *storage.tensor, name);
  const int64_t level = std::clamp<int64_t>(integer(operands.level(), thread, "a level"), 0, shape.levels - 1);
  const BoundImage image{number, view,
                         shape,  {.name = storage.name, .type = infoOf(view.format).type},
                         level,  isConstant(operands.level(), kAllLevels) ? shape.levels - 1 : level};
  if (e->op == Op::ImageSample)
    return sampleImage(image, e, thread, channel);
  const int64_t x = integer(operands.x(), thread, "an index");
  const int64_t y = integer(operands.y(), thread, "an index");
  if (e->op != Op::ImageWrite)
    return readTexel(image, level + (e->op == Op::ImageFetch ? integer(operands.lod(), thread, "a level") : 0), y, x,
                     channel, thread);
  if (y < 0 || y >= shape.heightAt(level) || x < 0 || x >= shape.widthAt(level))
    fault(thread, fmt::format("texel ({}, {}) is out of range for {}", y, x, name));
  for (int each = 0; each < infoOf(view.format).channels; ++each) {
    const Datum value = evaluate(operands.written()[static_cast<size_t>(each)], thread);
    write(image.locate(level, y, x, each), {encodeChannel(view.format, each, value.value), value.taint}, thread);
  }
  return {};
}

Datum Machine::imageOperation(Expr e, Thread& thread, int lane) {
  if (isImageAccess(e->op))
    return accessImage(e, thread, lane);
  const Datum value = evaluate(e->args[0], thread, lane);
  if (e->op == Op::Filtered)
    return value;
  const auto convert = e->op == Op::DecodeTexel ? decodeChannel : encodeChannel;
  return {convert(formatOfConversion(e), integer(e->args[1], thread, "an index", lane), value.value), value.taint};
}

} // namespace tirc::reference
