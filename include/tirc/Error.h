#pragma once

#include "tirc/Export.h"

#include <cstdint>
#include <stdexcept>
#include <string>

namespace tirc {

/// A place in a source. Lines and columns count from 1, columns in bytes; line 0 means "nowhere".
struct Location {
  uint32_t line = 0;
  uint32_t column = 0;
  /// 0 for the source itself, and n for the nth of the different files that its imports were resolved to.
  uint32_t file = 0;
};

/// The one exception that tirc throws, apart from std::bad_alloc. `what()` is the cause alone.
class TIRC_API Error : public std::runtime_error {
public:
  enum class Kind : uint8_t {
    Refused, ///< Bad input, something that the device lacks, or a failed run.
    Cancelled,
    OutOfMemory,
    DeviceLost, ///< The device, and everything made on it, is of no more use.
  };

  explicit Error(const std::string& message, Location where = {}, Kind why = Kind::Refused)
      : std::runtime_error(message), kind(why), location(where) {}

  /// `file:line:col: error: cause`, followed by the source line and a caret where those are known.
  [[nodiscard]] std::string render() const;

  Kind kind;
  Location location;
  std::string file;
  std::string sourceLine;
};

} // namespace tirc
