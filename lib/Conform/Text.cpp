#include "Conform/Text.h"

#include "Support/Diagnostic.h"
#include "tirc/Scalar.h"

#include <algorithm>
#include <fast_float/fast_float.h>
#include <nlohmann/json.hpp>

namespace tirc::conform {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r")));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

std::vector<std::string_view> linesOf(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  text.remove_prefix(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  std::vector<std::string_view> lines;
  for (; !text.empty(); text.remove_prefix(std::min(text.size(), lines.back().size() + 1)))
    lines.push_back(text.substr(0, text.find('\n')));
  return lines;
}

std::vector<std::string_view> split(std::string_view text, char separator, size_t most) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos && parts.size() + 1 < most;
       end = text.find(separator)) {
    parts.push_back(trimmed(text.substr(0, end)));
    text.remove_prefix(end + 1);
  }
  parts.push_back(trimmed(text));
  return parts;
}

double numberIn(std::string_view text) {
  double value = 0;
  const auto [end, status] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || end != text.data() + text.size())
    fail("expected a number in a directive, found '{}'", text);
  return value;
}

int64_t integerIn(std::string_view text) { return Scalar::ofFloat(kInt32, numberIn(text)).asInt(); }

void replaceAll(std::string& text, std::string_view part, std::string_view with) {
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + with.size()))
    text.replace(at, part.size(), with);
}

void replaceName(std::string& text, std::string_view name, std::string_view with) {
  const std::string part = fmt::format("${}", name);
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at)) {
    const auto next = static_cast<unsigned char>(text[at + part.size()]);
    const bool isWhole = std::isalnum(next) == 0 && next != '_';
    if (isWhole)
      text.replace(at, part.size(), with);
    at += isWhole ? with.size() : 1;
  }
}

std::string escaped(std::string_view text) {
  constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
  // A trip through JSON mends broken UTF-8.
  std::string valid =
      nlohmann::json::parse(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  replaceAll(valid, "\xEF\xBF\xBE", kReplacement);
  replaceAll(valid, "\xEF\xBF\xBF", kReplacement);
  std::string out;
  for (const char c : valid) {
    if (std::string_view("<>&\"'\n").find(c) != std::string_view::npos)
      out += fmt::format("&#{};", static_cast<int>(c));
    else
      out += static_cast<unsigned char>(c) < ' ' && c != '\t' ? kReplacement : std::string_view(&c, 1);
  }
  return out;
}

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, '?');
  return text;
}

} // namespace tirc::conform
