// Writes out as arithmetic what is left of the operations on an image's stored bits. See IR/Image.h.
//
// On Vulkan it follows bind-images. On the CPU it is all that images need, since they are plain memory there:
//
//   decode_texel(A[y, x, c], ...)     ->     float32(A[y, x, c]) / 255
//   filtered(value, ...)              ->     value

#include "IR/Image.h"
#include "IR/Rewriter.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

class TexelExpander : public Rewriter {
public:
  explicit TexelExpander(Builder& builder) : Rewriter(builder, kHasMath) {}

private:
  using Rewriter::visit;

  Expr with(Op op, Expr value, double number) { return b.apply(op, {value, b.real(number, value->type)}); }

  Expr toLight(Expr code) {
    const Expr curved = with(Op::Div, with(Op::Add, code, srgb::kOffset), 1 + srgb::kOffset);
    return b.select(with(Op::Le, code, srgb::kCodeAtKnee), with(Op::Div, code, srgb::kSlope),
                    power(curved, srgb::kGamma));
  }

  Expr toCode(Expr light) {
    const Expr curved = with(Op::Mul, power(light, 1 / srgb::kGamma), 1 + srgb::kOffset);
    // NaN takes the line, and then becomes 0.
    return b.select(b.lt(b.real(srgb::kLightAtKnee, light->type), light), with(Op::Sub, curved, srgb::kOffset),
                    with(Op::Mul, light, srgb::kSlope));
  }

  /// The base is positive wherever the result is used, so the device's own instructions are enough for eight bits.
  Expr power(Expr base, double exponent) {
    return b.apply(Op::NativeExp2, {with(Op::Mul, b.apply(Op::NativeLog2, {base}), exponent)});
  }

  /// Takes the colours of an sRGB image onto its curve, or off it.
  Expr alongCurve(Expr conversion, Expr value) {
    if (formatOfConversion(conversion) != ImageFormat::Rgba8Srgb)
      return value;
    value = bind(value, "channel");
    return b.select(b.lt(conversion->args[1], kAlphaChannel),
                    conversion->op == Op::DecodeTexel ? toLight(value) : toCode(value), value);
  }

  Expr visit(Expr e) override {
    if (e->op == Op::Filtered)
      return rewrite(e->args[0]);
    e = rewriteParts(e);
    if (e->op != Op::DecodeTexel && e->op != Op::EncodeTexel)
      return e;
    const Expr operand = e->args[0];
    if (infoOf(formatOfConversion(e)).type.isFloat())
      return b.cast(e->type, operand);
    if (e->op == Op::DecodeTexel)
      return alongCurve(e, with(Op::Div, b.cast(e->type, operand), kByteOfOne));
    // The cast saturates.
    return b.cast(e->type, b.apply(Op::Round, {with(Op::Mul, alongCurve(e, operand), kByteOfOne)}));
  }
};

} // namespace

void expandTexels(Function& function, PassContext& context) {
  function.body = TexelExpander(context.b).rewrite(function.body);
}

} // namespace tirc
