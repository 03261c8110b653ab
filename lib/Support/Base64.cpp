#include "Support/Base64.h"

#include <array>
#include <cstdint>

namespace tirc {
namespace {

constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr uint8_t kNoDigit = 0xFF;
constexpr auto kValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kNoDigit);
  for (uint8_t value = 0; const char digit : kDigits)
    values[static_cast<uint8_t>(digit)] = value++;
  return values;
}();

} // namespace

std::string encodeBase64(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size() / 3 * 4 + 4);
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view part = bytes.substr(at, 3);
    uint32_t group = 0;
    for (size_t i = 0; i < 3; ++i)
      group = group << 8U | (i < part.size() ? static_cast<uint8_t>(part[i]) : 0U);
    for (size_t i = 0; i < 4; ++i)
      text += i <= part.size() ? kDigits[group >> (18 - 6 * i) & 63U] : '=';
  }
  return text;
}

std::optional<std::string> decodeBase64(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  std::string bytes(text.size() * 3 / 4, '\0');
  uint32_t pending = 0;
  uint32_t pendingBits = 0;
  for (size_t next = 0; const char digit : text) {
    const uint8_t value = kValues[static_cast<uint8_t>(digit)];
    if (value == kNoDigit)
      return std::nullopt;
    pending = pending << 6U | value;
    pendingBits += 6;
    if (pendingBits >= 8)
      bytes[next++] = static_cast<char>(pending >> (pendingBits -= 8));
  }
  return pendingBits < 6 ? std::optional(std::move(bytes)) : std::nullopt;
}

} // namespace tirc
