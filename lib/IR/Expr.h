#pragma once

#include "Support/Operation.h"

#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace tirc {

struct ExprNode;
using Expr = const ExprNode*;
using Exprs = std::span<const Expr>;

enum class Scope : uint8_t { Global, Shared, Local };

inline constexpr int16_t kUnplaced = -1;

/// A typed, shaped view of some storage. Views with the same `data` variable overlap.
struct Buffer {
  std::string_view name;
  Expr data = nullptr;
  DataType type;
  Scope scope = Scope::Global;
  Exprs shape;           ///< The first extent of a view may be kUnknownExtent.
  Exprs strides;         ///< Empty for row-major. An Alloc has them only for padding: see `isPadded`.
  Expr offset = nullptr; ///< In elements; null for none.
  /// Its entry in the module's table of devices.
  int16_t device = kUnplaced;
  /// Of an Alloc that is a constant: its bytes, which live in an arena.
  std::string_view contents;
};

inline constexpr int64_t kUnknownExtent = -1;

/// What a node or anything below it holds, so that a pass can skip whatever does not concern it.
enum Trait : uint32_t {
  kHasLoad = 1U << 0U,
  kHasGlobalAccess = 1U << 1U,
  kHasSharedAccess = 1U << 2U,
  kHasAtomic = 1U << 3U, ///< Or an access to an image that the kernel writes.
  kHasCall = 1U << 4U,
  kHasCollective = 1U << 5U,
  kHasLetExpr = 1U << 6U,
  kHasVector = 1U << 7U,
  kHasMath = 1U << 8U, ///< Or an operation on an image.
  kHasWideInteger = 1U << 9U,
  kHasSmallType = 1U << 10U, ///< An 8- or 16-bit number, or a bool in memory.
  kMayTrap = 1U << 11U,      ///< An integer division by something other than a non-zero constant.
  kHasVar = 1U << 12U,
  // Of statements only.
  kHasStore = 1U << 13U,
  kHasThreadLoop = 1U << 14U,
  kHasVirtualThread = 1U << 15U,
  kHasBlock = 1U << 16U,
  kHasBarrier = 1U << 17U,
  kHasAllreduce = 1U << 18U,
  kHasRegion = 1U << 19U,
  kHasLaunch = 1U << 20U,
  kHasAssert = 1U << 21U,
  kHasReturn = 1U << 22U,
  kHasLoopExit = 1U << 23U, ///< A break or continue whose loop is outside the statement.
  kHasAlloc = 1U << 24U,
  kHasLoop = 1U << 25U,
  // Of expressions too.
  kHasTile = 1U << 26U,
  kHasAddress = 1U << 27U,
  kHasMatrix = 1U << 28U,
  kHasIntegerEdgeCase = 1U << 29U, ///< An integer result that SPIR-V does not give as it is.
  kHasLooseFloat = 1U << 30U,      ///< A float result that a driver may round more loosely than the language allows.
  kHasPrint = 1U << 31U,

  kHasEffect = kHasAtomic | kHasCall | kHasTile | kHasMatrix | kHasPrint,
  /// The value depends on when, or with which other threads, it is evaluated.
  kIsStateful = kHasLoad | kHasEffect | kHasCollective,
};

/// An immutable expression. A variable is the node itself; its name is only for printing.
struct ExprNode {
  Op op = Op::Const;
  DataType type;
  uint16_t depth = 1;
  uint32_t traits = 0;
  uint32_t size = 1; ///< Nodes in the tree, counting shared ones each time. Saturates.
  uint64_t hash = 0; ///< Structural, for lookup only: it depends on addresses.
  Exprs args;
  uint64_t bits = 0;              ///< Of a Const.
  const Buffer* buffer = nullptr; ///< Of a Load, an AddressOf, a Tile or an atomic.
  std::string_view name;          ///< Of a Var. The callee of a Call, or the format of a Print.

  Expr operator[](size_t index) const { return args[index]; }
  [[nodiscard]] bool has(uint32_t mask) const { return (traits & mask) != 0; }
  [[nodiscard]] bool isLeaf() const { return op == Op::Const || op == Op::Var; }
  [[nodiscard]] bool isAtomic() const { return familyOf(op) == OpFamily::Atomic; }
  /// Whether it may be evaluated where the source does not evaluate it.
  [[nodiscard]] bool isSpeculatable() const { return !has(kIsStateful | kMayTrap); }
  [[nodiscard]] Scalar scalar() const { return {type, bits}; }
  [[nodiscard]] Exprs indices() const { return args.first(buffer->shape.size()); }
};

/// The value of an integer or bool constant that int64 can hold.
inline std::optional<int64_t> constantOf(Expr e) {
  if (e->op != Op::Const || e->type.isFloat() || (e->type == kUInt64 && e->scalar().asInt() < 0))
    return std::nullopt;
  return e->scalar().asInt();
}

inline bool isConstant(Expr e, int64_t value) { return constantOf(e) == value; }

bool equal(Expr a, Expr b);
bool equal(Exprs a, Exprs b);

/// Whether operand `index` is evaluated only for some values of the first operand.
inline bool isGuardedOperand(Expr e, size_t index) {
  return index > 0 && (e->op == Op::IfThenElse || e->op == Op::And || e->op == Op::Or) && !e->args[0]->type.isVector();
}

struct StructuralHash {
  size_t operator()(Expr e) const { return static_cast<size_t>(e->hash); }
};
struct StructuralEqual {
  bool operator()(Expr a, Expr b) const { return equal(a, b); }
};

template <typename T> using ExprMap = std::unordered_map<Expr, T, StructuralHash, StructuralEqual>;
template <typename T> using VarMap = std::unordered_map<Expr, T>;
using VarSet = std::unordered_set<Expr>;

} // namespace tirc
