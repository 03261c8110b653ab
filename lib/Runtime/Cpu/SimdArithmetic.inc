// Computations on whole chunks of lanes. Part of Simd.cpp.

template <typename T> using Tag = hn::CappedTag<T, 16>;
template <typename T> using Vec = hn::Vec<Tag<T>>;
template <typename T> constexpr uint32_t kLanes = static_cast<uint32_t>(hn::MaxLanes(Tag<T>()));

/// An operand, a chunk at a time. A scalar is spread over one chunk that is read again and again, so that one handler
/// serves any mix of scalars and vectors.
template <typename T> class Stream {
public:
  HWY_INLINE Stream(const Machine& machine, Register r, uint32_t firstLane, T* spread) {
    if (machine.isScalar(r)) {
      const Vec<T> value = hn::Set(Tag<T>(), machine.get<T>(r));
      for (uint32_t i = 0; i < kChunk; i += kLanes<T>)
        hn::StoreU(value, Tag<T>(), spread + i);
      at_ = spread;
    } else {
      at_ = machine.input<T>(r) + firstLane;
      step_ = kChunk;
    }
  }

  HWY_INLINE Vec<T> operator[](uint32_t offset) const { return hn::LoadU(Tag<T>(), at_ + offset); }
  HWY_INLINE void advance() { at_ += step_; }

private:
  const T* at_;
  size_t step_ = 0;
};

/// Applies `F::of` to `kCount` operands of type T. Its result has the same width.
template <typename T, int kCount, typename F>
const DecodedInstruction* onChunks(Machine& machine, const DecodedInstruction* step) {
  const uint32_t first = machine.active->firstOfChunks();
  HWY_ALIGN_MAX T spread[3][kChunk]; // NOLINT(modernize-avoid-c-arrays)
  Stream<T> a(machine, step->operands[0], first, spread[0]);
  Stream<T> b = kCount > 1 ? Stream<T>(machine, step->operands[1], first, spread[1]) : a;
  Stream<T> c = kCount > 2 ? Stream<T>(machine, step->operands[2], first, spread[2]) : a;
  T* result = machine.output<T>(step->result);
  for (T *at = result + first, *end = result + machine.active->end; at < end; at += kChunk) {
    HWY_UNROLL(4)
    for (uint32_t i = 0; i < kChunk; i += kLanes<T>)
      hn::StoreU(hn::BitCast(Tag<T>(), F::of(a[i], b[i], c[i])), Tag<T>(), at + i);
    a.advance();
    b.advance();
    c.advance();
  }
  return step + 1;
}

/// What LaneMath is written in.
struct MathOperations {
  using Value = Vec<float>;

  static HWY_INLINE Value real(float number) { return hn::Set(Tag<float>(), number); }
  static HWY_INLINE Value add(Value x, Value y) { return hn::Add(x, y); }
  static HWY_INLINE Value subtract(Value x, Value y) { return hn::Sub(x, y); }
  static HWY_INLINE Value multiply(Value x, Value y) { return hn::Mul(x, y); }
  static HWY_INLINE Value divide(Value x, Value y) { return hn::Div(x, y); }
  static HWY_INLINE Value multiplyAdd(Value x, Value y, Value z) { return hn::MulAdd(x, y, z); }
  static HWY_INLINE Value subtractProduct(Value x, Value y, Value z) { return hn::NegMulAdd(x, y, z); }
  static HWY_INLINE Value min(Value x, Value y) { return selectLess(x, y, x, y); }
  static HWY_INLINE Value max(Value x, Value y) { return selectLess(y, x, x, y); }
  static HWY_INLINE Value subtractWords(Value x, Value y) { return ofBits(hn::Sub(bitsOf(x), bitsOf(y))); }
  static HWY_INLINE Value shiftLeft(Value x, int bits) { return ofBits(hn::ShiftLeftSame(bitsOf(x), bits)); }
  static HWY_INLINE Value shiftRight(Value x, int bits) { return ofBits(hn::ShiftRightSame(bitsOf(x), bits)); }
  static HWY_INLINE Value floatOfInteger(Value x) { return hn::ConvertTo(Tag<float>(), bitsOf(x)); }

  static HWY_INLINE Value selectLess(Value x, Value y, Value chosen, Value other) {
    return hn::IfThenElse(hn::Lt(x, y), chosen, other);
  }
  static HWY_INLINE Value selectUnequal(Value x, Value y, Value chosen, Value other) {
    return hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::Gt(x, y)), chosen, other);
  }
  HWY_INLINE Value scale(Value x, Value whole) { return LaneMath<MathOperations>(*this).scaleInSteps(x, whole); }

  static HWY_INLINE Vec<int32_t> bitsOf(Value x) { return hn::BitCast(Tag<int32_t>(), x); }
  static HWY_INLINE Value ofBits(Vec<int32_t> x) { return hn::BitCast(Tag<float>(), x); }
};

template <Op kOp> HWY_INLINE Vec<float> mathFunction(Vec<float> x) {
  MathOperations operations;
  LaneMath<MathOperations> math(operations);
  switch (kOp) {
  case Op::Log: return math.log(x);
  case Op::Tanh: return math.tanh(x);
  case Op::Erf: return math.erf(x);
  case Op::Sigmoid: return math.sigmoid(x);
  default: return math.exp2(x);
  }
}

struct Quotient {
  static HWY_INLINE Vec<float> of(Vec<float> x, Vec<float> divisor, Vec<float> reciprocal) {
    MathOperations operations;
    return HWY_NATIVE_FMA != 0 ? LaneMath<MathOperations>(operations).quotient(x, divisor, reciprocal)
                               : hn::Div(x, divisor);
  }
};

template <Op kOp> struct Operation {
  template <typename V> static HWY_INLINE V of(V a, [[maybe_unused]] V b, [[maybe_unused]] V c) {
    [[maybe_unused]] const hn::DFromV<V> d;
    // clang-format off
    if constexpr (kOp == Op::Reinterpret) return a;
    else if constexpr (kOp == Op::Select) return hn::IfThenElse(hn::MaskFromVec(a), b, c);
    else if constexpr (kOp == Op::Add) return hn::Add(a, b);
    else if constexpr (kOp == Op::Sub) return hn::Sub(a, b);
    else if constexpr (kOp == Op::Mul) return hn::Mul(a, b);
    else if constexpr (kOp == Op::Div) return hn::Div(a, b);
    else if constexpr (kOp == Op::Min) return hn::IfThenElse(hn::Lt(a, b), a, b);
    else if constexpr (kOp == Op::Max) return hn::IfThenElse(hn::Gt(a, b), a, b);
    else if constexpr (kOp == Op::Abs) return hn::Abs(a);
    else if constexpr (kOp == Op::BitAnd) return hn::And(a, b);
    else if constexpr (kOp == Op::BitOr) return hn::Or(a, b);
    else if constexpr (kOp == Op::BitXor) return hn::Xor(a, b);
    else if constexpr (kOp == Op::BitNot) return hn::Not(a);
    else if constexpr (kOp == Op::Shl) return hn::Shl(a, hn::And(b, hn::Set(d, 31)));
    else if constexpr (kOp == Op::Shr) return hn::Shr(a, hn::And(b, hn::Set(d, 31)));
    else if constexpr (kOp == Op::Eq) return hn::VecFromMask(d, hn::Eq(a, b));
    else if constexpr (kOp == Op::Ne) return hn::VecFromMask(d, hn::Or(hn::Lt(a, b), hn::Gt(a, b)));
    else if constexpr (kOp == Op::Lt) return hn::VecFromMask(d, hn::Lt(a, b));
    else if constexpr (kOp == Op::Le && hwy::IsFloat<hn::TFromV<V>>()) return hn::VecFromMask(d, hn::Le(a, b));
    else if constexpr (kOp == Op::Le) return hn::Not(hn::VecFromMask(d, hn::Gt(a, b)));
    else if constexpr (kOp == Op::Floor) return hn::Floor(a);
    else if constexpr (kOp == Op::Ceil) return hn::Ceil(a);
    else if constexpr (kOp == Op::Trunc) return hn::Trunc(a);
    else if constexpr (kOp == Op::Round) return hn::Round(a);
    else if constexpr (kOp == Op::Fma) return hn::MulAdd(a, b, c);
    else if constexpr (kOp == Op::NativeSqrt) return hn::Sqrt(a);
    else if constexpr (kOp == Op::NativeRsqrt) return hn::Div(hn::Set(d, 1), hn::Sqrt(a));
    else return mathFunction<kOp>(a);
    // clang-format on
  }
};

template <typename T, Op... kOps> Handler amongOperations(Op op) {
  Handler found = nullptr;
  ((found = op == kOps ? onChunks<T, infoOf(kOps).operands, Operation<kOps>> : found), ...);
  return found;
}

#define TIRC_CONVERSION(Name, From, result)                                                                            \
  struct Name {                                                                                                        \
    static HWY_INLINE auto of(Vec<From> a, Vec<From>, Vec<From>) { return result; }                                    \
  }

HWY_INLINE Vec<float> floatOfUnsigned(Vec<uint32_t> a) {
  const Tag<float> d;
  const Vec<float> high = hn::ConvertTo(d, hn::BitCast(Tag<int32_t>(), hn::ShiftRight<16>(a)));
  const Vec<float> low = hn::ConvertTo(d, hn::BitCast(Tag<int32_t>(), hn::And(a, hn::Set(Tag<uint32_t>(), 0xFFFF))));
  return hn::MulAdd(high, hn::Set(d, 65536), low);
}

/// It saturates, with NaN as 0. From 2^31 up, the top bit is taken off first.
HWY_INLINE Vec<int32_t> unsignedOfFloat(Vec<float> a) {
  const Tag<float> d;
  const Tag<int32_t> words;
  const auto isHigh = hn::Ge(a, hn::Set(d, 0x1p31F));
  const Vec<float> rest =
      hn::Sub(hn::IfThenElseZero(hn::Gt(a, hn::Zero(d)), a), hn::IfThenElseZero(isHigh, hn::Set(d, 0x1p31F)));
  return hn::Or(hn::ConvertTo(words, rest), hn::ShiftLeft<31>(hn::BitCast(words, hn::VecFromMask(d, isHigh))));
}

TIRC_CONVERSION(UnsignedOfFloat, float, unsignedOfFloat(a));
TIRC_CONVERSION(FloatOfInt, int32_t, hn::ConvertTo(Tag<float>(), a));
TIRC_CONVERSION(FloatOfUnsigned, uint32_t, floatOfUnsigned(a));
TIRC_CONVERSION(IntOfFloat, float, hn::ConvertTo(Tag<int32_t>(), hn::IfThenElseZero(hn::Eq(a, a), a)));
TIRC_CONVERSION(IntOfBool, uint32_t, hn::ShiftRight<31>(a));
TIRC_CONVERSION(FloatOfBool, float, hn::And(a, hn::Set(Tag<float>(), 1)));

// Where Highway emulates float16, it does not round to even or keep infinities.
#undef TIRC_HAS_FLOAT16
#define TIRC_HAS_FLOAT16                                                                                               \
  (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || ((HWY_TARGET & TIRC_NEON_TARGETS) != 0 && HWY_ARCH_ARM_A64))
#if TIRC_HAS_FLOAT16
using Halves = hn::Rebind<hwy::float16_t, Tag<float>>;
using HalfBits = hn::Rebind<uint16_t, Tag<float>>;
TIRC_CONVERSION(PackHalf, float, hn::PromoteTo(Tag<uint32_t>(), hn::BitCast(HalfBits(), hn::DemoteTo(Halves(), a))));
TIRC_CONVERSION(UnpackHalf, uint32_t,
                hn::PromoteTo(Tag<float>(), hn::BitCast(Halves(), hn::TruncateTo(HalfBits(), a))));
TIRC_CONVERSION(RoundToHalf, float, hn::PromoteTo(Tag<float>(), hn::DemoteTo(Halves(), a)));
#endif
#undef TIRC_CONVERSION

Handler conversionFor(const Instruction& instruction) {
  const DataType from = instruction.type;
  const DataType to = instruction.resultType;
#if TIRC_HAS_FLOAT16
  if (instruction.op != Op::Cast)
    return instruction.op == Op::PackHalf ? onChunks<float, 1, PackHalf> : onChunks<uint32_t, 1, UnpackHalf>;
  if (to == kFloat16)
    return onChunks<float, 1, RoundToHalf>;
#endif
  if (instruction.op != Op::Cast)
    return nullptr;
  if (from.isBool())
    return to.isInteger()   ? onChunks<uint32_t, 1, IntOfBool>
           : to == kFloat32 ? onChunks<float, 1, FloatOfBool>
                            : nullptr;
  if (to == kFloat32 && from.isInteger())
    return from.isSigned() ? onChunks<int32_t, 1, FloatOfInt> : onChunks<uint32_t, 1, FloatOfUnsigned>;
  if (from == kFloat32 && to == kUInt32)
    return onChunks<float, 1, UnsignedOfFloat>;
  return from == kFloat32 && to == kInt32 ? onChunks<float, 1, IntOfFloat> : nullptr;
}

/// Of uint32 by a scalar, through a product in float64, which is exact enough. The compiler vectorizes it.
template <Op kOp> const DecodedInstruction* divideByScalar(Machine& machine, const DecodedInstruction* step) {
  const auto divisor = machine.get<uint32_t>(step->operands[1]);
  const auto* from = machine.input<uint32_t>(step->operands[0]);
  auto* to = machine.output<uint32_t>(step->result);
  const double inverse = 1.0 / std::max(divisor, 2U);
  for (uint32_t at = machine.active->firstOfChunks(); at < machine.active->end; at += kChunk) {
    std::array<uint32_t, kChunk> results; // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (uint32_t i = 0; i < kChunk; ++i) {
      const double centred = static_cast<int32_t>(from[size_t{at} + i] ^ 0x80000000U);
      const auto part = static_cast<uint32_t>(static_cast<int32_t>((centred + (0x1p31 + 0.5)) * inverse));
      const uint32_t quotient = divisor > 1 ? part : from[size_t{at} + i];
      results[i] = kOp == Op::Div ? quotient : from[size_t{at} + i] - quotient * divisor;
    }
    std::memcpy(to + at, results.data(), sizeof results);
  }
  return step + 1;
}

Handler computationFor(const Instruction& instruction, const Code& code) {
  using enum Op;
  const Op op = instruction.op;
  const DataType type = instruction.type;
  if (widthOf(type) != widthOf(instruction.resultType))
    return nullptr;
  if (type == kFloat64)
    return amongOperations<double, Reinterpret, Add, Sub, Mul, Div, Min, Max, Abs, Fma, NativeSqrt>(op);
  if (type.bits == 64)
    return amongOperations<uint64_t, Reinterpret, Add, Sub, BitAnd, BitOr, BitXor>(op);
  if (op != Reinterpret && familyOf(op) == OpFamily::Conversion)
    return conversionFor(instruction);
  if (type == kFloat32 && op != Reinterpret && op != Select)
    return amongOperations<float, Add, Sub, Mul, Div, Min, Max, Abs, Eq, Ne, Lt, Le, Floor, Ceil, Trunc, Round, Fma,
                           NativeSqrt, NativeRsqrt, NativeExp2, Log, Tanh, Erf, Sigmoid>(op);
  if (const Handler either =
          amongOperations<uint32_t, Reinterpret, Select, Add, Sub, Mul, BitAnd, BitOr, BitXor, BitNot, Shl, Eq>(op))
    return either;
  if (type.isSigned())
    return amongOperations<int32_t, Min, Max, Abs, Shr, Ne, Lt, Le>(op);
  if ((op == Div || op == Mod) && instruction.operands[0] >= code.scalars && instruction.operands[1] < code.scalars)
    return op == Div ? divideByScalar<Div> : divideByScalar<Mod>;
  return amongOperations<uint32_t, Min, Max, Shr, Ne, Lt, Le>(op);
}
