#include "Parse/Tir/Readers/OperationReader.h"

#include "Parse/Tir/Readers/CallReader.h"
#include "Parse/Tir/Readers/CollectiveReader.h"
#include "Parse/Tir/Readers/ImageReader.h"
#include "Parse/Tir/Readers/MatrixReader.h"
#include "Support/Limits.h"

namespace tirc {
namespace {

struct Alias {
  std::string_view name;
  Op op;
  bool swaps = false;
};

constexpr std::array<Alias, 16> kAliases{{{"Div", Op::Div},
                                          {"div", Op::Div},
                                          {"Mod", Op::Mod},
                                          {"FloorDiv", Op::FloorDiv},
                                          {"indexdiv", Op::FloorDiv},
                                          {"FloorMod", Op::FloorMod},
                                          {"indexmod", Op::FloorMod},
                                          {"Min", Op::Min},
                                          {"Max", Op::Max},
                                          {"GT", Op::Lt, true},
                                          {"GE", Op::Le, true},
                                          {"fabs", Op::Abs},
                                          {"round", Op::Round},
                                          {"power", Op::Pow},
                                          {"all", Op::And},
                                          {"any", Op::Or}}};

/// GLSL.std.450 instruction numbers.
constexpr std::array<std::pair<int, std::string_view>, 32> kGlslNames{
    {{1, "round"}, {2, "round"}, {3, "trunc"},  {4, "abs"},    {5, "abs"},    {8, "floor"},  {9, "ceil"},
     {13, "sin"},  {14, "cos"},  {15, "tan"},   {16, "asin"},  {17, "acos"},  {18, "atan"},  {19, "sinh"},
     {20, "cosh"}, {21, "tanh"}, {22, "asinh"}, {23, "acosh"}, {24, "atanh"}, {25, "atan2"}, {26, "pow"},
     {27, "exp"},  {28, "log"},  {29, "exp2"},  {30, "log2"},  {31, "sqrt"},  {32, "rsqrt"}, {37, "min"},
     {39, "min"},  {40, "max"},  {42, "max"},   {50, "fma"}}};

std::optional<Alias> findOperation(std::string_view name) {
  if (const std::optional<Op> op = operationNamed(name);
      op && familyOf(*op) != OpFamily::Structure && familyOf(*op) != OpFamily::Tile)
    return Alias{name, *op};
  const auto alias = std::ranges::find(kAliases, name, &Alias::name);
  return alias == kAliases.end() ? std::nullopt : std::optional(*alias);
}

/// "atomicAdd", "__expf" and "tirx.exp" all name what T calls "atomic_add" and "exp".
std::string plainName(std::string_view name) {
  name = name.substr(name.rfind('.') + 1);
  name.remove_prefix(std::min(name.size(), name.find_first_not_of('_')));
  std::string plain(name);
  if (name.starts_with("atomic") && name.size() > 6 && name[6] != '_') {
    plain.insert(6, "_");
    std::ranges::transform(plain, plain.begin(),
                           [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; });
  }
  if (!findOperation(plain) && plain.ends_with('f'))
    plain.pop_back();
  return plain;
}

bool isFixedPointProduct(std::string_view name) {
  return name == "q_multiply_shift" || name == "q_multiply_shift_per_axis";
}

} // namespace

bool OperationReader::namesOperation(std::string_view name) {
  return findOperation(name) || name == "ceildiv" || name == "dp4a" || name.starts_with("tvm_warp_shuffle") ||
         isFixedPointProduct(name);
}

Value OperationReader::callOperation(std::string_view name, const Arguments& args) {
  args.allow(SIZE_MAX, {"dtype"});
  return operation(name, evaluateAll(args.positional), args.location);
}

Value OperationReader::operation(std::string_view name, std::span<const Value> operands, Location where) {
  if (name.starts_with("tvm_warp_shuffle"))
    return read_.collectives.warpShuffle(name, operands, where);
  if (name == "dp4a")
    return dotProduct(operands, where);
  if (name == "ceildiv" || isFixedPointProduct(name)) { // Their formulas use an operand twice.
    std::vector<Value> values(operands.begin(), operands.end());
    std::vector<Expr> bindings;
    bindEffects(b, values, bindings);
    const Value result = name == "ceildiv" ? ceilingQuotient(values, where) : fixedPointProduct(name, values, where);
    return bindings.empty() ? result : Value::of(withBindings(b, std::move(bindings), result.expr));
  }
  const std::optional<Alias> found = findOperation(name);
  if (!found)
    fail(where, "the external function '{}' is not supported", name);
  const Op op = found->op;
  if (familyOf(op) == OpFamily::Atomic)
    return read_.collectives.atomic(op, operands, where);
  if ((op == Op::And || op == Op::Or || op == Op::Min || op == Op::Max) && operands.size() > 2 &&
      operands.size() <= kMaxLanes)
    return operation(name, std::array{operation(name, operands.first(operands.size() - 1), where), operands.back()},
                     where);
  requireOperands(name, operands.size(), static_cast<size_t>(infoOf(op).operands), where);
  if (op == Op::SubgroupBallot)
    fail(where, "call T.subgroup_ballot by its own name");
  if (familyOf(op) == OpFamily::Collective)
    return read_.collectives.collective(op, operands, where);
  if (familyOf(op) == OpFamily::Image)
    return read_.images.loweredOperation(op, operands, where);
  if (familyOf(op) == OpFamily::Matrix)
    return read_.matrices.matrixOperation(op, operands, where);
  if ((op == Op::ByteDot || op == Op::MixedByteDot) && typer_.apply(Op::BitAnd, operands, where)->type.bits != 32)
    fail(where, "T.{} takes 32-bit integers", infoOf(op).name);
  if (familyOf(op) == OpFamily::Conversion)
    return Value::of(b.apply(op, {typer_.toType(operands[0], op == Op::PackHalf ? kFloat32 : kUInt32)}));
  if (op == Op::Fmod && !typer_.apply(Op::Add, operands, where)->type.isFloat())
    return Value::of(typer_.apply(Op::Mod, operands, where));
  return Value::of(found->swaps ? typer_.apply(op, {operands[1], operands[0]}, where)
                                : typer_.apply(op, operands, where));
}

Value OperationReader::dotProduct(std::span<const Value> operands, Location where) {
  constexpr int kLanes = 4;
  if (operands.size() != 2)
    requireOperands("dp4a", operands.size(), 3, where);
  std::vector<Expr> parts;
  std::vector<Expr> words;
  for (const Value& operand : operands.first(2)) {
    const Expr packed = typer_.toExpr(operand);
    if (!packed->type.isInteger() || packed->type.bytes() != kLanes)
      operand.mismatch("four 8-bit integers");
    const DataType bytes = (packed->type.bits == 8 ? packed->type : kInt8).withLanes(kLanes);
    words.push_back(b.reinterpret({bytes.kind, 32}, packed));
    parts.insert(parts.end(), {b.var("bytes", kInt32.withLanes(kLanes)),
                               b.cast(kInt32.withLanes(kLanes), b.reinterpret(bytes, packed))});
  }
  Expr sum = operands.size() == 3 ? typer_.toType(operands[2], kInt32) : b.integer(0);
  if (words[0]->type == words[1]->type)
    return Value::of(b.add(sum, b.cast(kInt32, b.apply(Op::ByteDot, words))));
  for (int i = 0; i < kLanes; ++i)
    sum = b.add(sum, b.mul(b.lane(parts[0], i), b.lane(parts[2], i)));
  parts.push_back(sum);
  return Value::of(b.apply(Op::Let, parts));
}

Value OperationReader::ceilingQuotient(std::span<const Value> operands, Location where) {
  requireOperands("ceildiv", operands.size(), 2, where);
  const Value sum = typer_.binary("+", operands[0], operands[1], where);
  return typer_.binary("//", typer_.binary("-", sum, {.kind = Kind::Int, .integer = 1}, where), operands[1], where);
}

/// `x * y * 2^s`, where `y` has `q` bits after the point, rounded to the nearest int32 with ties going up. The operands
/// are (x, y, q, s), or for each axis (x, y, left shift, right shift, q, whether to shift left, whether to shift
/// right).
Value OperationReader::fixedPointProduct(std::string_view name, std::span<const Value> operands, Location where) {
  const bool isPerAxis = name.ends_with("per_axis");
  requireOperands(name, operands.size(), isPerAxis ? 7 : 4, where);
  const DataType common = typer_.commonType(operands, false, where);
  if (common.isFloat())
    fail(where, "T.{} takes integers, not {}", name, common.name());
  const DataType wide = kInt64.withLanes(common.lanes);
  const auto operand = [&](size_t position) { return typer_.toType(operands[position], wide); };
  const Expr zero = b.integer(0, wide);
  const Expr one = b.integer(1, wide);
  Expr left = nullptr;
  Expr right = nullptr;
  if (isPerAxis) {
    left = b.select(b.isZero(operand(5)), zero, operand(2));
    right = b.add(operand(3), operand(4));
  } else {
    left = b.binary(Op::Max, operand(3), zero);
    right = b.sub(operand(2), b.binary(Op::Min, operand(3), zero));
  }
  const Expr product = b.mul(b.binary(Op::Shl, operand(0), left), operand(1));
  const Expr half = b.binary(Op::Shr, b.binary(Op::Shl, one, right), one);
  return Value::of(b.cast(kInt32.withLanes(common.lanes), b.binary(Op::Shr, b.add(product, half), right)));
}

Value OperationReader::namedCall(std::string_view name, const Arguments& args) {
  const std::vector<Value> values = evaluateAll(args.positional);
  const size_t namePosition = args.find("dtype") != nullptr ? 0 : 1;
  if (values.size() <= namePosition)
    fail(args.location, "T.{} takes a type and a function's name", name);
  const DataType type = evaluate(args.at(0, "dtype")).asType();
  const auto operands = std::span(values).subspan(namePosition + 1);
  Value result;
  if (name == "call_spirv_pure_glsl450") {
    constexpr int kFindUMsb = 75;
    const int64_t number = values[namePosition].asConstant();
    const auto known = std::ranges::find(kGlslNames, number, &std::pair<int, std::string_view>::first);
    if (number == kFindUMsb)
      result = typer_.binary("-", {.kind = Kind::Int, .integer = 31}, operation("clz", operands, args.location),
                             args.location);
    else if (known != kGlslNames.end())
      result = operation(known->second, operands, args.location);
    else
      fail(args.location, "GLSL.std.450 instruction {} is not supported", number);
  } else if (const std::string_view callee = values[namePosition].asString(); read_.calls.isFunction(callee)) {
    result = read_.calls.call(callee, operands, args.location);
  } else {
    result = operation(plainName(callee), operands, args.location);
  }
  return type.isNumeric() && result.isNumber() ? Value::of(typer_.toType(result, type)) : result;
}

} // namespace tirc
