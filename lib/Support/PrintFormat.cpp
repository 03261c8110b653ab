#include "Support/PrintFormat.h"

#include "Support/Diagnostic.h"

#include <algorithm>

namespace tirc {
namespace {

/// A width or a precision has at most this many digits, so that a short format cannot ask for a long line.
constexpr size_t kMostSpecifiedDigits = 3;

bool hasLongNumber(std::string_view specification) {
  size_t digits = 0;
  return std::ranges::any_of(specification, [&](char c) {
    digits = c >= '0' && c <= '9' ? digits + 1 : 0;
    return digits > kMostSpecifiedDigits;
  });
}

/// `field` includes its braces.
std::string formatField(std::string_view field, Scalar value) {
  if (field == "{}")
    return value.text();
  const std::string_view specification = field.substr(2, field.size() - 3);
  try {
    if (field[1] != ':' || hasLongNumber(specification) || specification.find_first_of("{c") != std::string_view::npos)
      throw fmt::format_error("unsupported");
    const bool wantsFloat =
        !specification.empty() && std::string_view("eEfFgG").find(specification.back()) != std::string_view::npos;
    if (value.type == kFloat64 || (wantsFloat && !value.type.isFloat()))
      return fmt::format(fmt::runtime(field), value.asFloat());
    if (value.type.isFloat())
      return fmt::format(fmt::runtime(field), static_cast<float>(value.asFloat()));
    return value.type.isSigned() ? fmt::format(fmt::runtime(field), value.asInt())
                                 : fmt::format(fmt::runtime(field), value.bits);
  } catch (const fmt::format_error&) {
    fail("the format '{}' is not supported for {}", specification, value.type.name());
  }
}

} // namespace

std::string withoutFields(std::string_view text) {
  std::string format;
  for (const char c : text)
    format.append(c == '{' || c == '}' ? 2 : 1, c);
  return format;
}

std::string formatLine(std::string_view format, std::span<const Scalar> values) {
  std::string line;
  size_t fields = 0;
  while (!format.empty()) {
    const bool isDoubled = format.starts_with("{{") || format.starts_with("}}");
    if (isDoubled || format[0] != '{') {
      line += format[0];
      format.remove_prefix(isDoubled ? 2 : 1);
      continue;
    }
    const size_t end = format.find('}');
    if (end == std::string_view::npos || fields == values.size())
      fail("a field of this line's format is never closed, or has no value");
    line += formatField(format.substr(0, end + 1), values[fields++]);
    format.remove_prefix(end + 1);
  }
  if (fields != values.size())
    fail("this line's format has {} fields, but is given {} values", fields, values.size());
  return line;
}

} // namespace tirc
