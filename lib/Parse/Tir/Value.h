#pragma once

#include "IR/Builder.h"
#include "Parse/Python/Syntax.h"
#include "Parse/Tir/Warnings.h"

namespace tirc {

/// What a piece of TVMScript comes to while it is being read: IR, or a Python value that only shapes the IR.
struct Value {
  enum class Kind : uint8_t {
    None,
    Int,        ///< A bare literal, or arithmetic among those: `integer`.
    HugeInt,    ///< One past int64: `real`, and `integer` if uint64 holds it.
    Float,      ///< `real`.
    Bool,       ///< `integer`.
    String,     ///< `text`.
    List,       ///< `items`.
    Dict,       ///< `items`: keys and values in turn.
    Expression, ///< `expr`.
    Buffer,     ///< `buffer`. A match of one of its regions has `items`: a Range for each dimension, and `integer` its
                ///< rank.
    Variable,   ///< A name that is assigned more than once: `buffer`, of one element.
    Range,      ///< `items` {min, extent}.
    Builtin,    ///< `text` is a path under the TIR namespace, empty for the namespace itself.
    Namespace,  ///< Any other module. One that was read from a file has `syntax`.
    Module,     ///< The class that holds the functions.
    Function,   ///< `text`.
    Macro,      ///< `syntax`. One that is defined in a function has `integer`: 1 + its frame of names.
    Reducer,    ///< `syntax` is its lambda; `items` its identities.
    Thread,     ///< One that is not launched yet: `text` is its tag.
    Target,     ///< `items` as for a Dict.
  };

  Kind kind = Kind::None;
  Location location;
  int64_t integer = 0;
  double real = 0;
  std::string_view text;
  Expr expr = nullptr;
  const Buffer* buffer = nullptr;
  const Syntax* syntax = nullptr;
  std::vector<Value> items;
  /// For a part of a table of float literals: the table as float64, if that keeps more of their digits.
  const Buffer* exactTable = nullptr;

  static Value of(Expr e, Location where = {}) { return {.kind = Kind::Expression, .location = where, .expr = e}; }
  static Value of(const Buffer* buffer) { return {.kind = Kind::Buffer, .buffer = buffer}; }
  static Value range(Expr min, Expr extent) { return {.kind = Kind::Range, .items = {of(min), of(extent)}}; }

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  [[nodiscard]] bool isLiteral() const { return kind >= Kind::Int && kind <= Kind::Bool; }
  [[nodiscard]] bool isNumber() const { return isLiteral() || (is(Kind::Expression) && expr->type.isNumeric()); }
  [[nodiscard]] bool isVector() const { return is(Kind::Expression) && expr->type.isVector(); }
  [[nodiscard]] bool has(uint32_t traits) const { return is(Kind::Expression) && expr->has(traits); }
  /// The items of a list, or any other value as a list of one.
  [[nodiscard]] std::span<const Value> asList() const { return is(Kind::List) ? items : std::span(this, 1); }
  /// The entry of a Dict or a Target; null if there is none.
  [[nodiscard]] const Value* find(std::string_view key) const;

  /// Each of these refuses a value of another kind.
  [[nodiscard]] std::string_view asString() const;
  [[nodiscard]] int64_t asConstant() const;
  [[nodiscard]] DataType asType() const;
  [[noreturn]] void mismatch(std::string_view wanted) const;
};

/// Visits a value that is no list, or each such value in a list at any depth.
template <typename V, typename F> void forEachLeaf(V& value, const F& visit) {
  if (!value.is(Value::Kind::List))
    return visit(value);
  for (V& item : value.items)
    forEachLeaf(item, visit);
}

Value parseNumber(const Syntax& literal);

/// Also knows the short names such as "f32".
std::optional<DataType> typeNamed(std::string_view name);

/// A constant index among `count` items, where a negative one counts from the end.
size_t wrappedIndex(const Value& index, size_t count);

Axis axisNamed(const Value& tag);

/// Replaces each operand that has an effect with a variable, which it adds to `bindings` with its value.
void bindEffects(Builder& b, std::span<Value> operands, std::vector<Expr>& bindings);
/// `result`, inside a let expression if there are any bindings.
Expr withBindings(Builder& b, std::vector<Expr> bindings, Expr result);

/// Builds expressions from values by TVM's rules for literals, promotion and broadcasting.
class Typer {
public:
  Typer(Builder& builder, Warnings& warnings) : b(builder), warnings_(warnings) {}

  Expr toExpr(const Value& value);
  /// As a store or a call converts: a cast, and a broadcast of a scalar.
  Expr toType(const Value& value, DataType type);
  /// As `T.int8(x)` converts: a literal must fit.
  Expr construct(const Value& value, DataType type);
  Expr toIndex(const Value& value);
  /// A bool, or a vector of them.
  Expr toCondition(const Value& value);
  Expr toScalarCondition(const Value& value);
  /// An operation that is typed by its family alone.
  Expr apply(Op op, ListOf<Value> operands, Location where);
  /// A Python operator. Among bare literals the arithmetic is Python's.
  Value binary(std::string_view symbol, const Value& left, const Value& right, Location where);
  Value unary(std::string_view symbol, const Value& operand, Location where);
  /// What the operands are promoted to. With `literalsAdapt`, a literal that fits the others' type takes it.
  DataType commonType(std::span<const Value> operands, bool literalsAdapt, Location where);

private:
  void warnOfOperator(Op op, const Value& left, const Value& right, Location where);
  void warnOfWidening(std::span<const Value> operands, DataType common);
  Expr applyToBools(Op op, ListOf<Value> operands, DataType type, Location where);

  Builder& b;
  Warnings& warnings_;
};

} // namespace tirc
