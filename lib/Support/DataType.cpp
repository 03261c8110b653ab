#include "tirc/DataType.h"

#include "Support/Limits.h"

#include <array>
#include <charconv>

namespace tirc {
namespace {

struct NamedType {
  std::string_view name;
  DataType type;
};

constexpr std::array<NamedType, 17> kTypes{{{"int32", kInt32},
                                            {"int64", kInt64},
                                            {"float32", kFloat32},
                                            {"float16", kFloat16},
                                            {"bool", kBool},
                                            {"int8", kInt8},
                                            {"int16", kInt16},
                                            {"uint8", kUInt8},
                                            {"uint16", kUInt16},
                                            {"uint32", kUInt32},
                                            {"uint64", kUInt64},
                                            {"float64", kFloat64},
                                            {"bfloat16", kBFloat16},
                                            {"handle", kHandle},
                                            {"void", kVoid},
                                            {"uint1", kBool},
                                            {"int1", kBool}}};

} // namespace

std::optional<DataType> DataType::parse(std::string_view name) {
  int count = 1;
  if (const size_t cross = name.find('x'); cross != std::string_view::npos) {
    const std::string_view digits = name.substr(cross + 1);
    const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
    if (status != std::errc() || end != digits.data() + digits.size() || count < 1 || count > kMaxLanes)
      return std::nullopt;
    name = name.substr(0, cross);
  }
  for (const NamedType& known : kTypes)
    if (known.name == name && (count == 1 || known.type.isNumeric()))
      return known.type.withLanes(count);
  return std::nullopt;
}

std::string DataType::name() const {
  for (const NamedType& known : kTypes)
    if (known.type == element())
      return std::string(known.name) + (isVector() ? "x" + std::to_string(lanes) : "");
  return "invalid";
}

} // namespace tirc
