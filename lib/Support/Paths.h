#pragma once

// The library's paths are UTF-8 on every system. On Windows, std::filesystem alone may take them for a code page.

#include <filesystem>
#include <string>
#include <string_view>

namespace tirc {

inline std::filesystem::path pathOf(std::string_view text) { return std::u8string(text.begin(), text.end()); }

inline std::string pathText(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

} // namespace tirc
