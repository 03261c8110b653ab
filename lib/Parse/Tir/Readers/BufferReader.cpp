#include "Parse/Tir/Readers/BufferReader.h"

#include "IR/Printer.h"
#include "Parse/Tir/Devices.h"
#include "Parse/Tir/Readers/AccessReader.h"
#include "Parse/Tir/Readers/BlockReader.h"
#include "Parse/Tir/Readers/ExpressionReader.h"
#include "Parse/Tir/Readers/ImageReader.h"
#include "Parse/Tir/Readers/ListReader.h"
#include "Parse/Tir/Readers/MatrixReader.h"
#include "Parse/Tir/Shapes.h"
#include "Support/Base64.h"
#include "Support/Integers.h"
#include "Support/Limits.h"

namespace tirc {
namespace {

Scope scopeNamed(const Value& name) {
  const std::string_view text = name.asString();
  if (text.empty() || text == "global")
    return Scope::Global;
  if (text == "shared" || text == "shared.dyn")
    return Scope::Shared;
  if (text == "local" || std::ranges::count(kFragmentScopes, text) != 0)
    return Scope::Local;
  fail(name.location, "the storage scope '{}' is not supported{}", text,
       suggestion(text, std::array<std::string_view, 3>{"global", "shared", "local"}));
}

DataType elementType(const Value& name) {
  const DataType type = name.asType();
  if (!type.isNumeric())
    fail(name.location, "a buffer of {} is not supported", type.name());
  return type;
}

} // namespace

struct BufferReader::BufferFields {
  std::vector<Expr> shape;
  std::vector<Expr> strides;
  Buffer rest;

  [[nodiscard]] Buffer describe() const {
    Buffer description = rest;
    description.shape = shape;
    description.strides = strides;
    return description;
  }
};

BufferReader::BufferFields BufferReader::bufferFields(const Arguments& args, size_t first) {
  args.allow(first + 10,
             {"param", "shape", "dtype", "data", "strides", "elem_offset", "scope", "align", "offset_factor",
              "buffer_type", "axis_separators", "annotations", "layout", "name", "vdevice", "contents", "format"});
  BufferFields fields{.rest = {.type = kFloat32}};
  if (const Syntax* layout = args.find("layout"); layout != nullptr && layout->text != "default")
    fail(layout->location, "buffer layouts other than row-major are not supported");
  fields.shape = read_.expressions.extents(args.at(first, "shape"));
  if (const Syntax* type = args.find(first + 1, "dtype"))
    fields.rest.type = elementType(evaluate(*type));
  if (const Syntax* data = args.find(first + 2, "data")) {
    const Value pointer = evaluate(*data);
    if (pointer.is(Kind::String))
      fields.rest.scope = scopeNamed(pointer);
    else
      fields.rest.data = typer_.toType(pointer, kHandle);
  }
  if (const Syntax* strides = args.find(first + 3, "strides"))
    fields.strides = read_.expressions.extents(*strides);
  if (!fields.strides.empty() && fields.strides.size() != fields.shape.size())
    fail(args.location, "a shape of rank {} is given {} strides", fields.shape.size(), fields.strides.size());
  if (const Syntax* offset = args.find(first + 4, "elem_offset"))
    if (const Expr value = b.product(read_.expressions.extents(*offset)); !isConstant(value, 0))
      fields.rest.offset = value;
  if (const Syntax* scope = args.find(first + 5, "scope"))
    fields.rest.scope = scopeNamed(evaluate(*scope));
  if (const Syntax* device = args.find("vdevice"))
    fields.rest.device = deviceNamed(context_.devices, evaluate(*device));
  return fields;
}

Value BufferReader::allocate(const Buffer& description) {
  Buffer named = description;
  named.name = takeName("buffer");
  named.data = b.var(named.name, kHandle);
  for (const Expr extent : named.shape)
    if (constantOf(extent).value_or(0) < 0)
      fail(b.location, "'{}' has a negative dimension", named.name);
  const Buffer* buffer = b.buffer(named);
  storageScopes_[buffer->data] = buffer->scope;
  // Shared storage may be padded. Any other layout is a view of plain storage.
  if ((!buffer->strides.empty() || buffer->offset != nullptr) &&
      !(buffer->scope == Scope::Shared && isPadded(buffer))) {
    std::vector<Expr> last;
    for (const Expr extent : buffer->shape)
      last.push_back(b.sub(extent, 1));
    const Expr size = b.add(b.flatIndex(buffer, last), 1);
    code_.emit(b.alloc(b.buffer({named.name, named.data, named.type, named.scope, {&size, 1}})));
    code_.emit(b.view(buffer));
  } else {
    code_.emit(b.alloc(buffer));
  }
  return Value::of(buffer);
}

Value BufferReader::declareView(Buffer description, Location where) {
  description.name = takeName("view");
  if (const Expr address = description.data; address->op == Op::AddressOf) {
    const int from = address->buffer->type.bytes();
    if (from % description.type.bytes() != 0)
      fail(where, "a view from an element's address must not have wider elements");
    const Expr start = b.mul(b.flatIndex(address->buffer, address->args), from / description.type.bytes());
    description.offset =
        code_.defineLet("offset", description.offset != nullptr ? b.add(start, description.offset) : start);
    description.data = address->buffer->data;
  }
  if (description.data->op != Op::Var)
    fail(where, "a view needs the pointer of a buffer or of a parameter");
  description.scope = storageScopes_[description.data];
  // TVM leaves variables that no longer exist in the length of a flattened view.
  std::vector<Expr> shape(description.shape.begin(), description.shape.end());
  if (!shape.empty() && sizes_.holdsUnbound(shape[0]))
    shape[0] = b.integer(kUnknownExtent);
  description.shape = shape;
  const Buffer* buffer = b.buffer(description);
  code_.emit(b.view(buffer));
  return Value::of(buffer);
}

Value BufferReader::declareBuffer(std::string_view name, const Arguments& args) {
  if (name.ends_with("_scalar")) {
    Buffer description{.type = kFloat32, .scope = name == "shared_scalar" ? Scope::Shared : Scope::Local};
    if (const Syntax* type = args.find(0, "dtype"))
      description.type = elementType(evaluate(*type));
    if (name == "decl_scalar")
      description.data = typer_.toType(evaluate(args.at(1, "data")), kHandle);
    if (const Syntax* offset = args.find(3, "elem_offset"))
      description.offset = index(*offset);
    Value scalar = description.data != nullptr ? declareView(description, args.location) : allocate(description);
    scalar.kind = Kind::Variable;
    return scalar;
  }
  const Setting lenient(sizes_.unboundNames, UnboundNames::Allow);
  BufferFields fields = bufferFields(args, 0);
  if (name == "alloc_shared" || name == "alloc_local")
    fields.rest.scope = name == "alloc_shared" ? Scope::Shared : Scope::Local;
  const bool isPlain = fields.rest.data == nullptr && fields.strides.empty() && fields.rest.offset == nullptr;
  if (const Syntax* format = args.find("format"); format != nullptr && (!isPlain || args.find("contents") != nullptr))
    fail(format->location, "only a parameter or a dense allocation can have an image format");
  if (fields.rest.data != nullptr)
    return declareView(fields.describe(), args.location);
  if (const Syntax* contents = args.find("contents")) {
    const std::string bytes = decodeBase64(evaluate(*contents).asString()).value_or("");
    const Buffer plain = fields.describe();
    if (saturatingMul(constantSize(&plain).value_or(-1), plain.type.bytes()) != std::ssize(bytes) ||
        plain.type.isVector() || plain.scope != Scope::Global || !plain.strides.empty() || plain.offset != nullptr ||
        code_.place.isInThread)
      fail(contents->location, "the contents must be the bytes of a whole, dense, global buffer, in Base64");
    fields.rest.contents = b.save(bytes);
  }
  Value made = allocate(fields.describe());
  read_.matrices.noteScope(made.buffer, args.find(5, "scope"));
  read_.images.declare(made.buffer, args);
  return made;
}

Value BufferReader::allocateRaw(std::string_view /*name*/, const Arguments& args) {
  const Expr size = b.product(read_.expressions.extents(args.at(0, "extents")));
  Buffer description{.type = elementType(evaluate(args.at(1, "dtype"))), .shape = {&size, 1}};
  if (const Syntax* scope = args.find(2, "scope"))
    description.scope = scopeNamed(evaluate(*scope));
  const Buffer* buffer = allocate(description).buffer;
  read_.matrices.noteScope(buffer, args.find(2, "scope"));
  return Value::of(buffer->data);
}

Value BufferReader::allocateConstant(std::string_view /*name*/, const Arguments& args) {
  // A table this small is kept in each thread, where unrolling can fold it away.
  constexpr size_t kLargestLocalTable = 32;
  const Expr size = b.product(read_.expressions.extents(args.at(2, "extents")));
  const DataType type = elementType(evaluate(args.at(1, "dtype")));
  const Value table = evaluate(args.at(0, "data"));
  if (!isConstant(size, static_cast<int64_t>(table.asList().size())))
    fail(table.location, "{} values do not fill a table of {}", table.asList().size(), print(size));
  std::vector<Expr> elements;
  for (const Value& item : table.asList())
    elements.push_back(typer_.toType(item, type));
  if (elements.size() > kLargestLocalTable && std::ranges::all_of(elements, [](Expr e) { return e->op == Op::Const; }))
    return Value::of(read_.lists.constantTable(takeName("table"), {&size, 1}, elements)->data);
  const Buffer* buffer = allocate({.type = type, .scope = Scope::Local, .shape = {&size, 1}}).buffer;
  for (int64_t position = 0; const Expr element : elements)
    code_.emit(b.store(buffer, {b.integer(position++)}, element));
  return Value::of(buffer->data);
}

void BufferReader::matchExpr(Expr pattern, Expr actual, std::string_view what) {
  if (sizes_.isUnbound(pattern))
    sizes_.bind(pattern, b.cast(pattern->type, actual));
  else if (const std::optional<int64_t> difference = constantDifference(pattern, actual); difference.value_or(0) != 0)
    fail(b.location, "{} is {}, not {}", what, print(actual), print(pattern));
  else if (!difference && !code_.place.isInThread && !read_.blocks.isInBlock())
    code_.emit(b.assertion(b.eq(pattern, actual), fmt::format("{} must equal {}", what, print(actual))));
}

void BufferReader::bufferParameter(size_t index, const Arguments& args, size_t first) {
  Parameter& parameter = context_.function->parameters[index];
  const Setting introducing(sizes_.unboundNames, UnboundNames::Introduce);
  BufferFields fields = bufferFields(args, first);
  fields.rest.name = takeName(parameter.var->name);
  fields.rest.data = parameter.var;
  for (const Expr extent : fields.shape) {
    if (constantOf(extent).value_or(0) < 0)
      fail(args.location, "'{}' has a negative dimension", fields.rest.name);
    sizes_.giveTo(*context_.function, extent);
  }
  // Tensors are passed whole and dense, which settles the strides and the offset.
  for (size_t i = 0; i < fields.strides.size(); ++i)
    matchExpr(fields.strides[i], b.product(std::span(fields.shape).subspan(i + 1)),
              fmt::format("tensors are passed dense, so stride {} of '{}'", i, fields.rest.name));
  if (fields.rest.offset != nullptr)
    matchExpr(fields.rest.offset, b.integer(0),
              fmt::format("tensors are passed whole, so the offset of '{}'", fields.rest.name));
  fields.strides.clear();
  fields.rest.offset = nullptr;
  parameter.buffer = b.buffer(fields.describe());
  parameter.format = read_.images.declare(parameter.buffer, args);
  storageScopes_[parameter.var] = fields.rest.scope;
}

Value BufferReader::matchBuffer(std::string_view /*name*/, const Arguments& args) {
  const Syntax& source = args.at(0, "param");
  if (source.is(SyntaxKind::Subscript) || evaluate(source).is(Kind::Buffer))
    return matchRegion(args);
  const Expr handle = typer_.toType(evaluate(source), kHandle);
  const auto parameter = std::ranges::find(context_.function->parameters, handle, &Parameter::var);
  if (parameter == context_.function->parameters.end() || parameter->buffer != nullptr)
    fail(source.location, "T.match_buffer takes a handle parameter that has no buffer yet, or a region of a buffer");
  bufferParameter(static_cast<size_t>(parameter - context_.function->parameters.begin()), args, 1);
  return Value::of(parameter->buffer);
}

Value BufferReader::matchRegion(const Arguments& args) {
  const Syntax& source = args.at(0, "param");
  if (const Syntax* format = args.find("format"))
    fail(format->location, "a region has the format of its image, and cannot be given one");
  const bool isWhole = !source.is(SyntaxKind::Subscript);
  const Value parent = evaluate(isWhole ? source : source[0]);
  if (!parent.is(Kind::Buffer))
    parent.mismatch("a buffer");
  const std::vector<Expr> shape = shapeOf(parent);
  const auto items =
      !isWhole && source[1].is(SyntaxKind::Tuple) ? source[1].parts : source.parts.subspan(isWhole ? 0 : 1);
  if (!isWhole && items.size() != shape.size())
    fail(source.location, "'{}' has rank {}, but is given {} indices", parent.buffer->name, shape.size(), items.size());
  Value match = parent;
  for (size_t i = match.items.size(); i < parent.buffer->shape.size(); ++i)
    match.items.push_back(Value::range(b.integer(0), parent.buffer->shape[i]));
  for (size_t i = 0; !isWhole && i < items.size(); ++i) {
    const Syntax& item = *items[i];
    const auto bound = [&](size_t part, Expr fallback) {
      return Value::of(item.parts[part] != nullptr ? index(item[part]) : fallback);
    };
    const Value range = item.is(SyntaxKind::Slice)
                            ? read_.expressions.rangeOf(bound(0, b.integer(0)), bound(1, shape[i]))
                            : Value::range(index(item), b.integer(1));
    Value& outer = match.items[match.items.size() - items.size() + i];
    const Expr origin = b.add(outer.items[0].expr, range.items[0].expr);
    outer = Value::range(origin->has(kIsStateful) ? code_.defineLet("origin", origin) : origin, range.items[1].expr);
  }
  match.integer = static_cast<int64_t>(shape.size());
  if (args.find(1, "shape") == nullptr)
    return match;
  const Setting introducing(sizes_.unboundNames, UnboundNames::Introduce);
  const BufferFields fields = bufferFields(args, 1);
  if (fields.shape.size() > shape.size() ||
      (args.find(2, "dtype") != nullptr && fields.rest.type != parent.buffer->type))
    fail(args.location, "this match has a higher rank or another type than its region of '{}'", parent.buffer->name);
  match.integer = static_cast<int64_t>(fields.shape.size());
  const std::vector<Expr> actualShape = shapeOf(match);
  const std::vector<Expr> actualStrides = stridesOf(b, match);
  for (size_t i = 0; i < fields.shape.size(); ++i)
    matchExpr(fields.shape[i], actualShape[i], "the region's extent");
  for (size_t i = 0; i < fields.strides.size(); ++i)
    matchExpr(fields.strides[i], actualStrides[i], "the region's stride");
  if (fields.rest.offset != nullptr)
    matchExpr(fields.rest.offset, offsetOf(b, match), "the region's offset");
  return match;
}

Value BufferReader::bufferMethod(const Value& buffer, std::string_view name, const Arguments& args) {
  if (name == "vload" || name == "vstore")
    return read_.accesses.maskedAccess(buffer, name == "vstore", args);
  if (name == "level")
    return read_.images.level(buffer, args);
  if (name != "view" && name != "permute")
    fail(args.location, "a buffer's method '{}' is not supported", name);
  args.allow(kMaxRank);
  std::vector<Value> values = evaluateAll(args.positional);
  if (values.size() == 1 && values[0].is(Kind::List))
    values = std::vector(values[0].items);
  const std::vector<Expr> shape = shapeOf(buffer);
  BufferFields fields{.rest = *buffer.buffer};
  if (name == "permute") {
    const std::vector<Expr> strides = stridesOf(b, buffer);
    for (const Value& axis : values) {
      const auto position = static_cast<size_t>(axis.asConstant());
      if (position >= shape.size() || values.size() != shape.size())
        fail(axis.location, "permute takes an order of the buffer's {} axes", shape.size());
      fields.shape.push_back(shape[position]);
      fields.strides.push_back(strides[position]);
    }
    fields.rest.offset = offsetOf(b, buffer);
  } else if (!buffer.items.empty() || !buffer.buffer->strides.empty() || buffer.buffer->offset != nullptr) {
    fail(args.location, "view is supported on a whole, dense buffer only");
  } else if (values.size() == 1 && !values[0].isNumber() && !shape.empty()) {
    fields.rest.type = elementType(values[0]);
    fields.shape = shape;
    fields.shape.back() = b.floorDiv(b.mul(shape.back(), buffer.buffer->type.bytes()), fields.rest.type.bytes());
  } else {
    for (const Value& extent : values)
      fields.shape.push_back(read_.expressions.rangeOf(extent).items[1].expr);
    const Expr given = b.mul(b.product(fields.shape), -1);
    for (Expr& extent : fields.shape)
      if (isConstant(extent, -1) && !isConstant(given, 0))
        extent = b.floorDiv(b.product(shape), given);
  }
  return declareView(fields.describe(), args.location);
}

const Buffer* BufferReader::allocateVariable(std::string_view name, DataType type) {
  const Buffer* variable = b.newVariable(name, type);
  storageScopes_[variable->data] = Scope::Local;
  code_.emit(b.alloc(variable));
  return variable;
}

} // namespace tirc
