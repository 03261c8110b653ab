// Schoolbook arithmetic with two digits of 32 bits. It uses only operations that SPIR-V defines for every operand.

#include "Transforms/Legalize/WordPairs.h"

#include "Transforms/Legalize/Exits.h"

namespace tirc {
namespace {

constexpr int kWordBits = 32;
constexpr double kWordRange = 0x1p32;

} // namespace

Expr WordPairArithmetic::named(Expr value) {
  if (value->isLeaf())
    return value;
  const Expr var = b.var("w", value->type);
  emit_(b.let(var, value));
  return var;
}

WordPair WordPairArithmetic::pair(Expr low, Expr high) { return {named(low), named(high)}; }

WordPair WordPairArithmetic::select(Expr condition, WordPair x, WordPair y) {
  condition = named(condition);
  return pair(b.select(condition, x.low, y.low), b.select(condition, x.high, y.high));
}

WordPair WordPairArithmetic::add(WordPair x, WordPair y) {
  const Expr low = named(b.add(x.low, y.low));
  const Expr carry = b.cast(kUInt32, b.lt(low, x.low));
  return pair(low, b.add(b.add(x.high, y.high), carry));
}

WordPair WordPairArithmetic::subtract(WordPair x, WordPair y) {
  const Expr borrow = b.cast(kUInt32, b.lt(x.low, y.low));
  return pair(b.sub(x.low, y.low), b.sub(b.sub(x.high, y.high), borrow));
}

WordPair WordPairArithmetic::multiply(WordPair x, WordPair y) {
  const Expr carried = b.apply(Op::MulHi, {x.low, y.low});
  return pair(b.mul(x.low, y.low), b.add(carried, b.add(b.mul(x.low, y.high), b.mul(x.high, y.low))));
}

Expr WordPairArithmetic::isNegative(WordPair x) { return b.lt(b.reinterpret(kInt32, x.high), int64_t{0}); }

WordPair WordPairArithmetic::negatedIf(Expr condition, WordPair x) {
  return select(condition, subtract({word(0), word(0)}, x), x);
}

WordPair WordPairArithmetic::magnitude(WordPair x) { return negatedIf(isNegative(x), x); }

/// Long division, one bit a step, unless both fit in a word. The dividend's bits leave at the top of the quotient as
/// the quotient's own come in at the bottom.
std::pair<WordPair, WordPair> WordPairArithmetic::divideUnsigned(WordPair x, WordPair y) {
  std::array<const Buffer*, 4> state{};
  const std::array initial{x.low, x.high, word(0), word(0)};
  for (size_t i = 0; i < state.size(); ++i) {
    state[i] = b.newVariable("division", kUInt32);
    emit_(declareVariable(b, state[i], initial[i]));
  }
  const auto load = [&](WordPairArithmetic& in, size_t first) {
    return in.pair(b.load(state[first], {}), b.load(state[first + 1], {}));
  };

  std::vector<Stmt> body;
  WordPairArithmetic step(b, [&](Stmt s) { body.push_back(s); });
  const WordPair quotient = load(step, 0);
  const WordPair rest = load(step, 2);
  const WordPair doubled = step.shiftLeft(rest, word(1));
  const WordPair brought =
      step.pair(b.binary(Op::BitOr, doubled.low, b.binary(Op::Shr, quotient.high, kWordBits - 1)), doubled.high);
  const Expr goes = step.named(b.either(step.isNegative(rest), b.negation(step.isLess(brought, y, false))));
  const WordPair shifted = step.shiftLeft(quotient, word(1));
  const WordPair left = step.select(goes, step.subtract(brought, y), brought);
  const std::array next{b.binary(Op::BitOr, shifted.low, b.cast(kUInt32, goes)), shifted.high, left.low, left.high};
  for (size_t i = 0; i < state.size(); ++i)
    body.push_back(b.store(state[i], {}, next[i]));

  const Stmt inOneWord = b.seq({b.store(state[0], {}, b.apply(Op::Div, {x.low, y.low})),
                                b.store(state[2], {}, b.apply(Op::Mod, {x.low, y.low}))});
  emit_(b.ifThen(b.isZero(b.binary(Op::BitOr, x.high, y.high)), inOneWord,
                 b.forLoop(b.var("bit", kInt32), b.integer(int64_t{2} * kWordBits), b.seq(body))));
  return {load(*this, 0), load(*this, 2)};
}

WordPair WordPairArithmetic::quotient(WordPair x, WordPair y, bool isSigned) {
  if (!isSigned)
    return divideUnsigned(x, y).first;
  const WordPair dividend = magnitude(x);
  const WordPair divisor = magnitude(y);
  return negatedIf(b.binary(Op::Ne, isNegative(x), isNegative(y)), divideUnsigned(dividend, divisor).first);
}

WordPair WordPairArithmetic::unsignedRemainder(WordPair x, WordPair y) { return divideUnsigned(x, y).second; }

WordPair WordPairArithmetic::shiftLeft(WordPair x, Expr count) {
  const Expr within = named(b.binary(Op::BitAnd, count, kWordBits - 1));
  // In two steps, since a shift by a whole word is undefined.
  const Expr crossing = b.binary(Op::Shr, b.binary(Op::Shr, x.low, 1), b.sub(word(kWordBits - 1), within));
  const WordPair near =
      pair(b.binary(Op::Shl, x.low, within), b.binary(Op::BitOr, b.binary(Op::Shl, x.high, within), crossing));
  return select(b.lt(count, kWordBits), near, {word(0), near.low});
}

WordPair WordPairArithmetic::shiftRight(WordPair x, Expr count, bool isSigned) {
  const DataType type = isSigned ? kInt32 : kUInt32;
  const auto shiftedHigh = [&](Expr by) {
    return b.reinterpret(kUInt32, b.binary(Op::Shr, b.reinterpret(type, x.high), b.reinterpret(type, by)));
  };
  const Expr within = named(b.binary(Op::BitAnd, count, kWordBits - 1));
  const Expr crossing = b.binary(Op::Shl, b.binary(Op::Shl, x.high, 1), b.sub(word(kWordBits - 1), within));
  const WordPair near = pair(b.binary(Op::BitOr, b.binary(Op::Shr, x.low, within), crossing), shiftedHigh(within));
  const WordPair far = pair(near.high, isSigned ? shiftedHigh(word(kWordBits - 1)) : word(0));
  return select(b.lt(count, kWordBits), near, far);
}

Expr WordPairArithmetic::isEqual(WordPair x, WordPair y) { return b.both(b.eq(x.low, y.low), b.eq(x.high, y.high)); }

Expr WordPairArithmetic::isLess(WordPair x, WordPair y, bool isSigned) {
  const DataType type = isSigned ? kInt32 : kUInt32;
  return b.either(b.lt(b.reinterpret(type, x.high), b.reinterpret(type, y.high)),
                  b.both(b.eq(x.high, y.high), b.lt(x.low, y.low)));
}

WordPair WordPairArithmetic::fromScalar(Expr value) {
  value = named(value->type == kFloat16 ? b.cast(kFloat32, value) : value);
  const DataType type = value->type;
  if (!type.isFloat())
    return pair(b.cast(kUInt32, value),
                type.isSigned() ? b.cast(kUInt32, b.binary(Op::Shr, value, kWordBits - 1)) : word(0));
  // Each step is exact: the high word has no more significant bits than the float has.
  const Expr size = named(b.apply(Op::Abs, {value}));
  const Expr high = named(b.cast(kUInt32, b.mul(size, b.real(1 / kWordRange, type))));
  const Expr low = b.cast(kUInt32, b.sub(size, b.mul(b.cast(type, high), b.real(kWordRange, type))));
  return negatedIf(b.lt(value, b.real(0, type)), pair(low, high));
}

/// Converts the top 31 bits, the last of them set if any below it is, which rounds as the whole would.
Expr WordPairArithmetic::unsignedToFloat32(WordPair x) {
  constexpr int kKeptBits = kWordBits - 1;
  constexpr int kExponentBias = 127;
  constexpr int kFractionBits = 23;
  const Expr bits = b.select(b.isZero(x.high), b.sub(word(kWordBits), b.apply(Op::Clz, {x.low})),
                             b.sub(word(int64_t{2} * kWordBits), b.apply(Op::Clz, {x.high})));
  const Expr dropped = named(b.sub(b.binary(Op::Max, bits, kKeptBits), kKeptBits));
  const WordPair top = shiftRight(x, dropped, false);
  const Expr isInexact = b.negation(isEqual(shiftLeft(top, dropped), x));
  const Expr kept = b.reinterpret(kInt32, b.binary(Op::BitOr, top.low, b.cast(kUInt32, isInexact)));
  const Expr scale = b.reinterpret(kFloat32, b.binary(Op::Shl, b.add(dropped, kExponentBias), kFractionBits));
  return b.mul(b.cast(kFloat32, kept), scale);
}

Expr WordPairArithmetic::toScalar(WordPair x, bool isSigned, DataType type) {
  if (type.isBool())
    return b.negation(b.isZero(b.binary(Op::BitOr, x.low, x.high)));
  if (!type.isFloat())
    return b.cast(type, x.low);
  if (type == kFloat64) {
    const Expr high = b.cast(type, b.reinterpret(isSigned ? kInt32 : kUInt32, x.high));
    return b.add(b.mul(high, b.real(kWordRange, type)), b.cast(type, x.low));
  }
  // What float32 must round is far past float16's range, so that is not rounded twice.
  const Expr size = named(unsignedToFloat32(isSigned ? magnitude(x) : x));
  return b.cast(type, isSigned ? b.select(isNegative(x), b.mul(size, b.real(-1, kFloat32)), size) : size);
}

} // namespace tirc
