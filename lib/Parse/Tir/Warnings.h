#pragma once

#include "Support/Diagnostic.h"

#include <set>
#include <tuple>

namespace tirc {

/// Passes on one warning for each place, however often a helper's body is read.
class Warnings {
public:
  /// `handler` must outlive this.
  explicit Warnings(const NoteHandler& handler) : handler_(handler) {}

  template <typename... Args> void add(Location where, fmt::format_string<Args...> format, Args&&... args) {
    if (handler_ && places_.emplace(where.file, where.line, where.column).second)
      handler_(where, fmt::format(format, std::forward<Args>(args)...));
  }

private:
  const NoteHandler& handler_;
  std::set<std::tuple<uint32_t, uint32_t, uint32_t>> places_;
};

} // namespace tirc
