// The functions under "T.".

#include "Parse/Translator.h"
#include "Support/Limits.h"

#include <cmath>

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
  if (const std::optional<Op> op = operationNamed(name); op && familyOf(*op) != OpFamily::Structure)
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

} // namespace

std::span<const Translator::Builtin> Translator::builtins() {
  using T = Translator;
  static constexpr auto kBuiltins = std::to_array<Builtin>({
      {"axis.spatial", &T::blockAxis},
      {"axis.reduce", &T::blockAxis},
      {"axis.remap", &T::blockAxis},
      {"axis.S", &T::blockAxis},
      {"axis.R", &T::blockAxis},
      {"axis.scan", &T::blockAxis},
      {"axis.opaque", &T::blockAxis},
      {"reads", &T::ignored},
      {"writes", &T::ignored},
      {"block_attr", &T::ignored},
      {"sblock_attr", &T::ignored},
      {"realize", &T::ignored},
      {"prefetch", &T::ignored},
      {"preflattened_buffer", &T::ignored},
      {"func_name", &T::ignored},
      {"Cast", &T::conversion},
      {"cast", &T::conversion},
      {"reinterpret", &T::conversion},
      {"const", &T::conversion},
      {"IntImm", &T::conversion},
      {"FloatImm", &T::conversion},
      {"evaluate", &T::simpleStatement},
      {"ret", &T::simpleStatement},
      {"Return", &T::simpleStatement},
      {"thread_return", &T::simpleStatement},
      {"break_loop", &T::simpleStatement},
      {"continue_loop", &T::simpleStatement},
      {"Assert", &T::simpleStatement},
      {"assume", &T::simpleStatement},
      {"where", &T::simpleStatement},
      {"buffer_store", &T::simpleStatement},
      {"tvm_storage_sync", &T::simpleStatement},
      {"let", &T::letBinding},
      {"Let", &T::letBinding},
      {"LetStmt", &T::letBinding},
      {"bind", &T::letBinding},
      {"Bind", &T::letBinding},
      {"Buffer", &T::declareBuffer},
      {"buffer_decl", &T::declareBuffer},
      {"decl_buffer", &T::declareBuffer},
      {"alloc_buffer", &T::declareBuffer},
      {"sblock_alloc_buffer", &T::declareBuffer},
      {"alloc_shared", &T::declareBuffer},
      {"alloc_local", &T::declareBuffer},
      {"local_scalar", &T::declareBuffer},
      {"shared_scalar", &T::declareBuffer},
      {"decl_scalar", &T::declareBuffer},
      {"allocate", &T::allocateRaw},
      {"allocate_const", &T::allocateRaw},
      {"match_buffer", &T::matchBuffer},
      {"launch_thread", &T::launchThread},
      {"env_thread", &T::launchThread},
      {"attr", &T::attribute},
      {"device_entry", &T::attribute},
      {"cta_id", &T::threadIds},
      {"thread_id", &T::threadIds},
      {"warp_id", &T::threadIds},
      {"lane_id", &T::threadIds},
      {"func_attr", &T::functionAttributes},
      {"target", &T::target},
      {"call_packed", &T::callPacked},
      {"tvm_call_packed", &T::callPacked},
      {"min_value", &T::typeLimit},
      {"max_value", &T::typeLimit},
      {"infinity", &T::typeLimit},
      {"Ramp", &T::vector},
      {"ramp", &T::vector},
      {"Broadcast", &T::vector},
      {"broadcast", &T::vector},
      {"Shuffle", &T::vector},
      {"shuffle", &T::vector},
      {"vector", &T::vector},
      {"lane", &T::vector},
      {"vectorlow", &T::vector},
      {"vectorhigh", &T::vector},
      {"vectorcombine", &T::vector},
      {"call_intrin", &T::namedCall},
      {"call_extern", &T::namedCall},
      {"call_pure_extern", &T::namedCall},
      {"call_spirv_pure_glsl450", &T::namedCall},
      {"var", &T::helperValue},
      {"buffer_var", &T::helperValue},
      {"meta_var", &T::helperValue},
      {"likely", &T::helperValue},
      {"unchecked", &T::helperValue},
      {"Range", &T::helperValue},
      {"Range.from_min_extent", &T::helperValue},
      {"comm_reducer", &T::helperValue},
      {"address_of", &T::helperValue},
      {"float", &T::helperValue},
      {"tvm_warp_activemask", &T::helperValue},
      {"tvm_thread_invariant", &T::helperValue},
      {"tvm_thread_allreduce", &T::allreduce},
      {"thread_allreduce", &T::allreduce},
      {"tvm_fill_fragment", &T::fragmentTransfer},
      {"tvm_load_matrix_sync", &T::fragmentTransfer},
      {"tvm_store_matrix_sync", &T::fragmentTransfer},
      {"tvm_mma_sync", &T::fragmentProduct},
  });
  return kBuiltins;
}

void Translator::unknownBuiltin(std::string_view name, Location where) {
  for (const std::string_view prefix :
       {"tvm_", "ptx", "cuda", "mma_", "simdgroup", "call_", "q_multiply", "texture", "vscale"})
    if (name.starts_with(prefix))
      fail(where, "T.{} is not supported", name);
  std::vector<std::string_view> known{"ceildiv", "float16", "float32", "float64", "int32",
                                      "int64",   "uint32",  "sblock",  "block"};
  for (const Builtin& builtin : builtins())
    known.push_back(builtin.name);
  for (const OpInfo& info : kOperations)
    known.push_back(info.name);
  fail(where, "T.{} is unknown or not supported{}", name, suggestion(name, known));
}

Value Translator::callBuiltin(std::string_view name, const Arguments& args) {
  if (const std::optional<DataType> type = typeNamed(name)) {
    if (args.positional.empty() || type->isHandle())
      return Value::of(newUnbound(takeName("v"), *type));
    args.allow(1);
    return Value::of(typer_.construct(evaluate(*args.positional[0]), *type));
  }
  if (const auto builtin = std::ranges::find(builtins(), name, &Builtin::name); builtin != builtins().end())
    return (this->*builtin->handler)(name, args);
  if (!findOperation(name) && name != "ceildiv" && name != "dp4a" && !name.starts_with("tvm_warp_shuffle"))
    unknownBuiltin(name, args.location);
  args.allow(SIZE_MAX, {"dtype"});
  return operation(name, evaluateAll(args.positional), args.location);
}

Value Translator::ignored(std::string_view /*name*/, const Arguments& /*args*/) { return {}; } // NOLINT: a Handler.

Value Translator::operation(std::string_view name, std::span<const Value> operands, Location where) {
  if (name.starts_with("tvm_warp_shuffle"))
    return warpShuffle(name, operands, where);
  if (name == "dp4a")
    return dotProduct(operands, where);
  if (name == "ceildiv") {
    requireOperands(name, operands.size(), 2, where);
    const Value sum = typer_.binary("+", operands[0], operands[1], where);
    return typer_.binary("//", typer_.binary("-", sum, {.kind = Kind::Int, .integer = 1}, where), operands[1], where);
  }
  const std::optional<Alias> found = findOperation(name);
  if (!found)
    fail(where, "the external function '{}' is not supported", name);
  const Op op = found->op;
  if (familyOf(op) == OpFamily::Atomic)
    return atomic(op, operands, where);
  if ((op == Op::And || op == Op::Or || op == Op::Min || op == Op::Max) && operands.size() > 2 &&
      operands.size() <= kMaxLanes)
    return operation(name, std::array{operation(name, operands.first(operands.size() - 1), where), operands.back()},
                     where);
  requireOperands(name, operands.size(), static_cast<size_t>(infoOf(op).operands), where);
  if (familyOf(op) == OpFamily::Collective)
    return collective(op, operands, where);
  if (familyOf(op) == OpFamily::Matrix)
    return matrixOperation(op, operands, where);
  if (op == Op::ByteDot && typer_.apply(Op::BitAnd, operands, where)->type.bits != 32)
    fail(where, "T.byte_dot takes 32-bit integers");
  if (familyOf(op) == OpFamily::Conversion)
    return Value::of(b.apply(op, {typer_.toType(operands[0], op == Op::PackHalf ? kFloat32 : kUInt32)}));
  if (op == Op::Fmod && !typer_.apply(Op::Add, operands, where)->type.isFloat())
    return Value::of(typer_.apply(Op::Mod, operands, where));
  return Value::of(found->swaps ? typer_.apply(op, {operands[1], operands[0]}, where)
                                : typer_.apply(op, operands, where));
}

Value Translator::dotProduct(std::span<const Value> operands, Location where) {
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

Value Translator::conversion(std::string_view name, const Arguments& args) {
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

Value Translator::typeLimit(std::string_view name, const Arguments& args) {
  const DataType type = evaluate(args.at(0, "dtype")).asType();
  if (name == "infinity" ? !type.isFloat() : !type.isNumeric())
    fail(args.location, "{} has no {}", type.name(), name);
  if (name == "infinity")
    return Value::of(b.real(HUGE_VAL, type));
  return Value::of(
      b.broadcast(b.constant(name == "min_value" ? lowestOf(type.element()) : highestOf(type.element())), type.lanes));
}

Value Translator::vector(std::string_view name, const Arguments& args) {
  std::vector<Value> values = evaluateAll(args.positional);
  if (name.starts_with("vector") && !values.empty() && values[0].is(Kind::String))
    values.erase(values.begin());
  const auto laneCount = [&](int64_t count) {
    if (count < 1 || count > kMaxLanes)
      fail(args.location, "a vector has from 1 to {} lanes, not {}", kMaxLanes, count);
    return static_cast<int>(count);
  };
  if (name == "Ramp" || name == "ramp" || name == "Broadcast" || name == "broadcast") {
    requireOperands(name, values.size(), name.ends_with("amp") ? 3 : 2, args.location);
    const int lanes = laneCount(values.back().asConstant());
    const DataType type =
        typer_.apply(Op::Select, {Value::of(b.boolean(true)), values[0], values[values.size() - 2]}, args.location)
            ->type.element();
    const Expr base = typer_.toType(values[0], type);
    if (values.size() == 3 && type.isBool())
      values[0].mismatch("a number");
    return Value::of(values.size() == 2 || lanes == 1
                         ? b.broadcast(base, lanes)
                         : b.apply(Op::Ramp, type.withLanes(lanes), {base, typer_.toType(values[1], type)}));
  }
  const bool picks = !name.starts_with("vector");
  if (picks)
    requireOperands(name, values.size(), 2, args.location);
  std::vector<Expr> lanes;
  for (const Value& source : picks ? values[0].asList() : values) {
    const Expr whole = typer_.toExpr(source);
    if (!whole->type.isNumeric() || whole->has(kHasEffect) ||
        (!lanes.empty() && whole->type.element() != lanes[0]->type))
      source.mismatch("numbers of one type, with no call among them");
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
  return Value::of(b.apply(Op::Vector, result));
}

Value Translator::namedCall(std::string_view name, const Arguments& args) {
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
  } else if (const std::string_view callee = values[namePosition].asString(); signatures_.contains(callee)) {
    result = Value::of(b.call(callee, signatures_[callee].result, callArguments(callee, operands, args.location)));
  } else {
    result = operation(plainName(callee), operands, args.location);
  }
  return type.isNumeric() && result.isNumber() ? Value::of(typer_.toType(result, type)) : result;
}

Value Translator::helperValue(std::string_view name, const Arguments& args) {
  if (name == "var" || name == "buffer_var") {
    const Syntax* type = args.find(0, "dtype");
    const DataType given = type != nullptr ? typeNamed(evaluate(*type).text).value_or(kInt32) : kInt32;
    return Value::of(newUnbound(takeName("v"), name == "var" ? given : kHandle));
  }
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
    return rangeOf(value, name == "Range" ? second : typer_.binary("+", value, second, args.location));
  }
  if (name == "address_of") {
    if (value.is(Kind::Buffer) && value.items.empty())
      value = Value::of(b.load(value.buffer, std::vector(value.buffer->shape.size(), b.integer(0))));
    if (!value.is(Kind::Expression) || value.expr->op != Op::Load || value.expr->type != value.expr->buffer->type)
      value.mismatch("one element of a buffer");
    return Value::of(b.access(Op::AddressOf, value.expr->buffer, value.expr->args));
  }
  if (name == "float") {
    const Expr number = typer_.construct(value, kFloat64);
    if (number->op != Op::Const)
      value.mismatch("a literal; use T.float32 for a cast");
    return {.kind = Kind::Float, .real = number->scalar().asFloat()};
  }
  value.syntax = name == "meta_var" && value.isNumber() ? &first : value.syntax;
  return value;
}

} // namespace tirc
