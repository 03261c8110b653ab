#pragma once

#include "IR/Module.h"
#include "Support/SafePoints.h"

#include <initializer_list>

namespace tirc {

/// A span that can also be written as a braced list. For parameters only.
template <typename T> struct ListOf : std::span<const T> {
  ListOf() = default;
  ListOf(std::span<const T> items) : std::span<const T>(items) {}
  ListOf(const std::vector<T>& items) : std::span<const T>(items) {}
  ListOf(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

/// Makes nodes in an arena. It folds constants and the plainest identities, and expects operands whose types agree.
class Builder {
public:
  explicit Builder(SafePoints* safePoints = nullptr);

  /// Counts a piece of work towards the next safe point. Making a node does so by itself.
  void tick() {
    if (safePoints_ != nullptr)
      safePoints_->tick();
  }

  [[nodiscard]] std::shared_ptr<const Arena> arena() const { return arena_; }
  std::string_view save(std::string_view text) { return arena_->copy(text); }

  Expr var(std::string_view name, DataType type);
  Expr constant(Scalar value);
  /// A constant of any numeric type, broadcast if that is a vector.
  Expr integer(int64_t value, DataType type = kInt32);
  Expr real(double value, DataType type);
  Expr boolean(bool value) { return integer(value ? 1 : 0, kBool); }

  /// An operation whose type follows from its operands.
  Expr apply(Op op, ListOf<Expr> args);
  Expr apply(Op op, DataType type, ListOf<Expr> args);
  Expr cast(DataType type, Expr value) { return apply(Op::Cast, type, {value}); }
  Expr reinterpret(DataType type, Expr value) { return apply(Op::Reinterpret, type, {value}); }
  Expr broadcast(Expr value, int lanes);
  Expr lane(Expr vector, int index) { return apply(Op::Lane, vector->type.element(), {vector, integer(index)}); }
  Expr call(std::string_view callee, DataType type, ListOf<Expr> args);
  /// See Support/PrintFormat.h.
  Expr print(std::string_view format, ListOf<Expr> values);
  /// A Load, an AddressOf, a Tile or an atomic.
  Expr access(Op op, const Buffer* buffer, ListOf<Expr> args);
  Expr load(const Buffer* buffer, ListOf<Expr> indices) { return access(Op::Load, buffer, indices); }
  /// `e` with other operands.
  Expr withArgs(Expr e, ListOf<Expr> args);

  /// Integer operands of different types are brought to the wider one first.
  Expr binary(Op op, Expr a, Expr b);
  Expr binary(Op op, Expr a, int64_t b) { return apply(op, {a, integer(b, a->type)}); }
  template <typename T> Expr add(Expr a, T b) { return binary(Op::Add, a, b); }
  template <typename T> Expr sub(Expr a, T b) { return binary(Op::Sub, a, b); }
  template <typename T> Expr mul(Expr a, T b) { return binary(Op::Mul, a, b); }
  template <typename T> Expr floorDiv(Expr a, T b) { return binary(Op::FloorDiv, a, b); }
  template <typename T> Expr floorMod(Expr a, T b) { return binary(Op::FloorMod, a, b); }
  template <typename T> Expr lt(Expr a, T b) { return binary(Op::Lt, a, b); }
  template <typename T> Expr eq(Expr a, T b) { return binary(Op::Eq, a, b); }
  Expr ceilDiv(Expr a, int64_t b) { return floorDiv(add(a, b - 1), b); }
  Expr isZero(Expr a) { return eq(a, int64_t{0}); }
  Expr both(Expr a, Expr b) { return apply(Op::And, {a, b}); }
  Expr either(Expr a, Expr b) { return apply(Op::Or, {a, b}); }
  Expr negation(Expr a) { return apply(Op::Not, {a}); }
  Expr select(Expr condition, Expr a, Expr b) { return apply(Op::Select, {condition, a, b}); }
  Expr ifThenElse(Expr condition, Expr a, Expr b) { return apply(Op::IfThenElse, {condition, a, b}); }
  /// 1 for none.
  Expr product(Exprs factors);

  /// Copies the description, with its name and its lists.
  const Buffer* buffer(const Buffer& description);
  /// A buffer with storage of its own, for an Alloc to declare.
  const Buffer* newBuffer(std::string_view name, DataType type, Scope scope, ListOf<Expr> shape);
  /// A shared matrix with `padding` unused elements after each row.
  const Buffer* newPaddedBuffer(std::string_view name, DataType type, int64_t rows, int64_t columns, int64_t padding);
  /// A mutable variable: a local buffer of rank 0.
  const Buffer* newVariable(std::string_view name, DataType type) { return newBuffer(name, type, Scope::Local, {}); }
  /// The position of an element in its storage, in elements.
  Expr flatIndex(const Buffer* buffer, Exprs indices);

  /// Copies the description, with its lists. Its text must live in an arena already.
  Stmt stmt(StmtNode description);
  /// A statement that has expressions and nothing else.
  Stmt stmt(StmtKind kind, ListOf<Expr> exprs = {});
  [[nodiscard]] Stmt nothing() const { return nothing_; }
  /// Splices nested sequences in. Gives a lone statement as it is.
  Stmt seq(ListOf<Stmt> statements);
  Stmt let(Expr var, Expr value);
  Stmt alloc(const Buffer* buffer);
  Stmt view(const Buffer* buffer);
  Stmt store(const Buffer* buffer, ListOf<Expr> indices, Expr value);
  Stmt ifThen(Expr condition, Stmt thenCase, Stmt elseCase = nullptr);
  Stmt forLoop(Expr var, Expr extent, Stmt body, LoopInfo loop = {});
  Stmt whileLoop(Expr condition, Stmt body);
  Stmt assertion(Expr condition, std::string_view message);
  Stmt block(std::string_view name, std::span<const BlockAxis> axes, Expr predicate, Stmt init, Stmt body);
  Stmt barrier(BarrierScope scope = BarrierScope::Workgroup);
  Stmt allreduce(ListOf<Expr> vars, ListOf<Expr> exprs, uint8_t reducedAxes);
  Stmt region(Stmt body);
  Stmt launch(std::string_view kernel, ListOf<Expr> argumentsAndExtents);
  Stmt withExprs(Stmt s, ListOf<Expr> exprs);
  Stmt withChildren(Stmt s, ListOf<Stmt> children);

  /// Given to new statements. Rewriters keep it at the statement that they are rewriting.
  Location location;

private:
  Expr finish(ExprNode node, Exprs args);
  Expr fold(Op op, DataType type, Exprs args);

  SafePoints* safePoints_;
  std::shared_ptr<Arena> arena_;
  Stmt nothing_;
  std::array<Expr, 127> recentIntegers_{};
};

/// The type that an operation on these operands gives. Not for those that name their own.
DataType resultType(Op op, Exprs args);

/// The number of elements, if every extent is a known constant. Saturates.
std::optional<int64_t> constantSize(const Buffer* buffer);

/// Whether its strides are those of a row-major buffer whose dimensions may be longer than its shape says. All must be
/// constant. An Alloc may have such strides, which every pass keeps, and then holds `shape[0] * strides[0]` elements.
bool isPadded(const Buffer* buffer);

} // namespace tirc
