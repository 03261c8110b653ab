#pragma once

#include <span>
#include <string_view>

namespace tirc {

struct EmbeddedFile {
  std::string_view path;
  std::string_view contents;
};

std::span<const EmbeddedFile> conformanceFiles();

} // namespace tirc
