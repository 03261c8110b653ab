#include "Parse/Tir/Readers/IntrinsicReader.h"

#include "Parse/Tir/Readers/ExpressionReader.h"
#include "Parse/Tir/Readers/HelperReader.h"
#include "Parse/Tir/Readers/VectorReader.h"
#include "Parse/Tir/Shapes.h"
#include "Support/Limits.h"

#include <cmath>

namespace tirc {

Value IntrinsicReader::conversion(std::string_view name, const Arguments& args) {
  args.allow(2, {"dtype", "value"});
  const bool typeIsLast =
      name == "cast" || name == "const" || (args.find("dtype") != nullptr && !args.positional.empty());
  const Value value = evaluate(args.at(typeIsLast ? 0 : 1, "value"));
  if (name == "const" && args.find(1, "dtype") == nullptr)
    return Value::of(typer_.toExpr(value));
  const DataType type = evaluate(args.at(typeIsLast ? 1 : 0, "dtype")).asType();
  if (name != "reinterpret")
    return Value::of(name == "Cast" || name == "cast"
                         ? typer_.construct(value.is(Kind::Int) ? Value::of(typer_.toExpr(value)) : value, type)
                         : typer_.construct(value, type));
  const Expr bits = typer_.toExpr(value);
  if (!type.isNumeric() || !bits->type.isNumeric() || type.isBool() || bits->type.isBool() ||
      type.bytes() != bits->type.bytes())
    fail(args.location, "cannot reinterpret {} as {}: they must be numbers of one size", bits->type.name(),
         type.name());
  return Value::of(b.reinterpret(type, bits));
}

Value IntrinsicReader::toInteger(std::string_view /*name*/, const Arguments& args) {
  args.allow(1);
  const Value value = evaluate(args.at(0, "value"));
  if (value.is(Kind::Float) && !(std::abs(value.real) < 0x1p63))
    fail(value.location, "{} does not fit an integer", value.real);
  if (value.isLiteral() && !value.is(Kind::HugeInt))
    return {.kind = Kind::Int, .integer = value.is(Kind::Float) ? static_cast<int64_t>(value.real) : value.integer};
  if (!value.isNumber())
    value.mismatch("a number");
  return value.isLiteral() ? value : Value::of(typer_.construct(value, value.expr->type.bits == 64 ? kInt64 : kInt32));
}

Value IntrinsicReader::typeLimit(std::string_view name, const Arguments& args) {
  const DataType type = evaluate(args.at(0, "dtype")).asType();
  if (name == "infinity" ? !type.isFloat() : !type.isNumeric())
    fail(args.location, "{} has no {}", type.name(), name);
  if (name == "infinity")
    return Value::of(b.real(HUGE_VAL, type));
  return Value::of(
      b.broadcast(b.constant(name == "min_value" ? lowestOf(type.element()) : highestOf(type.element())), type.lanes));
}

Value IntrinsicReader::vector(std::string_view name, const Arguments& args) {
  std::vector<Value> values = evaluateAll(args.positional);
  if (name.starts_with("vector") && !values.empty() && values[0].is(Kind::String))
    values.erase(values.begin());
  // Each lane of an operand is taken apart from the others, and its calls must be made once.
  std::vector<Expr> bindings;
  const bool hasList = !values.empty() && values[0].is(Kind::List);
  bindEffects(b, hasList ? std::span(values[0].items) : std::span(values), bindings);
  return Value::of(withBindings(b, std::move(bindings), vectorOf(name, values, args.location)));
}

Expr IntrinsicReader::vectorOf(std::string_view name, std::span<const Value> values, Location where) {
  const auto laneCount = [&](int64_t count) {
    if (count < 1 || count > kMaxLanes)
      fail(where, "a vector has from 1 to {} lanes, not {}", kMaxLanes, count);
    return static_cast<int>(count);
  };
  if (name == "Ramp" || name == "ramp" || name == "Broadcast" || name == "broadcast") {
    requireOperands(name, values.size(), name.ends_with("amp") ? 3 : 2, where);
    const int lanes = laneCount(values.back().asConstant());
    const DataType type =
        typer_.apply(Op::Select, {Value::of(b.boolean(true)), values[0], values[values.size() - 2]}, where)
            ->type.element();
    const Expr base = typer_.toType(values[0], type);
    if (values.size() == 3 && type.isBool())
      values[0].mismatch("a number");
    if (values.size() == 2 || lanes == 1)
      return b.broadcast(base, lanes);
    return b.apply(Op::Ramp, type.withLanes(lanes), {base, typer_.toType(values[1], type)});
  }
  const bool picks = !name.starts_with("vector");
  if (picks)
    requireOperands(name, values.size(), 2, where);
  std::vector<Expr> lanes;
  for (const Value& source : picks ? values[0].asList() : values) {
    const Expr whole = typer_.toExpr(source);
    if (!whole->type.isNumeric() || (!lanes.empty() && whole->type.element() != lanes[0]->type))
      source.mismatch("numbers of one type");
    for (int i = 0; i < whole->type.lanes; ++i)
      lanes.push_back(b.lane(whole, i));
  }
  std::vector<Expr> chosen = picks ? std::vector<Expr>() : lanes;
  for (const Value& position : picks ? values[1].asList() : std::span<const Value>()) {
    if (static_cast<size_t>(position.asConstant()) >= lanes.size())
      fail(position.location, "lane {} is out of range for {} lanes", position.asConstant(), lanes.size());
    chosen.push_back(lanes[static_cast<size_t>(position.asConstant())]);
  }
  Exprs result = chosen;
  if (name == "vectorlow" || name == "vectorhigh")
    result = name == "vectorlow" ? result.first(result.size() / 2) : result.last(result.size() / 2);
  laneCount(static_cast<int64_t>(result.size()));
  return b.apply(Op::Vector, result);
}

/// `T.var(dtype)`, or one that takes a name first, such as `T.Var(name, dtype)`. The name in Python is the one kept.
Value IntrinsicReader::declareSize(std::string_view name, const Arguments& args) {
  const std::string_view own = takeName("v");
  if (name == "buffer_var")
    return Value::of(sizes_.declare(own, kHandle));
  if (const Syntax* given = args.find(1, "dtype"))
    return Value::of(sizes_.declare(own, evaluate(*given).asType()));
  const Syntax* first = name == "var" ? args.find(0, "dtype") : nullptr;
  return Value::of(sizes_.declare(own, first != nullptr ? typeNamed(evaluate(*first).text).value_or(kInt32) : kInt32));
}

Value IntrinsicReader::helperValue(std::string_view name, const Arguments& args) {
  if (name == "tvm_warp_activemask")
    return Value::of(b.integer(-1, kUInt32));
  const Syntax& first = args.at(0, "value");
  if (name == "comm_reducer") {
    const Value identities = evaluate(args.at(1, "identity"));
    if (!first.is(SyntaxKind::Lambda) || first.parts.size() != 2 * identities.asList().size() + 1 ||
        first.parts.size() == 1)
      fail(first.location, "a reducer needs a lambda with two parameters for each identity");
    return {.kind = Kind::Reducer, .syntax = &first, .items = {identities.asList().begin(), identities.asList().end()}};
  }
  Value value = evaluate(first);
  if (name.starts_with("Range")) {
    const Value second = evaluate(args.at(1, "end"));
    return read_.expressions.rangeOf(value,
                                     name == "Range" ? second : typer_.binary("+", value, second, args.location));
  }
  if (name == "len") {
    if (value.is(Kind::Buffer) && !shapeOf(value).empty())
      return Value::of(shapeOf(value)[0]);
    if (value.isVector())
      return {.kind = Kind::Int, .integer = value.expr->type.lanes};
    if (!value.is(Kind::List))
      value.mismatch("a list, a vector or a buffer");
    return {.kind = Kind::Int, .integer = std::ssize(value.items)};
  }
  if (name == "address_of") {
    value.expr = read_.helpers.originalArgument(value.expr);
    if (value.is(Kind::Buffer) && value.items.empty())
      value = Value::of(b.load(value.buffer, std::vector(value.buffer->shape.size(), b.integer(0))));
    if (!value.is(Kind::Expression) || value.expr->op != Op::Load || value.expr->type != value.expr->buffer->type)
      value.mismatch("one element of a buffer");
    return Value::of(b.access(Op::AddressOf, value.expr->buffer, value.expr->args));
  }
  if (name == "float") {
    const Expr number = typer_.construct(value, kFloat64);
    if (number->op != Op::Const)
      return value.expr->type.isFloat() ? value : Value::of(typer_.construct(value, kFloat32));
    return {.kind = Kind::Float, .real = number->scalar().asFloat()};
  }
  value.syntax = name == "meta_var" && (value.isNumber() || value.is(Kind::List)) ? &first : value.syntax;
  return value;
}

Value IntrinsicReader::construct(DataType type, const Arguments& args) {
  if (args.positional.empty() || type.isHandle())
    return Value::of(sizes_.declare(takeName("v"), type));
  args.allow(type.lanes);
  const std::vector<Value> parts =
      type.isVector() ? evaluateAll(args.positional) : std::vector{evaluate(*args.positional[0])};
  if (parts.size() == 1 && !parts[0].is(Kind::List))
    return Value::of(typer_.construct(parts[0], type));
  if (!type.isVector())
    parts[0].mismatch("a value");
  std::vector<Value> converted;
  for (const Value& part : parts)
    forEachLeaf(part,
                [&](const Value& leaf) { converted.push_back(Value::of(typer_.construct(leaf, type.element()))); });
  const Value lanes = read_.vectors.joined(converted, args.location);
  if (lanes.expr->type != type)
    fail(args.location, "{} has {} lanes, but is given {}", type.name(), type.lanes, lanes.expr->type.lanes);
  return lanes;
}

} // namespace tirc
