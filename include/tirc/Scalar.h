#pragma once

#include "tirc/DataType.h"

namespace tirc {

/// One number of any scalar type.
struct TIRC_API Scalar {
  DataType type;
  /// Integers are extended to 64 bits by their own signedness; floats keep their own encoding.
  uint64_t bits = 0;

  /// Keeps as many low bits as `type` has.
  static Scalar ofBits(DataType type, uint64_t bits);
  /// Wraps into an integer type; rounds into a float type.
  static Scalar ofInt(DataType type, int64_t value);
  /// Rounds to nearest even into a float type; truncates and saturates into an integer type, with NaN as 0.
  static Scalar ofFloat(DataType type, double value);

  /// The value of an integer or bool.
  [[nodiscard]] int64_t asInt() const { return static_cast<int64_t>(bits); }
  /// The value of any type, rounded where a double cannot hold it.
  [[nodiscard]] double asFloat() const;
  /// The shortest text that reads back as the same value.
  [[nodiscard]] std::string text() const;

  friend bool operator==(const Scalar&, const Scalar&) = default;
};

} // namespace tirc
