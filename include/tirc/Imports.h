#pragma once

// How the compiler gets the files that a source imports. It reads none itself.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tirc {

struct ImportedFile {
  /// What errors call it. Two imports are of one file if they give the same name.
  std::string name;
  /// As saved.
  std::string text;
};

/// Finds a module for the file named `importer`. `module` is as the import writes it, such as "lighting",
/// "shaders.lighting" or ".lighting". Gives nothing for a module that is not the caller's, such as "numpy", and its
/// import is then passed over. If it throws an Error, that is reported where a name from the module is used.
using ImportResolver = std::function<std::optional<ImportedFile>(std::string_view module, std::string_view importer)>;

} // namespace tirc
