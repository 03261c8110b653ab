#include "Support/Operation.h"

#include "Support/Diagnostic.h"
#include "Support/Integers.h"
#include "Support/Rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tirc {
namespace {

bool isLess(Scalar a, Scalar b) {
  if (a.type.isFloat())
    return a.asFloat() < b.asFloat();
  return a.type.isSigned() ? a.asInt() < b.asInt() : a.bits < b.bits;
}

bool isEqual(Scalar a, Scalar b) { return a.type.isFloat() ? a.asFloat() == b.asFloat() : a.bits == b.bits; }

uint64_t divide(Op op, Scalar a, Scalar b) {
  if (!a.type.isSigned())
    return op == Op::Div || op == Op::FloorDiv ? a.bits / b.bits : a.bits % b.bits;
  switch (op) {
  case Op::Div: return static_cast<uint64_t>(truncDiv(a.asInt(), b.asInt()));
  case Op::Mod: return static_cast<uint64_t>(truncMod(a.asInt(), b.asInt()));
  case Op::FloorDiv: return static_cast<uint64_t>(floorDiv(a.asInt(), b.asInt()));
  default: return static_cast<uint64_t>(floorMod(a.asInt(), b.asInt()));
  }
}

/// Of operands that are extended to 64 bits by their signedness.
uint64_t highHalfOfProduct(Scalar a, Scalar b) {
  if (a.type.bits < 64)
    return a.bits * b.bits >> a.type.bits;
  const auto low = [](uint64_t x) { return x & UINT32_MAX; };
  const auto high = [](uint64_t x) { return x >> 32U; };
  const uint64_t first = high(a.bits) * low(b.bits) + high(low(a.bits) * low(b.bits));
  const uint64_t second = low(a.bits) * high(b.bits) + low(first);
  const uint64_t product = high(a.bits) * high(b.bits) + high(first) + high(second);
  // Read as unsigned, a negative operand is 2^64 too large.
  return a.type.isSigned() ? product - (a.asInt() < 0 ? b.bits : 0) - (b.asInt() < 0 ? a.bits : 0) : product;
}

uint64_t computeInteger(Op op, Scalar a, Scalar b) {
  const unsigned width = a.type.bits;
  const uint64_t pattern = a.bits & ~uint64_t{0} >> (64 - width);
  const uint64_t count = b.bits & (width - 1);
  switch (op) {
  case Op::Add: return a.bits + b.bits;
  case Op::Sub: return a.bits - b.bits;
  case Op::Mul: return a.bits * b.bits;
  case Op::MulHi: return highHalfOfProduct(a, b);
  case Op::Abs: return a.type.isSigned() ? magnitude(a.asInt()) : a.bits;
  case Op::BitAnd: return a.bits & b.bits;
  case Op::BitOr: return a.bits | b.bits;
  case Op::BitXor: return a.bits ^ b.bits;
  case Op::BitNot: return ~a.bits;
  case Op::Shl: return a.bits << count;
  case Op::Shr: return a.type.isSigned() ? static_cast<uint64_t>(a.asInt() >> count) : a.bits >> count;
  case Op::Popcount: return static_cast<uint64_t>(std::popcount(pattern));
  case Op::Clz: return width - static_cast<uint64_t>(std::bit_width(pattern));
  case Op::ByteDot:
  case Op::MixedByteDot: {
    const DataType left = op == Op::ByteDot ? DataType{a.type.kind, 8} : kUInt8;
    const DataType right = op == Op::ByteDot ? left : kInt8;
    uint64_t sum = 0;
    for (unsigned at = 0; at < 32; at += 8)
      sum += Scalar::ofBits(left, a.bits >> at).bits * Scalar::ofBits(right, b.bits >> at).bits;
    return sum;
  }
  default: fail("'{}' does not take integers", infoOf(op).name);
  }
}

double computeFloat(Op op, double x, double y) {
  constexpr double kHugeExponent = 4096;
  switch (op) {
  case Op::Add:
  case Op::PreciseAdd: return x + y;
  case Op::Sub:
  case Op::PreciseSub: return x - y;
  case Op::Mul:
  case Op::PreciseMul: return x * y;
  case Op::Div: return x / y;
  case Op::Abs: return std::abs(x);
  case Op::Floor: return std::floor(x);
  case Op::Ceil: return std::ceil(x);
  case Op::Trunc: return std::trunc(x);
  case Op::Round: return std::nearbyint(x);
  case Op::Sqrt:
  case Op::NativeSqrt: return std::sqrt(x);
  case Op::Rsqrt:
  case Op::NativeRsqrt: return 1 / std::sqrt(x);
  case Op::Exp: return std::exp(x);
  case Op::Exp2:
  case Op::NativeExp2: return std::exp2(x);
  case Op::Exp10: return std::pow(10.0, x);
  case Op::Expm1: return std::expm1(x);
  case Op::Log: return std::log(x);
  case Op::Log2:
  case Op::NativeLog2: return std::log2(x);
  case Op::Log10: return std::log10(x);
  case Op::Log1p: return std::log1p(x);
  case Op::Pow: return std::pow(x, y);
  case Op::Sin:
  case Op::NativeSin: return std::sin(x);
  case Op::Cos:
  case Op::NativeCos: return std::cos(x);
  case Op::Tan: return std::tan(x);
  case Op::Asin: return std::asin(x);
  case Op::Acos: return std::acos(x);
  case Op::Atan: return std::atan(x);
  case Op::Atan2: return std::atan2(x, y);
  case Op::Sinh: return std::sinh(x);
  case Op::Cosh: return std::cosh(x);
  case Op::Tanh: return std::tanh(x);
  case Op::Asinh: return std::asinh(x);
  case Op::Acosh: return std::acosh(x);
  case Op::Atanh: return std::atanh(x);
  case Op::Erf: return std::erf(x);
  case Op::Sigmoid: return 1 / (1 + std::exp(-x));
  case Op::Fmod: return std::fmod(x, y);
  case Op::Hypot: return std::hypot(x, y);
  case Op::Copysign: return std::copysign(x, y);
  case Op::Ldexp:
    return std::isnan(y) ? y : std::ldexp(x, static_cast<int>(std::clamp(y, -kHugeExponent, kHugeExponent)));
  default: fail("'{}' does not take floats", infoOf(op).name);
  }
}

Scalar nextAfter(Scalar from, Scalar toward) {
  const double x = from.asFloat();
  const double y = toward.asFloat();
  if (std::isnan(x) || std::isnan(y) || x == y)
    return std::isnan(x) ? from : toward;
  if (x == 0)
    return {from.type, Scalar::ofFloat(from.type, std::copysign(0.0, y)).bits | 1U};
  return {from.type, (x < y) == (x > 0) ? from.bits + 1 : from.bits - 1};
}

} // namespace

std::optional<Op> operationNamed(std::string_view name) {
  const auto found = std::ranges::find(kOperations, name, &OpInfo::name);
  return found == kOperations.end() ? std::nullopt : std::optional(found->op);
}

Scalar convert(Scalar value, DataType type) {
  if (value.type == type)
    return value;
  if (value.type == kUInt64 && type == kFloat32)
    return Scalar::ofFloat(type, static_cast<float>(value.bits));
  if (value.type == kUInt64 && type == kBFloat16)
    return Scalar::ofFloat(type, withStickyBit(value.bits));
  if (value.type.isFloat() || (value.type == kUInt64 && type.isFloat()))
    return Scalar::ofFloat(type, value.asFloat());
  return Scalar::ofInt(type, value.asInt());
}

Scalar highestOf(DataType type) {
  const Scalar infinity = Scalar::ofFloat(type, HUGE_VAL);
  return type.isFloat() ? Scalar{type, infinity.bits - 1} : infinity;
}

Scalar lowestOf(DataType type) {
  if (type.isBool())
    return {type, 0};
  return Scalar::ofFloat(type, type.isFloat() ? -highestOf(type).asFloat() : -HUGE_VAL);
}

std::optional<Scalar> compute(Op op, DataType result, std::span<const Scalar> operands) {
  const Scalar a = operands[0];
  const Scalar b = operands.size() > 1 ? operands[1] : a;
  const auto truth = [](bool value) { return Scalar{kBool, value ? 1U : 0U}; };
  switch (op) {
  case Op::Cast: return convert(a, result);
  case Op::Reinterpret: return Scalar::ofBits(result, a.bits);
  case Op::PackHalf: return Scalar{result, convert(a, kFloat16).bits};
  case Op::UnpackHalf: return convert(Scalar::ofBits(kFloat16, a.bits), result);
  case Op::Select:
  case Op::IfThenElse: return a.bits != 0 ? b : operands[2];
  case Op::Min: return isLess(a, b) ? a : b;
  case Op::Max: return isLess(b, a) ? a : b;
  case Op::Eq: return truth(isEqual(a, b));
  case Op::Ne: return truth(isLess(a, b) || isLess(b, a));
  case Op::Lt: return truth(isLess(a, b));
  case Op::Le: return truth(isLess(a, b) || isEqual(a, b));
  case Op::And: return truth(a.bits != 0 && b.bits != 0);
  case Op::Or: return truth(a.bits != 0 || b.bits != 0);
  case Op::Not: return truth(a.bits == 0);
  case Op::IsNan: return truth(std::isnan(a.asFloat()));
  case Op::IsInf: return truth(std::isinf(a.asFloat()));
  case Op::IsFinite: return truth(std::isfinite(a.asFloat()));
  case Op::Nextafter: return nextAfter(a, b);
  case Op::Fma: return Scalar::ofFloat(result, std::fma(a.asFloat(), b.asFloat(), operands[2].asFloat()));
  default: break;
  }
  if (a.type.isFloat())
    return Scalar::ofFloat(result, computeFloat(op, a.asFloat(), b.asFloat()));
  if (!a.type.isInteger())
    fail("'{}' does not take {}", infoOf(op).name, a.type.name());
  if (isDivision(op))
    return b.bits == 0 ? std::nullopt : std::optional(Scalar::ofBits(result, divide(op, a, b)));
  return Scalar::ofBits(result, computeInteger(op, a, b));
}

} // namespace tirc
