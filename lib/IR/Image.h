#pragma once

// The operations on images. Until bind-images, an image is an ordinary buffer of its stored bits, and three pure
// operations say what is done with them:
//
//   decode_texel(stored, channel, format)         the float32 that a stored channel means
//   encode_texel(value, channel, format)          the reverse
//   filtered(value, texel, view, level, u, v, lod)
//
// `filtered` is just its `value`: one channel of a linear sample, written out as loads and arithmetic. So every pass
// sees what a sample reads, and knows nothing of images. The other operands are a hint that a sampler would give the
// same. `texel` is one of the decoded loads, which names the image and the channel.
//
// bind-images then makes these, of which all but the last give four float32:
//
//   image_sample(image, view, level, u, v, lod)
//   image_fetch(image, view, level, x, y, lod)
//   image_read(image, view, level, x, y)
//   image_write(image, view, level, x, y, r, g, b, a)
//
// The first two are pure, since they serve only for texels that the kernel does not write. `view` is a constant
// ImageView. `level` is the one mip level that is bound, or else kAllLevels, and `lod` counts from the first bound.

#include "IR/Builder.h"
#include "Support/Image.h"

namespace tirc {

inline constexpr int64_t kAllLevels = -1;

/// How a kernel sees an image.
struct ImageView {
  /// Nothing if the expression is no view's constant.
  static std::optional<ImageView> of(Expr code);
  Expr code(Builder& b) const;

  ImageFormat format = ImageFormat::Rgba8;
  /// For sampling, along u and v.
  std::array<AddressMode, 2> address{};
};

constexpr bool isImageAccess(Op op) {
  return op == Op::ImageSample || op == Op::ImageFetch || op == Op::ImageRead || op == Op::ImageWrite;
}

/// Names the operands of an image access, which `filtered` has too, after its value.
struct ImageOperands {
  explicit ImageOperands(Expr e) : all(e->args.subspan(e->op == Op::Filtered ? 1 : 0)) {}

  [[nodiscard]] Expr image() const { return all[0]; }
  [[nodiscard]] ImageView view() const { return ImageView::of(all[1]).value_or(ImageView()); }
  [[nodiscard]] Expr level() const { return all[2]; }
  [[nodiscard]] Expr x() const { return all[3]; }
  [[nodiscard]] Expr y() const { return all[4]; }
  [[nodiscard]] Expr lod() const { return all[5]; }
  [[nodiscard]] Exprs written() const { return all.last(kMostChannels); }

  Exprs all;
};

/// A `decode_texel` or an `encode_texel`, lane by lane, or just `value` if the format stores float32.
Expr convertTexel(Builder& b, Op op, Expr value, Expr channel, ImageFormat format);
/// The format that one of those two names.
inline ImageFormat formatOfConversion(Expr e) { return static_cast<ImageFormat>(e->args[2]->bits); }

/// The height or the width of a mip level.
Expr extentAtLevel(Builder& b, Expr extent, Expr level);

/// Whether these suit an operation of the Image family.
bool areImageOperands(Op op, Exprs args);
DataType imageResultType(Op op, Exprs args);

/// Where an access to an image lies. Its buffer has rank 3, or 4 with mip levels.
struct TexelIndex {
  explicit TexelIndex(Exprs indices)
      : level(indices.size() == 4 ? indices[0] : nullptr), y(indices.last(3)[0]), x(indices.last(3)[1]),
        channel(indices.back()) {}

  Expr level; ///< Null if it has no mip levels.
  Expr y;
  Expr x;
  Expr channel;
};

/// The channels that a constant index, or a slice with constant ends, names: a bit for each. 0 for any other index.
unsigned channelsOf(Expr index);

} // namespace tirc
