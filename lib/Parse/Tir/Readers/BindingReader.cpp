#include "Parse/Tir/Readers/BindingReader.h"

#include "IR/Walk.h"
#include "Parse/Tir/Readers/AccessReader.h"
#include "Parse/Tir/Readers/BufferReader.h"
#include "Parse/Tir/Readers/ExpressionReader.h"
#include "Parse/Tir/Readers/FunctionReader.h"
#include "Parse/Tir/Readers/NameReader.h"
#include "Parse/Tir/Readers/VectorReader.h"

namespace tirc {
namespace {

/// The names in an assignment's target, last first.
std::vector<std::string_view> namesIn(const Syntax* target) {
  std::vector<std::string_view> names;
  if (target != nullptr && target->is(SyntaxKind::Name))
    names.push_back(target->text);
  for (size_t i = target != nullptr && target->is(SyntaxKind::Tuple) ? target->parts.size() : 0; i-- > 0;)
    names.push_back((*target)[i].is(SyntaxKind::Name) ? (*target)[i].text : "v");
  return names;
}

/// Whether `value` has the type of some data that it reads, and `type` is too narrow for that. A value that is wide
/// only through a size does not count, since sizes fit 32 bits.
bool narrowsData(Expr value, DataType type) {
  const DataType own = value->type.element();
  if (own.isBool() || own.isFloat() != type.isFloat())
    return false;
  bool isData = own.isFloat();
  forEachAccess(value, [&](const Access& access) { isData |= access.buffer->type.element() == own; });
  return isData && (own.bits > type.bits || (own.bits == type.bits && own.isSigned() != type.isSigned()));
}

} // namespace

void BindingReader::assignment(const Syntax& s) {
  const Syntax* annotation = s.parts[1];
  context_.pendingNames = namesIn(&s[0]);
  if (annotation == nullptr)
    return assign(s[0], evaluate(s[2]));
  if (!s[0].is(SyntaxKind::Name))
    fail(s.location, "only a name can have an annotation");
  const bool isSubscripted = annotation->is(SyntaxKind::Subscript);
  if (annotation->headName() == "let" && s.parts[2] != nullptr) {
    const Value value = evaluate(s[2]);
    const Expr typed = isSubscripted ? typer_.toType(value, read_.functions.annotationType(annotation->parts[1], s))
                                     : typer_.toExpr(value);
    return names_.define(s[0].text, Value::of(code_.defineLet(s[0].text, typed)));
  }
  const DataType type = read_.functions.annotationType(annotation, s);
  if (s.parts[2] != nullptr)
    return assignName(s[0], evaluate(s[2]), type);
  if (!type.isNumeric())
    fail(s.location, "'{}' needs a value", s[0].text);
  const std::vector<Expr> shape = isSubscripted ? read_.expressions.extents((*annotation)[1]) : std::vector<Expr>();
  Value storage = read_.buffers.allocate({.type = type, .scope = Scope::Local, .shape = shape});
  storage.kind = isSubscripted ? Kind::Buffer : Kind::Variable;
  names_.define(s[0].text, storage);
}

void BindingReader::update(const Syntax& s) {
  Value current = evaluate(s[0]);
  if (current.is(Kind::Buffer))
    current = Value::of(
        b.load(current.buffer, read_.accesses.indicesOf(current, Syntax{SyntaxKind::Number, s.location, "0", {}})));
  const Value operand = evaluate(s[1]);
  if (!s[0].is(SyntaxKind::Subscript) || !current.is(Kind::Expression) || current.expr->op == Op::Lane ||
      current.expr->op == Op::Vector || !(operand.has(kHasCall) || current.has(kHasEffect)))
    return assign(s[0], read_.expressions.binary(s.text, current, operand, s.location));
  if (current.expr->op != Op::Load)
    fail(s.location, "only names and buffer elements can be assigned to");
  // The element is both read and written, so its indices are computed once, ahead of any call that may change them.
  const Buffer* buffer = current.expr->buffer;
  std::vector<Expr> indices;
  for (const Expr given : current.expr->args)
    indices.push_back(given->has(kIsStateful) ? code_.defineLet("index", given) : given);
  code_.store(buffer, indices, typer_.binary(s.text, Value::of(b.load(buffer, indices)), operand, s.location));
}

/// As in Python, the value is computed ahead of the indices. Only a call can tell.
void BindingReader::storeElement(const Syntax& target, Value value) {
  const Value buffer = evaluate(target[0]);
  if (buffer.isVector() || (buffer.is(Kind::Buffer) && AccessReader::hasOuterSlice(target[1])))
    return read_.vectors.assign(target, value);
  if (!buffer.is(Kind::Buffer))
    buffer.mismatch("a buffer");
  if (value.is(Kind::List))
    value = read_.vectors.asNumber(value);
  const std::vector<Expr> indices = read_.accesses.indicesOf(buffer, target[1]);
  const auto anyIndexHas = [&](uint32_t traits) {
    return std::ranges::any_of(indices, [&](Expr given) { return given->has(traits); });
  };
  if (anyIndexHas(kHasCall) || (value.has(kHasCall) && anyIndexHas(kIsStateful)))
    code_.settle("value", value);
  code_.store(buffer.buffer, indices, value);
}

void BindingReader::assign(const Syntax& target, Value value) {
  if (target.is(SyntaxKind::Name))
    return assignName(target, std::move(value), std::nullopt);
  if (target.is(SyntaxKind::Subscript))
    return storeElement(target, std::move(value));
  if (target.is(SyntaxKind::Attribute) && VectorReader::isSwizzle(target.text))
    return read_.vectors.assign(target, value);
  if (!target.is(SyntaxKind::Tuple))
    fail(target.location, "only names and buffer elements can be assigned to");
  if (value.isVector() && target.parts.size() > 1)
    value = read_.vectors.unpacked(value);
  if (value.asList().size() != target.parts.size())
    fail(target.location, "{} names are given {} values", target.parts.size(), value.asList().size());
  std::vector<Value> items(value.asList().begin(), value.asList().end());
  for (Value& item : items) // `a, b = b, a` reads both before it writes either.
    if (items.size() > 1)
      code_.settle("t", item);
  for (size_t i = 0; i < items.size(); ++i)
    assign(target[i], std::move(items[i]));
}

void BindingReader::assignName(const Syntax& target, Value value, std::optional<DataType> declared) {
  const Value* current = names_.find(target.text);
  if (value.is(Kind::Expression) && sizes_.isUnbound(value.expr)) {
    // The body repeats the declaration of a size or a parameter that the signature uses.
    const bool repeats =
        current != nullptr && current->is(Kind::Expression) && current->expr->op == Op::Var && !code_.hasOpenScope();
    if (!repeats && (current == nullptr || !current->is(Kind::Variable)))
      names_.define(target.text, std::move(value));
    return;
  }
  if (!value.isNumber() || value.syntax != nullptr) { // T.meta_var leaves its syntax.
    // Declaring a buffer anew under an outer one's name is how TVM writes a view of it.
    const bool declaresBuffer = value.buffer != nullptr && value.buffer->name == target.text;
    const bool replacesOuter = current != nullptr && code_.place.isInLoop && names_.isFromOuterScope(target.text);
    if (replacesOuter && value.is(Kind::List) && current->is(Kind::List))
      context_.warnings.add(
          target.location,
          "this '{}' is a new name that ends with this trip of the loop, where Python would keep it for the "
          "next; give each of its items a name, or use a local buffer",
          target.text);
    if (replacesOuter && !declaresBuffer && value.is(Kind::Buffer))
      context_.warnings.add(
          target.location,
          "this '{0}' is a new name that ends with this trip of the loop, where Python would keep it for the "
          "next; to swap buffers, write both steps in the loop's body",
          target.text);
    if (!declaresBuffer)
      names_.noteShadowing(target.text, target.location);
    if (value.syntax == nullptr)
      code_.settle(target.text, value);
    for (Value& item : value.items)
      if (item.is(Kind::Expression) && item.expr->has(kHasEffect))
        item.expr = code_.defineLet(target.text, item.expr);
    return names_.define(target.text, std::move(value));
  }
  const bool isStorage = current != nullptr &&
                         (current->is(Kind::Variable) ||
                          (current->is(Kind::Buffer) && current->items.empty() && constantSize(current->buffer) == 1));
  if (isStorage && (!declared || declared == current->buffer->type)) {
    if (!declared && current->is(Kind::Variable))
      warnOfConversion(target, current->buffer, value);
    names_.noteShadowing(target.text, {});
    return code_.store(current->buffer, std::vector(current->buffer->shape.size(), b.integer(0)), value);
  }
  names_.noteShadowing(target.text, target.location);
  const Expr typed = declared ? typer_.toType(value, *declared) : typer_.toExpr(value);
  if (!context_.assignments->isVariable(target, typed->type.isVector()))
    return names_.define(target.text, Value::of(typed->isLeaf() ? typed : code_.defineLet(target.text, typed)));
  const Buffer* variable = declareVariable(target.text, typed->type);
  isInferred_[variable->data] = !declared;
  code_.emit(b.store(variable, {}, typed));
  names_.define(target.text, {.kind = Kind::Variable, .buffer = variable});
}

const Buffer* BindingReader::declareVariable(std::string_view name, DataType type) {
  const Buffer* variable = read_.buffers.allocateVariable(name, type);
  isInferred_[variable->data] = true;
  return variable;
}

/// Python's names take any value, and a variable keeps its first type.
void BindingReader::warnOfConversion(const Syntax& name, const Buffer* variable, const Value& value) {
  const DataType type = variable->type.element();
  const Expr given = typer_.toExpr(value);
  const auto inferred = isInferred_.find(variable->data);
  const bool isInferred = inferred != isInferred_.end() && inferred->second;
  bool changes = (given->type.isFloat() && !type.isFloat()) || (type.isBool() && !given->type.isBool()) ||
                 (isInferred && narrowsData(given, type));
  if (given->op == Op::Const) {
    const double wanted =
        given->type.isFloat() ? given->scalar().asFloat() : static_cast<double>(given->scalar().asInt());
    changes = !type.isFloat() && given->type != type &&
              wanted != static_cast<double>(typer_.toType(value, type)->scalar().asInt());
  }
  if (changes)
    context_.warnings.add(
        name.location,
        "'{0}' is {1}{2}, so this {3} is converted to {1}, where Python would keep it; write '{0}: T.{3} = ...' "
        "where it is first assigned, or cast this value",
        name.text, type.name(), isInferred ? " after its first value" : "", given->type.element().name());
}

Value BindingReader::letBinding(std::string_view name, const Arguments& args) {
  const auto typedFor = [&](const Syntax& var, const Syntax& value) {
    if (!var.is(SyntaxKind::Name))
      fail(var.location, "expected a variable's name");
    const Value given = evaluate(value);
    const Value* declared = names_.find(var.text);
    const bool hasType = declared != nullptr && declared->is(Kind::Expression) && sizes_.isUnbound(declared->expr);
    return hasType ? typer_.toType(given, declared->expr->type) : typer_.toExpr(given);
  };
  const Syntax* where = name == "Let" ? args.find(1, "where") : nullptr;
  if (where != nullptr || (name == "let" && args.positional.size() == 3)) {
    if (where != nullptr && !where->is(SyntaxKind::Dict))
      fail(where->location, "expected a dict of variables and values");
    const Names::Scope scope(names_);
    const std::span<const Syntax* const> pairs = where != nullptr ? where->parts : args.positional.first(2);
    std::vector<Expr> parts;
    for (size_t i = 0; i < pairs.size(); i += 2) {
      const Expr value = typedFor(*pairs[i], *pairs[i + 1]);
      if (!value->type.isNumeric())
        fail(pairs[i + 1]->location, "a let expression binds numbers only");
      parts.insert(parts.end(), {b.var(pairs[i]->text, value->type), value});
      names_.define(pairs[i]->text, Value::of(parts[i]));
    }
    parts.push_back(typer_.toExpr(evaluate(args.at(where != nullptr ? 0 : 2, "expr"))));
    return Value::of(b.apply(Op::Let, parts));
  }
  const Syntax* var = name == "let" ? &args.at(0, "v") : args.find("var");
  const Syntax& value = args.at(name == "let" ? 1 : 0, "value");
  if (var != nullptr) {
    names_.define(var->text, Value::of(code_.defineLet(var->text, typedFor(*var, value))));
    return read_.names.lookUp(*var);
  }
  const std::string_view own = takeName("v");
  const Syntax* annotation = args.find(1, "type_annotation");
  const Value given = evaluate(value);
  const Expr typed = annotation != nullptr ? typer_.toType(given, read_.functions.annotationType(annotation, value))
                                           : typer_.toExpr(given);
  return {.kind = Kind::Expression, .expr = code_.defineLet(own, typed), .syntax = &value};
}

void BindingReader::bindContext(const Syntax& with) {
  context_.pendingNames = namesIn(with.parts[1]);
  Value value = evaluate(with[0]);
  if (with.parts[1] != nullptr)
    assign(with[1], std::move(value));
}

} // namespace tirc
