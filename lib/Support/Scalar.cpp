#include "tirc/Scalar.h"
#include "Support/Integers.h"
#include "Support/Rounding.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tirc {
namespace {

/// One of the two 16-bit float encodings.
struct ShortFloat {
  explicit ShortFloat(DataType type)
      : fractionBits(type == kFloat16 ? 10 : 7), minExponent(type == kFloat16 ? -14 : -126),
        infinity(0x7FFFU >> fractionBits << fractionBits) {}

  [[nodiscard]] uint64_t encode(double value) const {
    const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value))
      return sign | infinity | 1U << (fractionBits - 1);
    if (std::isinf(value) || value == 0)
      return sign | (value == 0 ? 0 : infinity);
    const int exponent = std::max(std::ilogb(value), minExponent);
    // The leading 1, and any carry from rounding, add into the exponent field.
    const auto significand =
        static_cast<uint64_t>(std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent)));
    return sign | std::min(infinity, (static_cast<uint64_t>(exponent - minExponent) << fractionBits) + significand);
  }

  [[nodiscard]] double decode(uint64_t bits) const {
    const uint64_t rest = bits & 0x7FFFU;
    double value = rest == infinity ? std::numeric_limits<double>::infinity() : std::nan("");
    if (rest < infinity) {
      const uint64_t scale = std::max<uint64_t>(rest >> fractionBits, 1) - 1;
      value = std::ldexp(static_cast<double>(rest - (scale << fractionBits)),
                         static_cast<int>(scale) + minExponent - fractionBits);
    }
    return (bits & 0x8000U) != 0 ? -value : value;
  }

  int fractionBits;
  int minExponent;
  uint64_t infinity;
};

Scalar saturate(DataType type, double value) {
  const int valueBits = type.isSigned() ? type.bits - 1 : type.bits;
  const double limit = std::ldexp(1.0, valueBits);
  const uint64_t largest = ~uint64_t{0} >> (64 - valueBits);
  if (std::isnan(value) || (!type.isSigned() && value <= 0))
    return {type, 0};
  if (std::abs(value) >= limit)
    return {type, value > 0 ? largest : ~largest};
  return {type, type.isSigned() ? static_cast<uint64_t>(static_cast<int64_t>(value)) : static_cast<uint64_t>(value)};
}

} // namespace

Scalar Scalar::ofBits(DataType type, uint64_t bits) {
  const unsigned unused = (64U - type.bits) % 64U;
  bits <<= unused;
  if (type.isBool())
    return {type, bits != 0 ? 1U : 0U};
  return {type, type.isSigned() ? static_cast<uint64_t>(static_cast<int64_t>(bits) >> unused) : bits >> unused};
}

Scalar Scalar::ofInt(DataType type, int64_t value) {
  if (type == kFloat32) // Going through double would round twice.
    return {type, std::bit_cast<uint32_t>(static_cast<float>(value))};
  if (type == kBFloat16)
    return ofFloat(type, std::copysign(withStickyBit(magnitude(value)), static_cast<double>(value)));
  if (type.isFloat() || type.isBool())
    return ofFloat(type, static_cast<double>(value));
  return ofBits(type, static_cast<uint64_t>(value));
}

Scalar Scalar::ofFloat(DataType type, double value) {
  if (type == kFloat32)
    return {type, std::bit_cast<uint32_t>(static_cast<float>(value))};
  if (type == kFloat64)
    return {type, std::bit_cast<uint64_t>(value)};
  if (type.isFloat())
    return {type, ShortFloat(type).encode(value)};
  return type.isBool() ? Scalar{type, value != 0 ? 1U : 0U} : saturate(type, value);
}

double Scalar::asFloat() const {
  if (type == kFloat32)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type == kFloat64)
    return std::bit_cast<double>(bits);
  if (type.isFloat())
    return ShortFloat(type).decode(bits);
  return type.isSigned() ? static_cast<double>(asInt()) : static_cast<double>(bits);
}

std::string Scalar::text() const {
  if (type.isBool())
    return bits != 0 ? "True" : "False";
  if (!type.isFloat())
    return type.isSigned() ? fmt::to_string(asInt()) : fmt::to_string(bits);
  const double value = asFloat();
  if (std::isnan(value))
    return "nan";
  std::string digits = type == kFloat64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
  if (digits.find_first_of(".ei") == std::string::npos)
    digits += ".0";
  return digits;
}

} // namespace tirc
