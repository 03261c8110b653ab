#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

namespace tirc {

/// The beginning or the end of a pass, or within those, of its work on one function. Valid only while it is heard.
struct PassEvent {
  bool isEnd = false;
  std::string_view pass;
  /// Empty for the pass as a whole.
  std::string_view function;
  /// Of `count` passes, from 0. A compilation that adds CPU code counts through a second pipeline.
  size_t position = 0;
  size_t count = 0;
  /// At an end, the time since the beginning, without what the listener took.
  std::chrono::nanoseconds elapsed{};
  /// Gives the module as it is now, as text that the parser reads back.
  std::function<std::string()> print;
};

} // namespace tirc
