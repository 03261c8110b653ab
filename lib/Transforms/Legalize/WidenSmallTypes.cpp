// Holds 8- and 16-bit numbers in 32 bits, wrapping or rounding after each operation as the small type would.
//
// Expects blocks, calls, reductions, vector arithmetic and small atomics to be lowered. Afterwards a small type appears
// only between a global buffer and a cast, unless it is a native float16. With A of uint8:
//
//   uint32(A[t] + uint8(200))     ->     (uint32(A[t]) + 200) & 255

#include "Arith/FactRewriter.h"
#include "IR/Kernel.h"
#include "IR/Tile.h"
#include "IR/Walk.h"
#include "Transforms/Legalize/RoundTrips.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

DataType wordTypeOf(DataType type) {
  return type.isNumeric() && !type.isBool() && type.bits < 32
             ? DataType{type.isFloat() ? DataType::Kind::Float : type.kind, 32, type.lanes}
             : type;
}

class Widener : public FactRewriter {
public:
  Widener(PassContext& context, Stmt body)
      : FactRewriter(context.b), hasFloat16_(context.target.has(Feature::Float16)),
        packsHalvesRightly_(context.target.hardware == Hardware::Cpu) {
    if (hasFloat16_ && !context.fastMath)
      roundTrips_ = findRoundTripsThroughHalf(body);
    const auto noteMatrices = [&](Expr e) {
      for (const Expr operand : familyOf(e->op) == OpFamily::Matrix ? e->args : Exprs())
        if (operand->op == Op::AddressOf)
          matrixStorage_.insert(operand->buffer->data);
    };
    forEachExpr(body, noteMatrices, kHasMatrix);
  }

  /// Push constants are always 32 bits or more.
  Expr widenParameter(Expr var) {
    if (wordTypeOf(var->type) == var->type)
      return var;
    const Expr wide = b.var(var->name, wordTypeOf(var->type));
    replace(var, b.cast(heldAs(var->type), wide));
    return wide;
  }

private:
  [[nodiscard]] DataType heldAs(DataType type) const {
    return type.element() == kFloat16 && hasFloat16_ ? type : wordTypeOf(type);
  }

  Expr bfloatBits(Expr value) {
    const Expr bits = bind(b.reinterpret(kUInt32, value));
    const Expr toEven = b.add(b.add(bits, 0x7FFF), b.binary(Op::BitAnd, b.binary(Op::Shr, bits, 16), 1));
    const Expr isNumber = b.binary(Op::Le, b.binary(Op::BitAnd, bits, 0x7FFFFFFF), 0x7F800000);
    return b.binary(Op::Shr, b.select(isNumber, toEven, b.binary(Op::BitOr, bits, 0x400000)), 16);
  }

  /// Rounds with integers. Vulkan's instruction may truncate, and SwiftShader's turns infinities into NaN.
  Expr halfBits(Expr value) {
    if (packsHalvesRightly_)
      return b.apply(Op::PackHalf, {value});
    if (value->op == Op::UnpackHalf)
      return b.binary(Op::BitAnd, value->args[0], 0xFFFF);
    constexpr int kFractionBits = 23;
    constexpr int kLeastNormalExponent = 113; // Of a float16, with float32's bias.
    constexpr int kBitsLostIfNormal = 13;
    const auto named = [&](Expr e) {
      const Expr var = bind(e);
      if (var != e)
        facts.defineLet(var, e);
      return var;
    };
    const Expr one = b.integer(1, kUInt32);
    const Expr bits = bind(b.reinterpret(kUInt32, value));
    const Expr magnitude = named(b.binary(Op::BitAnd, bits, 0x7FFFFFFF));
    // A normal result has its exponent rebiased. A subnormal one gets its leading 1, and loses more bits.
    const Expr exponent = named(b.binary(Op::Min, b.binary(Op::Shr, magnitude, kFractionBits), kLeastNormalExponent));
    const Expr wide = bind(b.sub(b.add(magnitude, 1 << kFractionBits), b.binary(Op::Shl, exponent, kFractionBits)));
    const Expr lost = named(b.binary(
        Op::Min, b.sub(b.integer(kLeastNormalExponent + kBitsLostIfNormal, kUInt32), exponent), kFractionBits + 2));
    const Expr underHalf = b.sub(b.binary(Op::Shl, one, b.sub(lost, 1)), 1);
    const Expr isOdd = b.binary(Op::BitAnd, b.binary(Op::Shr, wide, lost), 1);
    const Expr rounded = b.binary(Op::Min, b.binary(Op::Shr, b.add(b.add(wide, underHalf), isOdd), lost), 0x7C00);
    const Expr sign = b.binary(Op::BitAnd, b.binary(Op::Shr, bits, 16), 0x8000);
    return b.binary(Op::BitOr, sign,
                    b.select(b.binary(Op::Le, magnitude, 0x7F800000), rounded, b.integer(0x7E00, kUInt32)));
  }

  /// The small value whose encoding is the low bits of an unsigned word.
  Expr decode(Expr bits, DataType type) {
    if (type == kBFloat16)
      return b.reinterpret(kFloat32, b.binary(Op::Shl, bits, 16));
    if (type == kFloat16)
      return b.cast(heldAs(type), b.apply(Op::UnpackHalf, {bits}));
    return type.isBool() ? b.cast(kBool, bits) : normalize(b.cast(heldAs(type), bits), type);
  }

  Expr encode(Expr value, DataType type) {
    if (type == kBFloat16)
      return b.binary(Op::Shr, b.reinterpret(kUInt32, value), 16);
    if (type != kFloat16)
      return b.cast(kUInt32, value);
    return halfBits(b.cast(kFloat32, value));
  }

  Expr normalize(Expr value, DataType type) {
    if (heldAs(type) == type)
      return value;
    if (type.isFloat())
      return decode(type == kBFloat16 ? bfloatBits(value) : encode(value, type), type);
    if (facts.bounds(value).fits(type))
      return value;
    if (!type.isSigned())
      return b.binary(Op::BitAnd, value, (1 << type.bits) - 1);
    return b.binary(Op::Shr, b.binary(Op::Shl, value, 32 - type.bits), 32 - type.bits);
  }

  /// As a float32 whose last bit is set if it is inexact, so that rounding it again to 16 bits is rounding once.
  Expr roundedToOdd(Expr value) {
    value = bind(value);
    const DataType type = value->type;
    if (type.isFloat()) {
      const Expr near = bind(b.cast(kFloat32, value));
      const Expr back = bind(b.cast(type, near));
      const Expr isAway = b.lt(b.apply(Op::Abs, {value}), b.apply(Op::Abs, {back}));
      const Expr towardZero = b.sub(b.reinterpret(kUInt32, near), b.cast(kUInt32, isAway));
      return b.reinterpret(kFloat32, b.binary(Op::BitOr, towardZero, b.cast(kUInt32, b.binary(Op::Ne, back, value))));
    }
    const Expr zeros = b.cast(type, b.apply(Op::Clz, {b.apply(Op::Abs, {value})}));
    const Expr spare = b.integer(type.bits - 24, type);
    const Expr unit = bind(b.binary(Op::Shl, b.integer(1, type), b.sub(spare, b.binary(Op::Min, zeros, spare))));
    const Expr lost = bind(b.binary(Op::BitAnd, value, b.sub(unit, 1)));
    return b.cast(kFloat32, b.select(b.isZero(lost), value, b.binary(Op::BitOr, b.sub(value, lost), unit)));
  }

  /// With `isRoundTrip` the value is rounded first, so that it does not matter if the driver drops the cast.
  Expr convert(Expr value, DataType from, DataType to, bool isRoundTrip) {
    const bool isTooWide =
        from == kFloat64 || (from.isInteger() && to == kBFloat16 && !facts.bounds(value).within({-(1 << 24), 1 << 24}));
    if (isTooWide && to.isFloat() && to.bits == 16)
      value = roundedToOdd(value);
    const DataType held = heldAs(to);
    if (held != to && to.isInteger() && from.isFloat()) {
      const Interval range = Interval::of(to);
      return b.binary(Op::Min, b.binary(Op::Max, b.cast(held, value), range.lo), range.hi);
    }
    if (to == kFloat16 && from.isInteger() && facts.bounds(value).within({-2048, 2048}))
      return b.cast(held, b.cast(kInt32, value));
    if (isRoundTrip && !to.isVector() && !from.isBool())
      return decode(encode(value, to), to);
    return normalize(b.cast(held, value), to);
  }

  Expr visit(Expr e) override {
    if (e->op == Op::Const)
      return heldAs(e->type) == e->type ? e : b.constant(tirc::convert(e->scalar(), heldAs(e->type)));
    if (e->op == Op::Var || !e->has(kHasSmallType) || familyOf(e->op) == OpFamily::Choice ||
        familyOf(e->op) == OpFamily::Logical)
      return rewriteParts(e);
    if (familyOf(e->op) == OpFamily::Matrix || (e->op == Op::AddressOf && matrixStorage_.contains(e->buffer->data)))
      return rewriteParts(e);
    if (e->buffer != nullptr)
      return b.cast(heldAs(e->type), rewriteParts(e));
    std::vector<Expr> args = rewrite(e->args);
    const DataType from = e->args[0]->type;
    if (e->op == Op::Cast)
      return convert(args[0], from, e->type, roundTrips_.contains(e));
    if (e->op == Op::Reinterpret)
      return from.bits < 32 && !from.isVector() ? decode(encode(args[0], from), e->type) : b.withArgs(e, args);
    if (heldAs(e->type) == e->type)
      return b.withArgs(e, args);
    switch (e->op) {
    case Op::Clz: return b.sub(b.apply(e->op, {b.binary(Op::BitAnd, args[0], (1 << from.bits) - 1)}), 32 - from.bits);
    case Op::Popcount: return b.apply(e->op, {b.binary(Op::BitAnd, args[0], (1 << from.bits) - 1)});
    case Op::MulHi: return b.binary(Op::Shr, b.apply(Op::Mul, args), from.bits);
    case Op::Shl:
    case Op::Shr: args[1] = b.binary(Op::BitAnd, args[1], from.bits - 1); break;
    case Op::Min:
    case Op::Max:
    case Op::Lane:
    case Op::Vector: return b.withArgs(e, args);
    default: break;
    }
    return normalize(b.apply(e->op, args), e->type);
  }

  Stmt visit(Stmt s) override {
    if (s->declaresBuffer() && s->buffer->scope != Scope::Global && heldAs(s->buffer->type) != s->buffer->type &&
        !matrixStorage_.contains(s->buffer->data)) {
      Buffer wide = *s->buffer;
      wide.type = heldAs(wide.type);
      replace(s->buffer, b.buffer(wide));
      return s->kind == StmtKind::Alloc ? b.alloc(replacementOf(s->buffer)) : b.view(replacementOf(s->buffer));
    }
    const auto isWidened = [&](Expr operand) {
      return operand->op == Op::Tile && operand->buffer->scope != Scope::Global &&
             heldAs(operand->buffer->type) != operand->buffer->type;
    };
    if (isTileOperation(s) && std::ranges::any_of(s->value()->args, isWidened))
      return rewrite(expandTileOperation(b, s));
    if (s->kind == StmtKind::Store) {
      const std::vector<Expr> exprs = rewrite(s->exprs);
      const Buffer* buffer = replacementOf(s->buffer);
      return b.store(buffer, Exprs(exprs).first(exprs.size() - 1), b.cast(buffer->type, exprs.back()));
    }
    if (s->vars.empty() || heldAs(s->var()->type) == s->var()->type)
      return descend(s);
    const Expr wide = b.var(s->var()->name, heldAs(s->var()->type));
    replace(s->var(), wide);
    const Expr first = rewrite(s->exprs[0]);
    return s->kind == StmtKind::Let ? b.let(wide, first)
                                    : b.forLoop(wide, first, rewriteLoopBody(s->body(), wide, first), s->loop);
  }

  bool hasFloat16_;
  bool packsHalvesRightly_;
  std::unordered_set<Expr> roundTrips_;
  VarSet matrixStorage_; ///< A cooperative matrix keeps its elements' own type.
};

} // namespace

void widenSmallTypes(Module& module, PassContext& context) {
  editKernels(module, context.b, [&](Function& kernel) -> LaunchEdit {
    if (kernel.body->has(kHasAllreduce | kHasBlock | kHasLetExpr | kHasCall))
      fail(kernel.location, "'widen-small-types' needs blocks, calls and reductions to be lowered first");
    const auto refuseUnlowered = [&](Expr e) {
      const bool isPairOfHalves = e->type == kFloat16.withLanes(2) && context.target.has(Feature::Float16);
      if ((e->isAtomic() && e->type.bits < 32) ||
          (e->type.isVector() && !isPairOfHalves && familyOf(e->op) == OpFamily::Arithmetic))
        fail(kernel.location, "'widen-small-types' needs vector arithmetic and small atomics to be lowered first");
    };
    forEachExpr(kernel.body, refuseUnlowered, kHasAtomic | kHasVector);
    Widener widener(context, kernel.body);
    for (Parameter& parameter : kernel.parameters)
      parameter.var = widener.widenParameter(parameter.var);
    if (kernel.body->has(kHasSmallType))
      kernel.body = widener.rewrite(kernel.body);
    return castingArguments(context.b, kernel);
  });
}

} // namespace tirc
