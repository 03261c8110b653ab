#include "Parse/Tir/Readers/VectorReader.h"

#include "Parse/Tir/Formula.h"
#include "Parse/Tir/Readers/AccessReader.h"
#include "Parse/Tir/Readers/BindingReader.h"
#include "Parse/Tir/Readers/ListReader.h"

namespace tirc {
namespace {

constexpr std::array<std::string_view, 2> kLaneLetters{"xyzw", "rgba"};

bool isMadeOf(std::string_view text, std::string_view letters) {
  return text.find_first_not_of(letters) == std::string_view::npos;
}

/// A scalar in memory, as a load, and as a lane if that load gives a whole element of a buffer of vectors.
struct LanePlace {
  Expr load;
  std::optional<int> lane;
};

LanePlace placeOfLane(Builder& b, Expr lane, Location where) {
  const Expr load = lane->op == Op::Lane ? lane->args[0] : lane;
  if (load->op != Op::Load || load->has(kHasEffect))
    fail(where, "only the lanes of a name or of a buffer's elements can be assigned to; if an index has a call, assign "
                "it to a name first");
  if (lane == load)
    return {load, std::nullopt};
  const int width = load->buffer->type.lanes;
  const auto position = static_cast<int>(lane->args[1]->bits);
  std::vector<Expr> indices(load->args.begin(), load->args.end());
  if (!indices.empty())
    indices.back() = laneOfIndex(b, indices.back(), position / width);
  return {b.load(load->buffer, indices), width > 1 ? std::optional(position % width) : std::nullopt};
}

} // namespace

Value VectorReader::construct(std::string_view /*name*/, const Arguments& args) {
  std::vector<Value> parts = evaluateAll(args.positional);
  if (!parts.empty() && parts[0].is(Kind::String)) // TVM prints the type of an intrinsic first.
    parts.erase(parts.begin());
  return joined(parts, args.location);
}

Value VectorReader::joined(std::span<const Value> parts, Location where) {
  std::vector<Value> numbers;
  for (const Value& part : parts)
    forEachLeaf(part, [&](const Value& leaf) { numbers.push_back(asNumber(leaf)); });
  Formula formula(b, numbers);
  std::vector<Value> lanes;
  for (const Value& number : numbers) {
    if (!number.isNumber())
      number.mismatch("a number");
    if (!number.isVector())
      lanes.push_back(number);
    else
      for (const Expr lane : formula.lanesOf(number.expr))
        lanes.push_back(Value::of(lane, number.location));
  }
  if (lanes.empty() || lanes.size() > kMaxLanes)
    fail(where, "a vector has from 1 to {} lanes, not {}", kMaxLanes, lanes.size());
  const auto isTyped = [](const Value& lane) { return lane.is(Kind::Expression) && !lane.expr->type.isBool(); };
  const DataType type = typer_.commonType(lanes, std::ranges::any_of(lanes, isTyped), where);
  std::vector<Expr> typed;
  typed.reserve(lanes.size());
  for (const Value& lane : lanes)
    typed.push_back(typer_.toType(lane, type));
  return formula.result(b.apply(Op::Vector, typed));
}

Value VectorReader::asNumber(const Value& value) {
  Value number = value;
  if (value.is(Kind::List) && std::ranges::all_of(value.items, &Value::isNumber))
    number = joined(value.items, value.location);
  else if (value.is(Kind::Buffer))
    number = read_.accesses.whole(value);
  number.location = value.location;
  return number;
}

bool VectorReader::isSwizzle(std::string_view attribute) { return isMadeOf(attribute, "xyzwrgba"); }

Value VectorReader::swizzle(const Syntax& attribute, const Value& vector) {
  const std::string_view letters = attribute.text;
  const std::string_view known = kLaneLetters[isMadeOf(letters, kLaneLetters[0]) ? 0 : 1];
  if (!isMadeOf(letters, known) || letters.size() > known.size())
    fail(attribute.location, "'.{}' is no swizzle: one has up to four letters, all from xyzw or all from rgba",
         letters);
  std::array operands{vector};
  Formula formula(b, operands);
  // A load stays one, so that the swizzle can be assigned to.
  const Expr given = operands[0].expr;
  const bool isRepeatable = letters.size() == 1 || (given->op == Op::Load && !given->has(kHasCollective));
  const Expr whole = isRepeatable ? given : formula.share(given);
  std::vector<Expr> lanes;
  for (const char letter : letters) {
    const size_t lane = known.find(letter);
    if (lane >= whole->type.lanes)
      fail(attribute.location, "a value of type {} has no lane '{}'", whole->type.name(), letter);
    lanes.push_back(b.lane(whole, static_cast<int>(lane)));
  }
  return formula.result(b.apply(Op::Vector, lanes));
}

Value VectorReader::laneList(Expr vector) {
  Value list{.kind = Kind::List};
  for (int lane = 0; lane < vector->type.lanes; ++lane)
    list.items.push_back(Value::of(b.lane(vector, lane)));
  return list;
}

Value VectorReader::subscript(const Syntax& e, const Value& vector) {
  std::array operands{vector, e[1].is(SyntaxKind::Slice) ? Value{} : evaluate(e[1])};
  if (const Value& position = operands[1];
      position.isLiteral() || (position.isNumber() && position.expr->op == Op::Const))
    return Value::of(b.lane(vector.expr, static_cast<int>(wrappedIndex(position, vector.expr->type.lanes))));
  Formula formula(b, operands);
  const Value lanes = laneList(operands[0].expr->op == Op::Load ? operands[0].expr : formula.share(operands[0].expr));
  if (e[1].is(SyntaxKind::Slice))
    return formula.result(joined(read_.lists.listItem(e, lanes).items, e.location).expr);
  return formula.result(typer_.toExpr(read_.lists.itemAt(lanes, operands[1], "lanes")));
}

Value VectorReader::unpacked(const Value& vector) { return laneList(code_.defineLet("vector", vector.expr)); }

/// The target is read as a value, which shows where each of its lanes is.
void VectorReader::assign(const Syntax& target, const Value& value) {
  const Value* root = names_.find(target.rootName());
  if (root == nullptr || !(root->is(Kind::Variable) || root->is(Kind::Buffer)))
    fail(target.location,
         "the lanes of '{}' cannot be assigned to; assign it to a new name, and then that name's lanes",
         target.rootName());
  Value settled = value;
  code_.settle("value", settled);
  if (target.is(SyntaxKind::Subscript) && !target[1].is(SyntaxKind::Slice) && !target[1].is(SyntaxKind::Tuple))
    if (const Expr position = index(target[1]); position->op != Op::Const)
      return assignChosenLane(target, position, settled);
  const Value places = evaluate(target);
  if (!places.is(Kind::List)) {
    if (!places.is(Kind::Expression))
      places.mismatch("a name, a buffer's element or their lanes");
    return storeLanes(places.expr, typer_.toType(asNumber(settled), places.expr->type), target.location);
  }
  if (!settled.is(Kind::List) || settled.items.size() != places.items.size())
    value.mismatch(fmt::format("a matrix of {} rows", places.items.size()));
  for (size_t row = 0; row < places.items.size(); ++row) {
    const Expr place = places.items[row].expr;
    storeLanes(place, typer_.toType(asNumber(settled.items[row]), place->type), target.location);
  }
}

void VectorReader::assignChosenLane(const Syntax& target, Expr position, const Value& value) {
  const Expr vector = evaluate(target[0]).expr;
  const int lanes = vector->type.lanes;
  const Expr chosen = b.floorMod(code_.defineLet("lane", position), lanes);
  const Expr isChosen = b.eq(b.apply(Op::Ramp, kInt32.withLanes(lanes), {b.integer(0), b.integer(1)}), chosen);
  const Expr given = b.broadcast(typer_.toType(value, vector->type.element()), lanes);
  read_.bindings.assign(target[0], Value::of(b.select(isChosen, given, vector)));
}

/// `value` reads no memory.
void VectorReader::storeLanes(Expr places, Expr value, Location where) {
  struct Write {
    Expr load;
    std::vector<Expr> lanes; ///< Null for one that keeps its value.
  };
  std::vector<Write> writes;
  for (int i = 0; i < places->type.lanes; ++i) {
    const LanePlace place = placeOfLane(b, b.lane(places, i), where);
    auto write = std::ranges::find_if(writes, [&](const Write& other) { return equal(other.load, place.load); });
    if (write == writes.end())
      write = writes.insert(write, {place.load, std::vector<Expr>(place.load->type.lanes)});
    if (std::exchange(write->lanes[static_cast<size_t>(place.lane.value_or(0))], b.lane(value, i)) != nullptr)
      fail(where, "this assigns to one lane twice");
  }
  // A store may change what a later one's index reads.
  std::vector<std::vector<Expr>> indices;
  for (const Write& write : writes) {
    indices.emplace_back(write.load->args.begin(), write.load->args.end());
    for (Expr& given : indices.back())
      given = given->has(kIsStateful) && writes.size() > 1 ? code_.defineLet("index", given) : given;
  }
  for (size_t i = 0; i < writes.size(); ++i) {
    const Expr before = b.load(writes[i].load->buffer, indices[i]);
    for (int lane = 0; Expr& given : writes[i].lanes) {
      given = given != nullptr ? given : b.lane(before, lane);
      ++lane;
    }
    code_.emit(b.store(before->buffer, indices[i], b.apply(Op::Vector, writes[i].lanes)));
  }
}

} // namespace tirc
