#include "Parse/Tir/Readers/AccessReader.h"

#include "IR/Printer.h"
#include "Parse/Tir/Readers/ListReader.h"
#include "Parse/Tir/Shapes.h"
#include "Support/Limits.h"

namespace tirc {
namespace {

Value listOf(Exprs exprs) {
  Value list{.kind = Value::Kind::List};
  for (const Expr e : exprs)
    list.items.push_back(Value::of(e));
  return list;
}

} // namespace

Expr laneOfIndex(Builder& b, Expr index, int lane) {
  return index->op == Op::Ramp ? b.add(index->args[0], b.mul(index->args[1], lane)) : b.lane(index, lane);
}

bool AccessReader::hasOuterSlice(const Syntax& index) {
  return index.is(SyntaxKind::Tuple) && !index.parts.empty() &&
         std::ranges::count(index.parts.first(index.parts.size() - 1), SyntaxKind::Slice, &Syntax::kind) != 0;
}

Value AccessReader::bufferAttribute(const Value& buffer, const Syntax& attribute) {
  constexpr std::array<std::string_view, 5> kKnown{"data", "shape", "strides", "elem_offset", "dtype"};
  if (attribute.text == "source") // TVM 0.27 takes a buffer of one element for that element, whose source it is.
    return buffer;
  if (attribute.text == "data")
    return Value::of(buffer.buffer->data);
  if (attribute.text == "shape" || attribute.text == "strides")
    return listOf(attribute.text == "shape" ? shapeOf(buffer) : stridesOf(b, buffer));
  if (attribute.text == "elem_offset")
    return Value::of(offsetOf(b, buffer));
  if (attribute.text == "dtype")
    return {.kind = Kind::String, .text = b.save(buffer.buffer->type.name())};
  fail(attribute.location, "a buffer's '{}' is not supported{}", attribute.text, suggestion(attribute.text, kKnown));
}

Value AccessReader::maskedAccess(const Value& buffer, bool isStore, const Arguments& args) {
  std::vector<Expr> indices = indicesOf(buffer, args.at(0, "begin"));
  const Value value = isStore ? evaluate(args.at(1, "value")) : Value{};
  const Syntax* type = isStore ? nullptr : args.find(1, "dtype");
  const int wanted = (isStore ? typer_.toExpr(value)->type : type != nullptr ? evaluate(*type).asType() : kVoid).lanes;
  if (!indices.empty() && !indices.back()->type.isVector() && wanted > buffer.buffer->type.lanes)
    indices.back() =
        b.apply(Op::Ramp, indices.back()->type.withLanes(wanted), {indices.back(), b.integer(1, indices.back()->type)});
  const Expr whole = b.load(buffer.buffer, indices);
  const Syntax* predicate = args.find(2, "predicate");
  if (whole->type.lanes > kMaxLanes || (predicate != nullptr && (buffer.buffer->type.isVector() || indices.empty())))
    fail(args.location, "this vector access is not supported on '{}'", buffer.buffer->name);
  if (predicate == nullptr) {
    if (isStore)
      code_.store(buffer.buffer, indices, value);
    return isStore ? Value{} : Value::of(whole);
  }
  const Expr mask = typer_.toType(evaluate(*predicate), kBool.withLanes(whole->type.lanes));
  if (!isStore)
    return Value::of(b.ifThenElse(mask, whole, b.integer(0, whole->type)));
  const Expr values =
      code_.defineLet("values", b.ifThenElse(mask, typer_.toType(value, whole->type), b.integer(0, whole->type)));
  const Expr active = code_.defineLet("mask", mask);
  const Expr positions = code_.defineLet("positions", indices.back());
  for (int i = 0; i < whole->type.lanes; ++i) {
    indices.back() = b.lane(positions, i);
    code_.emit(b.ifThen(b.lane(active, i), b.store(buffer.buffer, indices, b.lane(values, i))));
  }
  return {};
}

Expr AccessReader::sliceIndex(const Syntax& slice, Expr extent) {
  const Expr start = slice.parts[0] != nullptr ? index(slice[0]) : b.integer(0);
  const std::optional<int64_t> length = constantDifference(slice.parts[1] != nullptr ? index(slice[1]) : extent, start);
  const int64_t step = slice.parts[2] != nullptr ? evaluate(slice[2]).asConstant() : 1;
  const bool isSmall =
      length && *length > -kMaxElements && *length < kMaxElements && step > -kMaxElements && step < kMaxElements;
  const int64_t lanes = isSmall && step != 0 ? (*length + step - (step > 0 ? 1 : -1)) / step : 0;
  if (lanes < 1 || lanes > kMaxLanes)
    fail(slice.location, "a slice is a vector, and needs a constant length from 1 to {}", kMaxLanes);
  const std::optional<int64_t> first = constantOf(start);
  const int64_t size = constantOf(extent).value_or(0);
  if (first && size > 0 && lanes > 1 && (*first < 0 || *first >= size || *first + (lanes - 1) * step >= size))
    context_.warnings.add(
        slice.location,
        "this slice reaches outside its axis of size {}, where Python would cut it short or count from the end", size);
  return lanes == 1
             ? start
             : b.apply(Op::Ramp, start->type.withLanes(static_cast<int>(lanes)), {start, b.integer(step, start->type)});
}

std::vector<Expr> AccessReader::indicesOf(const Value& buffer, const Syntax& index, bool allowsOuterSlice) {
  const std::vector<Expr> shape = shapeOf(buffer);
  const Syntax* single = &index;
  const auto items = index.is(SyntaxKind::Tuple) ? index.parts : std::span(&single, 1);
  std::vector<Expr> indices;
  for (const Syntax* item : items) {
    if (item->is(SyntaxKind::Slice)) {
      indices.push_back(sliceIndex(*item, indices.size() < shape.size() ? shape[indices.size()] : b.integer(1)));
      continue;
    }
    const Value value = evaluate(item->is(SyntaxKind::Starred) ? (*item)[0] : *item);
    for (const Value& part : value.asList())
      indices.push_back(typer_.toIndex(part));
  }
  const std::string_view name = buffer.buffer->name;
  if (shape.empty() && indices.size() == 1 && isConstant(indices[0], 0))
    indices.clear();
  if (indices.size() != shape.size())
    fail(index.location, "'{}' has rank {}, but is given {} {}", name, shape.size(), indices.size(),
         indices.size() == 1 ? "index" : "indices");
  const size_t dropped = buffer.items.empty() ? 0 : buffer.items.size() - indices.size();
  indices.insert(indices.begin(), dropped, b.integer(0));
  for (size_t i = 0; i < indices.size(); ++i) {
    const Expr given = indices[i];
    if (!buffer.items.empty())
      indices[i] = b.add(buffer.items[i].items[0].expr, given);
    if (i < dropped)
      continue;
    const size_t axis = i - dropped;
    const Syntax& item = *items[std::min(axis, items.size() - 1)];
    if (given->type.isVector() && i + 1 < indices.size() && !(allowsOuterSlice && item.is(SyntaxKind::Slice)))
      fail(item.location, "only the last index may be a vector{}", allowsOuterSlice ? "" : " or a slice");
    const int64_t position = constantOf(given).value_or(0);
    const int64_t extent = constantOf(shape[axis]).value_or(kUnknownExtent);
    if ((position >= 0 && (extent <= 0 || position < extent)) || item.headName() == "unchecked")
      continue;
    if (indices[i]->op == Op::Const) // The builder shares its small constants.
      indices[i] = b.constant(indices[i]->scalar());
    strayIndices_[indices[i]] = {item.location,
                                 fmt::format("index {} is out of range for '{}', whose axis {} has size {}", position,
                                             name, axis, print(shape[axis]))};
  }
  return indices;
}

void AccessReader::refuseStrayIndices(Expr e) const {
  if (const auto stray = strayIndices_.find(e); stray != strayIndices_.end())
    throwError(stray->second.first, stray->second.second);
  // A load whose value Select discards is no error.
  for (const Expr arg : e->op == Op::Select ? e->args.first(1) : e->args)
    refuseStrayIndices(arg);
}

/// The builder has by now dropped whatever stood under a constant condition.
void AccessReader::refuseStrayIndices(Stmt code) const {
  if (strayIndices_.empty())
    return;
  for (const Expr e : code->exprs)
    refuseStrayIndices(e);
  if (code->kind == StmtKind::For && constantOf(code->extent()).value_or(1) <= 0)
    return;
  for (const Stmt child : code->children)
    refuseStrayIndices(child);
}

Value AccessReader::element(const Syntax& e, const Value& buffer) {
  const bool isTableRow = !buffer.buffer->contents.empty() && !buffer.items.empty() && buffer.integer > 0;
  if (isTableRow && !e[1].is(SyntaxKind::Tuple) && !e[1].is(SyntaxKind::Slice))
    return read_.lists.tableItem(buffer, evaluate(e[1]));
  std::vector<Expr> indices = indicesOf(buffer, e[1], true);
  if (!indices.empty() && indices.back()->type.lanes * buffer.buffer->type.lanes > kMaxLanes)
    fail(e.location, "this access exceeds the limit of {} lanes", kMaxLanes);
  const auto isSlice = [](Expr given) { return given->type.isVector(); };
  const auto outer = std::ranges::find_if(indices, isSlice);
  if (indices.end() - outer <= 1)
    return {.kind = Kind::Expression, .expr = b.load(buffer.buffer, indices), .exactTable = buffer.exactTable};

  if (std::ranges::any_of(indices, [](Expr given) { return given->has(kHasEffect); }))
    fail(e.location, "beside a slice of an outer dimension, an index cannot hold a call; assign it to a name first");
  const Expr slice = *outer;
  std::vector<Expr> parts;
  for (int i = 0; i < slice->type.lanes; ++i) {
    *outer = laneOfIndex(b, slice, i);
    parts.push_back(b.load(buffer.buffer, indices));
  }
  if (std::ranges::any_of(std::span(indices).first(indices.size() - 1), isSlice))
    fail(e.location, "of two slices, one must be along the last dimension");
  return parts[0]->type.isVector() ? listOf(parts) : Value::of(b.apply(Op::Vector, parts));
}

Value AccessReader::whole(const Value& buffer) {
  const std::vector<Expr> shape = shapeOf(buffer);
  const auto isShort = [](Expr extent) {
    const int64_t length = constantOf(extent).value_or(0);
    return length >= 1 && length <= kMaxLanes;
  };
  if (shape.size() > 2 || !std::ranges::all_of(shape, isShort))
    fail(buffer.location,
         "'{}' is a vector or a matrix only with one or two constant sides of at most {}; take a slice of it",
         buffer.buffer->name, kMaxLanes);
  const Location where = buffer.location;
  const std::array<const Syntax*, 3> noBounds{};
  const Syntax slice{SyntaxKind::Slice, where, {}, noBounds};
  const std::vector<const Syntax*> slices(shape.size(), &slice);
  const Syntax all{SyntaxKind::Tuple, where, {}, slices};
  if (shape.size() == 1 && buffer.buffer->type.isVector()) { // Each element is a row.
    std::vector<Expr> indices = indicesOf(buffer, all);
    const Expr rows = indices.back();
    std::vector<Expr> loads;
    for (int row = 0; row < rows->type.lanes; ++row) {
      indices.back() = laneOfIndex(b, rows, row);
      loads.push_back(b.load(buffer.buffer, indices));
    }
    return listOf(loads);
  }
  const std::array<const Syntax*, 2> parts{nullptr, &all};
  return element(Syntax{SyntaxKind::Subscript, where, {}, parts}, buffer);
}

void AccessReader::finishFunction(Stmt body) {
  refuseStrayIndices(body);
  strayIndices_.clear();
}

} // namespace tirc
