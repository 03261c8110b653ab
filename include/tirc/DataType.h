#pragma once

#include "tirc/Export.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tirc {

/// The type of a value or of a tensor's elements.
struct TIRC_API DataType {
  enum class Kind : uint8_t { Void, Bool, Int, UInt, Float, BFloat, Handle };

  Kind kind = Kind::Void;
  uint8_t bits = 0; ///< Of one lane in memory, so 8 for bool.
  uint16_t lanes = 1;

  /// Reads TVM's spelling, such as "float32" or "int8x4".
  static std::optional<DataType> parse(std::string_view name);
  [[nodiscard]] std::string name() const;

  [[nodiscard]] constexpr bool isVoid() const { return kind == Kind::Void; }
  [[nodiscard]] constexpr bool isBool() const { return kind == Kind::Bool; }
  [[nodiscard]] constexpr bool isSigned() const { return kind == Kind::Int; }
  [[nodiscard]] constexpr bool isInteger() const { return kind == Kind::Int || kind == Kind::UInt; }
  [[nodiscard]] constexpr bool isFloat() const { return kind == Kind::Float || kind == Kind::BFloat; }
  [[nodiscard]] constexpr bool isHandle() const { return kind == Kind::Handle; }
  [[nodiscard]] constexpr bool isNumeric() const { return !isVoid() && !isHandle(); }
  [[nodiscard]] constexpr bool isVector() const { return lanes > 1; }
  [[nodiscard]] constexpr int bytes() const { return bits / 8 * lanes; }
  [[nodiscard]] constexpr DataType element() const { return {kind, bits, 1}; }
  [[nodiscard]] constexpr DataType withLanes(int count) const { return {kind, bits, static_cast<uint16_t>(count)}; }
  [[nodiscard]] constexpr DataType withKind(Kind other) const { return {other, bits, lanes}; }

  friend constexpr bool operator==(DataType, DataType) = default;
};

inline constexpr DataType kVoid{};
inline constexpr DataType kBool{DataType::Kind::Bool, 8};
inline constexpr DataType kInt8{DataType::Kind::Int, 8};
inline constexpr DataType kInt16{DataType::Kind::Int, 16};
inline constexpr DataType kInt32{DataType::Kind::Int, 32};
inline constexpr DataType kInt64{DataType::Kind::Int, 64};
inline constexpr DataType kUInt8{DataType::Kind::UInt, 8};
inline constexpr DataType kUInt16{DataType::Kind::UInt, 16};
inline constexpr DataType kUInt32{DataType::Kind::UInt, 32};
inline constexpr DataType kUInt64{DataType::Kind::UInt, 64};
inline constexpr DataType kFloat16{DataType::Kind::Float, 16};
inline constexpr DataType kFloat32{DataType::Kind::Float, 32};
inline constexpr DataType kFloat64{DataType::Kind::Float, 64};
inline constexpr DataType kBFloat16{DataType::Kind::BFloat, 16};
inline constexpr DataType kHandle{DataType::Kind::Handle, 64};

} // namespace tirc
