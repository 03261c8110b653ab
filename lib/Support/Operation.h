#pragma once

#include "tirc/Scalar.h"

#include <array>
#include <span>

namespace tirc {

enum class Op : uint8_t {
#define TIRC_OP(op, spelling, operands, family) op,
#include "Support/Operations.def"
};

/// Operations of one family are typed by the same rule.
enum class OpFamily : uint8_t {
  Structure,
  Conversion,
  Choice,
  Arithmetic,
  Integer,
  Comparison,
  Logical,
  FloatTest,
  Rounding,
  Math,
  Native,
  Atomic,
  Collective,
  Matrix,
  Tile,
  Image,
};

/// Numbered as in SPIR-V.
enum class MatrixUse : uint8_t { Left, Right, Accumulator };

/// A ballot has a bit for each lane of the widest subgroup that Vulkan allows, in words of this many.
inline constexpr int kBallotWords = 4;
inline constexpr int kLanesInBallotWord = 32;

struct OpInfo {
  Op op;
  std::string_view name;
  int operands;
  OpFamily family;
};

inline constexpr auto kOperations = std::array{
#define TIRC_OP(op, spelling, operands, family) OpInfo{Op::op, spelling, operands, OpFamily::family},
#include "Support/Operations.def"
};

constexpr const OpInfo& infoOf(Op op) { return kOperations[static_cast<size_t>(op)]; }
constexpr OpFamily familyOf(Op op) { return infoOf(op).family; }
std::optional<Op> operationNamed(std::string_view name);

constexpr bool isDivision(Op op) { return op == Op::Div || op == Op::Mod || op == Op::FloorDiv || op == Op::FloorMod; }

/// Whether the result depends on the operands' values and nothing else.
constexpr bool isComputable(Op op) {
  const OpFamily family = familyOf(op);
  return family != OpFamily::Structure && family != OpFamily::Atomic && family != OpFamily::Collective &&
         family != OpFamily::Matrix && family != OpFamily::Tile && family != OpFamily::Image;
}

/// The meaning of a computable operation. Gives nothing for an integer division by zero.
std::optional<Scalar> compute(Op op, DataType result, std::span<const Scalar> operands);

Scalar convert(Scalar value, DataType type);
/// The finite limits of a type.
Scalar lowestOf(DataType type);
Scalar highestOf(DataType type);

} // namespace tirc
