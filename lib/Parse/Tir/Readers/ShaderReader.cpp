#include "Parse/Tir/Readers/ShaderReader.h"

#include "Parse/Tir/Readers/VectorReader.h"

namespace tirc {
namespace {

/// Writes the functions, for operands of one type that may be repeated.
class ShaderFormulas {
public:
  ShaderFormulas(Builder& builder, Formula& formula) : b(builder), formula_(formula) {}

  Expr clamp(Exprs x) { return b.binary(Op::Min, b.binary(Op::Max, x[0], x[1]), x[2]); }
  Expr mix(Exprs x) { return b.add(b.mul(x[0], b.sub(like(1, x[2]), x[2])), b.mul(x[1], x[2])); }
  Expr step(Exprs x) { return b.select(b.lt(x[1], x[0]), like(0, x[0]), like(1, x[0])); }
  Expr fract(Exprs x) { return b.sub(x[0], b.apply(Op::Floor, {x[0]})); }

  Expr smoothstep(Exprs x) {
    const Expr position = b.binary(Op::Div, b.sub(x[2], x[0]), b.sub(x[1], x[0]));
    const Expr t = formula_.share(clamp(std::array{position, like(0, position), like(1, position)}));
    return b.mul(b.mul(t, t), b.sub(like(3, t), b.mul(like(2, t), t)));
  }

  Expr sign(Exprs x) {
    const Expr zero = like(0, x[0]);
    return b.select(b.lt(zero, x[0]), like(1, zero), b.select(b.lt(x[0], zero), like(-1, zero), zero));
  }

  Expr dot(Exprs x) {
    const std::vector<Expr> left = formula_.lanesOf(x[0]);
    const std::vector<Expr> right = formula_.lanesOf(x[1]);
    Expr sum = b.mul(left[0], right[0]);
    for (size_t i = 1; i < left.size(); ++i)
      sum = b.add(sum, b.mul(left[i], right[i]));
    return sum;
  }

  Expr cross(Exprs x) {
    const std::vector<Expr> u = formula_.lanesOf(x[0]);
    const std::vector<Expr> v = formula_.lanesOf(x[1]);
    const auto area = [&](size_t i, size_t j) { return b.sub(b.mul(u[i], v[j]), b.mul(v[i], u[j])); };
    return b.apply(Op::Vector, {area(1, 2), area(2, 0), area(0, 1)});
  }

  Expr length(Exprs x) {
    return x[0]->type.isVector() ? b.apply(Op::Sqrt, {dot(std::array{x[0], x[0]})}) : b.apply(Op::Abs, {x[0]});
  }

  Expr distance(Exprs x) { return length(std::array{formula_.share(b.sub(x[0], x[1]))}); }
  Expr normalize(Exprs x) { return b.binary(Op::Div, x[0], length(x)); }
  Expr reflect(Exprs x) { return b.sub(x[0], b.mul(b.mul(dot(x), int64_t{2}), x[1])); }

private:
  Expr like(int64_t value, Expr other) { return b.integer(value, other->type); }

  Builder& b;
  Formula& formula_;
};

struct ShaderFunction {
  /// What becomes of integer operands.
  enum class Integers : uint8_t { Stay, Widen, Convert };

  std::string_view name;
  size_t operands;
  Expr (ShaderFormulas::*write)(Exprs);
  Integers integers = Integers::Convert;
  /// Whether a scalar may stand for each lane of a vector.
  bool broadcasts = true;
};

constexpr auto kShaderFunctions = std::to_array<ShaderFunction>({
    {"clamp", 3, &ShaderFormulas::clamp, ShaderFunction::Integers::Stay},
    {"sign", 1, &ShaderFormulas::sign, ShaderFunction::Integers::Stay},
    {"mix", 3, &ShaderFormulas::mix},
    {"step", 2, &ShaderFormulas::step},
    {"smoothstep", 3, &ShaderFormulas::smoothstep},
    {"fract", 1, &ShaderFormulas::fract},
    {"dot", 2, &ShaderFormulas::dot, ShaderFunction::Integers::Widen, false},
    {"cross", 2, &ShaderFormulas::cross, ShaderFunction::Integers::Widen, false},
    {"length", 1, &ShaderFormulas::length},
    {"normalize", 1, &ShaderFormulas::normalize},
    {"distance", 2, &ShaderFormulas::distance, ShaderFunction::Integers::Convert, false},
    {"reflect", 2, &ShaderFormulas::reflect, ShaderFunction::Integers::Convert, false},
});

/// The type of the lanes of a function's result, for operands that are promoted to `common`.
DataType resultElement(const ShaderFunction& function, DataType common) {
  if (common.isFloat())
    return common.element();
  if (function.integers == ShaderFunction::Integers::Convert)
    return kFloat32;
  const bool widens = common.isBool() || (function.integers == ShaderFunction::Integers::Widen && common.bits < 32);
  return widens ? kInt32 : common.element();
}

int laneCountOf(const Value& number) { return number.isLiteral() ? 1 : number.expr->type.lanes; }

} // namespace

Value ShaderReader::function(std::string_view name, const Arguments& args) {
  args.allow(SIZE_MAX);
  std::vector<Value> operands = evaluateAll(args.positional);
  for (Value& operand : operands)
    operand = asOperand(operand);
  if (name == "dot" && operands.size() == 2 && (operands[0].is(Kind::List) || operands[1].is(Kind::List)))
    return product(operands[0], operands[1], args.location);
  return applyFunction(name, std::move(operands), args.location);
}

Value ShaderReader::applyFunction(std::string_view name, std::vector<Value> operands, Location where) {
  const ShaderFunction& chosen = *std::ranges::find(kShaderFunctions, name, &ShaderFunction::name);
  requireOperands(name, operands.size(), chosen.operands, where);
  const DataType common = typer_.commonType(operands, false, where);
  for (const Value& operand : operands)
    if (const int wanted = name == "cross" ? 3 : common.lanes; !chosen.broadcasts && laneCountOf(operand) != wanted)
      operand.mismatch(fmt::format("a vector of {} lanes", wanted));
  Formula formula(b, operands);
  if (name == "mix" && typer_.toExpr(operands[2])->type.isBool())
    return formula.result(typer_.apply(Op::Select, {operands[2], operands[1], operands[0]}, where));

  // A 16-bit float is rounded once, at the end, so that the square of a length does not overflow.
  const DataType element = resultElement(chosen, common);
  const DataType computed = element.isFloat() && element.bits < 32 ? kFloat32 : element;
  std::vector<Expr> typed;
  typed.reserve(operands.size());
  for (const Value& operand : operands) {
    const Expr converted = typer_.toType(operand, computed.withLanes(laneCountOf(operand)));
    // A clamp uses each operand once.
    typed.push_back(b.broadcast(name == "clamp" ? converted : formula.share(converted), common.lanes));
  }
  ShaderFormulas formulas(b, formula);
  const Expr result = (formulas.*chosen.write)(typed);
  return formula.result(b.cast(element.withLanes(result->type.lanes), result));
}

Value ShaderReader::asOperand(const Value& value) {
  const auto isRow = [](const Value& item) { return item.is(Kind::List) || item.isVector(); };
  Value operand =
      value.is(Kind::List) && std::ranges::any_of(value.items, isRow) ? value : read_.vectors.asNumber(value);
  for (Value& row : std::span(operand.items).first(operand.is(Kind::List) ? operand.items.size() : 0)) {
    row = read_.vectors.asNumber(row);
    if (!row.is(Kind::Expression) || !row.isNumber() || laneCountOf(row) != laneCountOf(operand.items[0]))
      fail(value.location, "the rows of a matrix must be vectors of one length");
  }
  return operand;
}

Expr ShaderReader::dot(Expr x, Expr y, Location where) {
  if (x->type.lanes != y->type.lanes)
    fail(where, "this product needs as many columns on its left as rows on its right, but has {} and {}", x->type.lanes,
         y->type.lanes);
  return applyFunction("dot", {Value::of(x, where), Value::of(y, where)}, where).expr;
}

Value ShaderReader::product(const Value& left, const Value& right, Location where) {
  const std::array sides{asOperand(left), asOperand(right)};
  std::vector<Value> vectors;
  for (const Value& side : sides) {
    if (!side.is(Kind::List) && !side.isVector())
      side.mismatch("a vector or a matrix");
    std::ranges::copy(side.asList(), std::back_inserter(vectors));
  }
  if (sides[0].is(Kind::List) && sides[1].is(Kind::List)) {
    if (std::ranges::any_of(vectors, [](const Value& vector) { return vector.has(kHasEffect); }))
      fail(where, "a product of two matrices cannot hold a call or an atomic; assign each matrix to a name first");
    Value matrix = sides[0];
    for (Value& row : matrix.items)
      row = product(row, sides[1], where);
    return matrix;
  }
  Formula formula(b, vectors);
  std::vector<Expr> shared;
  shared.reserve(vectors.size());
  for (const Value& vector : vectors)
    shared.push_back(formula.share(vector.expr));
  const Exprs rows = Exprs(shared).first(sides[0].asList().size());
  const Exprs rightRows = Exprs(shared).subspan(rows.size());

  std::vector<Expr> columns;
  for (int column = 0; sides[1].is(Kind::List) && column < rightRows[0]->type.lanes; ++column) {
    std::vector<Value> lanes;
    for (const Expr row : rightRows)
      lanes.push_back(Value::of(b.lane(row, column)));
    columns.push_back(read_.vectors.joined(lanes, where).expr);
  }
  if (columns.empty())
    columns = {rightRows[0]};

  std::vector<Value> entries;
  for (const Expr row : rows)
    for (const Expr column : columns)
      entries.push_back(Value::of(dot(row, column, where)));
  return formula.result(read_.vectors.joined(entries, where).expr);
}

} // namespace tirc
