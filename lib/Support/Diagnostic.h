#pragma once

#include "tirc/Error.h"

#include <fmt/format.h>

#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <vector>

namespace tirc {

[[noreturn]] void throwError(Location where, const std::string& message);

/// Refuses the user's input.
template <typename... Args> [[noreturn]] void fail(Location where, fmt::format_string<Args...> format, Args&&... args) {
  throwError(where, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args> [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throwError({}, fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a fault of tirc's own.
[[noreturn]] void internalError(std::string_view what, Location where = {});

/// "; did you mean 'x'?" for the candidate nearest to `name`, or nothing if none is near.
std::string suggestion(std::string_view name, std::span<const std::string_view> candidates);

/// Hears a warning or a remark about a place in the source. May be empty.
using NoteHandler = std::function<void(Location, const std::string&)>;

/// Hears a line that a program prints, without its line end. May be empty.
using LineHandler = std::function<void(const std::string&)>;

/// The text of a source, and the name to report it by.
struct Source {
  std::string name;
  std::string text;
  /// Each function's name, by the line on which it starts.
  std::map<uint32_t, std::string> functions;
  /// The files that it imports, directly or not. `Location::file` counts them from 1.
  std::vector<Source> imports;

  [[nodiscard]] const Source& fileOf(Location where) const {
    return where.file == 0 || where.file > imports.size() ? *this : imports[where.file - 1];
  }
  [[nodiscard]] std::vector<std::string> importNames() const;
  /// Gives an error the name of the file that it points into, and the line that it points at.
  void annotate(Error& error) const;
};

} // namespace tirc
