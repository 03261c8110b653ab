#include "IR/Image.h"

namespace tirc {
namespace {

// A view's code has these digits, the format's lowest.
constexpr int64_t kFormatCount = std::ssize(kImageFormats);
constexpr int64_t kAddressModeCount = std::ssize(kAddressModeNames);

bool haveTypes(Exprs args, std::initializer_list<DataType> types) {
  return std::ranges::equal(args, types, {}, &ExprNode::type);
}

bool areConversionOperands(Op op, Exprs args) {
  const int64_t format = constantOf(args[2]).value_or(-1);
  if (format < 0 || format >= kFormatCount || !infoOf(static_cast<ImageFormat>(format)).isEncoded())
    return false;
  const DataType from = op == Op::DecodeTexel ? infoOf(static_cast<ImageFormat>(format)).type : kFloat32;
  const int lanes = args[1]->type.lanes;
  return haveTypes(args, {from.withLanes(lanes), kInt32.withLanes(lanes), kInt32});
}

} // namespace

std::optional<ImageView> ImageView::of(Expr code) {
  const int64_t number = constantOf(code).value_or(-1);
  if (number < 0 || number >= kFormatCount * kAddressModeCount * kAddressModeCount)
    return std::nullopt;
  const int64_t modes = number / kFormatCount;
  return ImageView{
      static_cast<ImageFormat>(number % kFormatCount),
      {static_cast<AddressMode>(modes % kAddressModeCount), static_cast<AddressMode>(modes / kAddressModeCount)}};
}

Expr ImageView::code(Builder& b) const {
  const int64_t modes = static_cast<int64_t>(address[1]) * kAddressModeCount + static_cast<int64_t>(address[0]);
  return b.integer(modes * kFormatCount + static_cast<int64_t>(format));
}

Expr convertTexel(Builder& b, Op op, Expr value, Expr channel, ImageFormat format) {
  if (!infoOf(format).isEncoded())
    return value;
  // Only sRGB tells the channels apart.
  const DataType type = kInt32.withLanes(value->type.lanes);
  channel = format == ImageFormat::Rgba8Srgb ? b.cast(type, channel) : b.integer(0, type);
  return b.apply(op, {value, channel, b.integer(static_cast<int64_t>(format))});
}

Expr extentAtLevel(Builder& b, Expr extent, Expr level) {
  if (isConstant(level, 0))
    return extent;
  return b.binary(Op::Max, b.binary(Op::Shr, extent, b.cast(extent->type, level)), 1);
}

bool areImageOperands(Op op, Exprs args) {
  if (std::ssize(args) != infoOf(op).operands)
    return false;
  if (op == Op::DecodeTexel || op == Op::EncodeTexel)
    return areConversionOperands(op, args);
  if (op == Op::Filtered)
    return haveTypes(args, {kFloat32, kFloat32, kInt32, kInt32, kFloat32, kFloat32, kFloat32}) &&
           ImageView::of(args[2]);
  if (args[0]->op != Op::Var || !haveTypes(args.first(3), {kHandle, kInt32, kInt32}) || !ImageView::of(args[1]))
    return false;
  const Exprs rest = args.subspan(3);
  switch (op) {
  case Op::ImageSample: return haveTypes(rest, {kFloat32, kFloat32, kFloat32});
  case Op::ImageFetch: return haveTypes(rest, {kInt32, kInt32, kInt32});
  case Op::ImageRead: return haveTypes(rest, {kInt32, kInt32});
  default: return haveTypes(rest, {kInt32, kInt32, kFloat32, kFloat32, kFloat32, kFloat32});
  }
}

DataType imageResultType(Op op, Exprs args) {
  switch (op) {
  case Op::EncodeTexel: return infoOf(static_cast<ImageFormat>(args[2]->bits)).type.withLanes(args[0]->type.lanes);
  case Op::DecodeTexel:
  case Op::Filtered: return kFloat32.withLanes(args[0]->type.lanes);
  case Op::ImageWrite: return kVoid;
  default: return kFloat32.withLanes(kMostChannels);
  }
}

unsigned channelsOf(Expr index) {
  const bool isSlice = index->op == Op::Ramp && isConstant(index->args[1], 1);
  const int64_t first = constantOf(isSlice ? index->args[0] : index).value_or(-1);
  const unsigned count = index->type.lanes;
  if (first < 0 || first > kMostChannels - static_cast<int64_t>(count))
    return 0;
  return ((1U << count) - 1) << static_cast<unsigned>(first);
}

} // namespace tirc
