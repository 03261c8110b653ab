#include "Parse/Tir/Readers/ExpressionReader.h"

#include "Parse/Python/ExpressionParser.h"
#include "Parse/Tir/Readers/AccessReader.h"
#include "Parse/Tir/Readers/BufferReader.h"
#include "Parse/Tir/Readers/Builtins.h"
#include "Parse/Tir/Readers/CallReader.h"
#include "Parse/Tir/Readers/HelperReader.h"
#include "Parse/Tir/Readers/ListReader.h"
#include "Parse/Tir/Readers/NameReader.h"
#include "Parse/Tir/Readers/ShaderReader.h"
#include "Parse/Tir/Readers/VectorReader.h"
#include "Parse/Tir/Shapes.h"
#include "Support/Limits.h"

#include <cmath>
#include <numbers>

namespace tirc {
namespace {

/// A chain deeper than this is cut into named pieces, which keeps trees shallow however long it is.
constexpr int kDeepestChain = 48;
/// An instruction comes from a few nodes, so these two are loose: they only keep memory and the stack bounded until the
/// limits themselves can be checked.
constexpr uint32_t kLargestExpression = 16 * kMaxInstructions;
constexpr int kDeepestExpression = 8 * kMaxNesting;

/// Names let a list hold another many times over, so its size does not follow from the source's.
void checkListSize(const Value& list, int depth, size_t& innerLists, Location where) {
  constexpr size_t kMostInnerLists = 100'000;
  for (const Value& item : list.items) {
    if (!item.is(Value::Kind::List) && !item.is(Value::Kind::Dict))
      continue;
    if (depth == kMaxNesting || ++innerLists > kMostInnerLists)
      fail(where, "this list exceeds the limit of {} levels, or of {} lists inside it", kMaxNesting, kMostInnerLists);
    checkListSize(item, depth + 1, innerLists, where);
  }
}

} // namespace

Value ExpressionReader::expression(const Syntax& e) {
  if (context_.expansionDepth > 0 && ++context_.expandedNodes > kMaxExpandedNodes)
    fail(e.location, "macros and constants expand past the limit of {} instructions", kMaxInstructions);
  // The syntax of one expression is limited, but a helper's or a constant's goes on from where it is used.
  const Setting depth(evaluationDepth_, evaluationDepth_ + 1);
  if (evaluationDepth_ > kDeepestExpression)
    fail(e.location, "this expression is nested too deep: the limit is {}", kMaxNesting);
  b.tick();
  Value value = evaluateKind(e);
  value.location = e.location;
  if (size_t innerLists = 0; e.is(SyntaxKind::Tuple) || e.is(SyntaxKind::Dict))
    checkListSize(value, 0, innerLists, e.location);
  if (value.is(Kind::Expression) && (value.expr->size > kLargestExpression || value.expr->depth > kDeepestExpression))
    fail(e.location, "this expression exceeds the limit of {} instructions or {} levels", kMaxInstructions,
         kMaxNesting);
  return value;
}

Value ExpressionReader::evaluateKind(const Syntax& e) {
  switch (e.kind) {
  case SyntaxKind::Name: return read_.names.lookUp(e);
  case SyntaxKind::Number: return parseNumber(e);
  case SyntaxKind::String: return {.kind = Kind::String, .text = e.text};
  case SyntaxKind::Tuple: return {.kind = Kind::List, .items = evaluateAll(e.parts)};
  case SyntaxKind::Dict: return {.kind = Kind::Dict, .items = evaluateAll(e.parts)};
  case SyntaxKind::Attribute: return member(e, evaluate(e[0]));
  case SyntaxKind::Subscript: return subscript(e);
  case SyntaxKind::Call: return call(e);
  case SyntaxKind::Unary: return typer_.unary(e.text, evaluate(e[0]), e.location);
  case SyntaxKind::Chain: return chain(e);
  case SyntaxKind::Conditional: {
    const Value condition = evaluate(e[0]);
    if (condition.is(Kind::Bool))
      return evaluate(e[condition.integer != 0 ? 1 : 2]);
    return Value::of(typer_.apply(Op::IfThenElse, {condition, evaluate(e[1]), evaluate(e[2])}, e.location));
  }
  default: fail(e.location, "a slice, a lambda or '*' is not supported here");
  }
}

Value ExpressionReader::binary(std::string_view symbol, const Value& left, const Value& right, Location where) {
  if (symbol == "@")
    return read_.shaders.product(left, right, where);
  if (!left.isVector() && !right.isVector())
    return typer_.binary(symbol, left, right, where);
  const std::array operands{read_.vectors.asNumber(left), read_.vectors.asNumber(right)};
  if (symbol == "*" && (operands[0].is(Kind::List) || operands[1].is(Kind::List)))
    fail(where, "'*' multiplies lane by lane; write '@' for the product of a matrix and a vector");
  return typer_.binary(symbol, operands[0], operands[1], where);
}

Value ExpressionReader::chain(const Syntax& e) {
  Value result = evaluate(e[0]);
  Value previous; // The right operand of a comparison just made: `a < b < c` uses it twice.
  std::vector<Expr> pieces;
  for (size_t i = 1; i < e.parts.size(); i += 2) {
    const Syntax& symbol = e[i];
    Value operand = evaluate(e[i + 1]);
    if (result.is(Kind::Expression) && result.expr->depth > kDeepestChain) {
      const Expr piece = b.var("partial", result.expr->type);
      pieces.insert(pieces.end(), {piece, result.expr});
      result.expr = piece;
    }
    const bool compares = isComparison(symbol.text);
    const bool isUsedTwice = compares && i + 2 < e.parts.size() && isComparison(e[i + 2].text);
    const bool isSwapped =
        (symbol.text == ">" || symbol.text == ">=") && previous.is(Kind::None); // The IR has only '<'.
    if ((isUsedTwice && operand.has(kHasEffect)) || (isSwapped && result.has(kIsStateful) && operand.has(kIsStateful) &&
                                                     (result.has(kHasCall) || operand.has(kHasCall)))) {
      if (!previous.is(Kind::None))
        fail(operand.location,
             "a call this far into a chain of comparisons is not supported; assign it to a name first");
      std::array both{result, operand};
      bindEffects(b, both, pieces);
      std::tie(result, operand) = std::tie(both[0], both[1]);
    }
    if (compares && !previous.is(Kind::None))
      result =
          typer_.binary("and", result, typer_.binary(symbol.text, previous, operand, symbol.location), symbol.location);
    else
      result = binary(symbol.text, result, operand, symbol.location);
    previous = compares ? std::move(operand) : Value{};
  }
  return pieces.empty() ? result : Value::of(withBindings(b, std::move(pieces), result.expr));
}

Value ExpressionReader::member(const Syntax& e, const Value& object) {
  switch (object.kind) {
  case Kind::Builtin:
    if (object.text.empty())
      return {.kind = Kind::Builtin, .text = e.text};
    return {.kind = Kind::Builtin,
            .text = context_.syntaxArena.copy(std::string_view(fmt::format("{}.{}", object.text, e.text)))};
  case Kind::Namespace:
    if (object.syntax != nullptr)
      return read_.names.lookUpInModule(*object.syntax, e);
    if (e.text == "pi" || e.text == "e" || e.text == "inf") {
      const double finite = e.text == "pi" ? std::numbers::pi : std::numbers::e;
      return {.kind = Kind::Float, .real = e.text == "inf" ? HUGE_VAL : finite};
    }
    if (object.text == "tvm" && (isTirNamespace(e.text) || e.text == "script"))
      return e.text == "script" ? object : Value{.kind = Kind::Builtin};
    fail(e.location, "'{}.{}' is Python code, which tirc does not run", object.text, e.text);
  case Kind::Module:
    if (const auto& globals = context_.script.fileOf(e.location).globals;
        globals.contains(e.text) && !read_.calls.isFunction(e.text))
      if (const Syntax* helper = globals.at(e.text).back().second; helper != nullptr && helper->is(SyntaxKind::Def))
        return {.kind = Kind::Macro, .syntax = helper};
    return {.kind = Kind::Function, .text = e.text};
  case Kind::Buffer: return read_.accesses.bufferAttribute(object, e);
  default:
    if (object.is(Kind::Expression) && e.text == "dtype")
      return {.kind = Kind::String, .text = b.save(object.expr->type.name())};
    if (object.is(Kind::Expression) && object.expr->op == Op::Load && e.text == "source")
      return Value::of(object.expr->buffer);
    if (VectorReader::isSwizzle(e.text))
      if (const Value vector = read_.vectors.asNumber(object); vector.is(Kind::Expression) && vector.isNumber())
        return read_.vectors.swizzle(e, vector);
    object.mismatch(fmt::format("something with an attribute '{}'", e.text));
  }
}

Value ExpressionReader::subscript(const Syntax& e) {
  Value object = evaluate(e[0]);
  if (object.is(Kind::List)) {
    std::vector<Expr> bindings; // The calls in a list are all made, whichever item is taken.
    if (!e[1].is(SyntaxKind::Slice) && std::ranges::all_of(object.items, &Value::isNumber))
      bindEffects(b, object.items, bindings);
    const Value item = read_.lists.listItem(e, object);
    return bindings.empty() ? item : Value::of(withBindings(b, std::move(bindings), typer_.toExpr(item)));
  }
  if (object.is(Kind::Dict)) {
    const std::string_view key = evaluate(e[1]).asString();
    const Value* entry = object.find(key);
    if (entry == nullptr)
      fail(e[1].location, "this dict has no key '{}'", key);
    return *entry;
  }
  if (object.is(Kind::Buffer))
    return read_.accesses.element(e, object);
  if (!object.isVector())
    object.mismatch("a buffer");
  return read_.vectors.subscript(e, object);
}

Value ExpressionReader::call(const Syntax& e) {
  const Arguments args(e);
  const bool isWhole = &e == wholeValue_;
  Value callee;
  if (e[0].is(SyntaxKind::Attribute)) {
    const Value object = evaluate(e[0][0]);
    if (object.is(Kind::Buffer))
      return read_.buffers.bufferMethod(object, e[0].text, args);
    if (object.is(Kind::Expression) && e[0].text == "astype")
      return Value::of(typer_.construct(object, evaluate(args.at(0, "dtype")).asType()));
    callee = member(e[0], object);
    callee.location = e.location;
  } else {
    callee = evaluate(e[0]);
  }
  switch (callee.kind) {
  case Kind::Builtin: return callBuiltin(read_, callee.text, args);
  case Kind::Function: return read_.calls.callFunction(callee.text, args);
  case Kind::Macro: return read_.helpers.callHelper(callee, args, isWhole);
  default: callee.mismatch("a function");
  }
}

std::vector<Expr> ExpressionReader::extents(const Syntax& syntax) {
  const Setting unnamed(context_.pendingNames, {});
  const Value list = evaluate(syntax);
  if (list.asList().size() > kMaxRank)
    fail(syntax.location, "this shape exceeds the limit of {} dimensions", kMaxRank);
  std::vector<Expr> result;
  for (const Value& item : list.asList()) {
    const Setting introducing(sizes_.unboundNames, UnboundNames::Introduce);
    const bool isQuoted = item.is(Kind::String);
    const Expr extent =
        isQuoted ? index(*parseQuotedExpression(item.text, item.location, context_.syntaxArena)) : typer_.toIndex(item);
    if (extent->type.isVector() || extent->has(kHasEffect))
      item.mismatch("a size");
    result.push_back(extent->has(kIsStateful | kHasLetExpr) ? code_.defineLet("size", extent) : extent);
  }
  return result;
}

Value ExpressionReader::rangeOf(const Value& start, const Value& stop) {
  Expr min = typer_.toIndex(start);
  const Expr end = typer_.toIndex(stop);
  if (min->type.isVector() || end->type.isVector())
    fail(stop.location, "a range needs scalar bounds");
  // The extent uses it too, and after `end`.
  if (min->has(kHasEffect) || (min->has(kIsStateful) && end->has(kHasCall)))
    min = code_.defineLet("start", min);
  const Expr extent = b.sub(end, min);
  const std::optional<int64_t> known = constantDifference(end, min);
  return Value::range(b.cast(extent->type, min), known ? b.integer(*known, extent->type) : extent);
}

Value ExpressionReader::rangeOf(const Value& domain) {
  if (domain.is(Kind::Range))
    return domain;
  if (domain.is(Kind::List) && domain.items.size() == 2)
    return rangeOf(domain.items[0], domain.items[1]);
  return rangeOf({.kind = Kind::Int}, domain);
}

} // namespace tirc
