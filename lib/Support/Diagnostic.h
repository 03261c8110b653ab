#pragma once

#include "tirc/Error.h"

#include <fmt/format.h>

#include <span>
#include <string_view>

namespace tirc {

[[noreturn]] void throwFormatted(Location where, fmt::string_view format, fmt::format_args args);

/// Refuses the user's input.
template <typename... Args> [[noreturn]] void fail(Location where, fmt::format_string<Args...> format, Args&&... args) {
  throwFormatted(where, format, fmt::make_format_args(args...));
}

template <typename... Args> [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throwFormatted({}, format, fmt::make_format_args(args...));
}

/// Reports a fault of tirc's own.
[[noreturn]] void internalError(std::string_view what, Location where = {});

/// "; did you mean 'x'?" for the candidate nearest to `name`, or nothing if none is near.
std::string suggestion(std::string_view name, std::span<const std::string_view> candidates);

/// The text of a source, and the name to report it by.
struct Source {
  std::string name;
  std::string text;

  /// Gives an error this source's name and the line that it points at.
  void annotate(Error& error) const;
};

} // namespace tirc
