// The values that a case is called with.

#include "Conform/Case.h"
#include "Conform/Text.h"
#include "Support/Diagnostic.h"
#include "Support/Integers.h"
#include "Support/Operation.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace tirc::conform {
namespace {

constexpr size_t kEdges = 16;

/// None is subnormal, since a device may flush those.
Scalar edge(DataType type, size_t which) {
  if (type.isFloat()) {
    const double big = highestOf(type).asFloat() / 8;
    const std::array<double, kEdges> values{0,    -0.0, 1,   -1,       0.5, -0.5,     1.5,       2.5,
                                            -2.5, 3,    0.1, 64 / big, big, INFINITY, -INFINITY, NAN};
    return Scalar::ofFloat(type, values[which]);
  }
  const int64_t top = int64_t{1} << (type.bits - 1);
  const int64_t below = wrappingAdd(top, -1);
  const std::array<int64_t, kEdges> values{0,         1,   -1,  2,     -2,        3,   7,       type.bits - 1,
                                           type.bits, 100, -77, below, below - 1, top, top + 1, 0x5A5A5A5A5A5A5A5A};
  return Scalar::ofInt(type, type.isBool() ? static_cast<int64_t>(which % 2) : values[which]);
}

/// Numbers around each power of two, where conversions change their ways, then numbers of every size.
Scalar sample(DataType type, size_t position, std::mt19937_64& random) {
  constexpr size_t kAroundPowers = size_t{66} * 6;
  const auto exponent = static_cast<int>(position / 6);
  const int64_t step = static_cast<int64_t>(position % 3) - 1;
  const int64_t sign = position % 6 < 3 ? 1 : -1;
  const uint64_t draw = random();
  if (!type.isFloat()) {
    const int64_t near = wrappingMul(sign, wrappingAdd(int64_t{1} << (exponent % 64), step));
    return Scalar::ofInt(type, position < kAroundPowers ? near : static_cast<int64_t>(draw) >> (position % 64));
  }
  const double fraction = static_cast<double>(draw >> 11U) * 0x1p-52 - 1;
  const int most = std::ilogb(highestOf(type).asFloat()) * 3 / 4;
  const std::array values{
      std::ldexp(std::copysign(0.5, fraction) + fraction / 2, static_cast<int>(draw % (uint64_t{2} * most)) - most),
      fraction * 100, fraction * 5, fraction, 1 + fraction / 100};
  const double value = position < kAroundPowers
                           ? static_cast<double>(sign) * (std::ldexp(1, exponent) + static_cast<double>(step) / 2)
                           : values[position % values.size()];
  return Scalar::ofFloat(type, std::abs(value) < 0x1p-14 && type == kFloat16 ? 0 : value);
}

} // namespace

Bindings Case::inputs(const Signature& signature) const {
  const std::vector<std::string> given = directive("args");
  const std::vector<std::string> range = directive("range");
  const std::vector<std::string> kind = directive("inputs");
  if ((!range.empty() && range.size() != 2) || (!kind.empty() && kind != std::vector<std::string>{"edges"}))
    fail("expected '# range: LEAST MOST' or '# inputs: edges'");
  const auto least = range.empty() ? -100 : Scalar::ofFloat(kInt32, numberIn(range[0])).asInt();
  const auto count =
      std::max<int64_t>((range.empty() ? 100 : Scalar::ofFloat(kInt32, numberIn(range[1])).asInt()) - least + 1, 1);
  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed): the same inputs each time.
  // Floats are eighths, so that sums are exact in any order.
  const auto everyday = [&](DataType type) {
    const auto draw = static_cast<int64_t>(random() >> 1U);
    if (type.isFloat())
      return Scalar::ofFloat(type, range.empty() ? static_cast<double>(draw % 65 - 32) / 8
                                                 : static_cast<double>(least + draw % count));
    return Scalar::ofInt(type, type.isBool() ? draw % 2 : least + draw % count);
  };

  std::vector<Argument> arguments;
  for (const auto* list : {&signature.parameters, &signature.sizes}) {
    for (const EntryParameter& parameter : *list) {
      const auto pair =
          std::ranges::find(given, parameter.name, [](const std::string& word) { return split(word, '=')[0]; });
      if (pair != given.end())
        arguments.emplace_back(Scalar::ofFloat(parameter.type, numberIn(split(*pair, '=').back())));
      else
        arguments.push_back(parameter.isTensor || list == &signature.sizes ? Argument() : everyday(parameter.type));
    }
  }
  Bindings bindings = bindArguments(signature, arguments, Missing::AllocateAll);
  for (size_t ordinal = 0; const std::shared_ptr<HostTensor>& tensor : bindings.tensors) {
    for (size_t i = 0; tensor && i < tensor->size(); ++i) {
      // The first two tensors hold each pair of edges.
      const size_t which = ordinal == 0 ? i : ordinal == 1 ? i / kEdges : i * 7 + i / kEdges;
      if (kind.empty())
        tensor->set(i, everyday(tensor->type));
      else
        tensor->set(i, i < kEdges * kEdges ? edge(tensor->type, which % kEdges)
                                           : sample(tensor->type, i - kEdges * kEdges + ordinal * 7, random));
    }
    ordinal += tensor ? 1 : 0;
  }
  return bindings;
}

} // namespace tirc::conform
