#include "Parse/Tir/Readers/CollectiveReader.h"

#include "IR/Kernel.h"
#include "Parse/Tir/Readers/Builtins.h"

namespace tirc {

Value CollectiveReader::atomic(Op op, std::span<const Value> operands, Location where) {
  requireOperands(infoOf(op).name, operands.size(), static_cast<size_t>(infoOf(op).operands) + 1, where);
  const Expr address = operands[0].expr;
  if (address == nullptr || address->op != Op::AddressOf)
    operands[0].mismatch("T.address_of(element)");
  const DataType type = address->buffer->type;
  const bool suitsFloats =
      op == Op::AtomicAdd || op == Op::AtomicMin || op == Op::AtomicMax || op == Op::AtomicExchange;
  if (type.isVector() || (type.isFloat() ? !suitsFloats : !type.isInteger()))
    fail(where, "T.{} is not supported on {}", infoOf(op).name, type.name());
  std::vector<Expr> args(address->args.begin(), address->args.end());
  for (const Value& value : operands.subspan(1))
    args.push_back(typer_.toType(value, type));
  return Value::of(b.access(op, address->buffer, args));
}

Value CollectiveReader::collective(Op op, std::span<const Value> operands, Location where) {
  std::vector<Expr> args;
  for (const Value& operand : operands) {
    const bool isData = args.empty() && op != Op::WarpLane;
    args.push_back(isData ? typer_.toExpr(operand) : typer_.toType(operand, kInt32));
    if (!args.back()->type.isNumeric() || args.back()->has(kHasEffect))
      fail(operand.location, "T.{} takes numbers, with no call or atomic among them", infoOf(op).name);
  }
  const bool isSum = op == Op::SubgroupAdd || op == Op::SubgroupInclusiveAdd || op == Op::SubgroupExclusiveAdd;
  if (isSum && args[0]->type.isBool())
    args[0] = b.cast(kInt32.withLanes(args[0]->type.lanes), args[0]);
  if (op == Op::WarpLane || op == Op::WarpShuffle)
    if (const int64_t size = operands.back().asConstant(); size < 1 || size > 1024)
      fail(where, "a warp of {} threads is not supported", size);
  return Value::of(b.apply(op, args));
}

Value CollectiveReader::ballot(std::string_view /*name*/, const Arguments& args) {
  args.allow(2, {"condition", "word"});
  const Expr vote = typer_.toScalarCondition(evaluate(args.at(0, "condition")));
  const auto wordOf = [&](Expr condition, size_t word) {
    const std::array operands{Value::of(condition, args.location), Value::of(b.integer(static_cast<int64_t>(word)))};
    return collective(Op::SubgroupBallot, operands, args.location).expr;
  };
  if (const Syntax* word = args.find(1, "word"))
    return Value::of(wordOf(vote, wrappedIndex(evaluate(*word), kBallotWords)));
  std::vector<Expr> words;
  for (size_t word = 0; word < kBallotWords; ++word)
    words.push_back(wordOf(vote, word));
  return Value::of(b.apply(Op::Vector, words));
}

Value CollectiveReader::warpShuffle(std::string_view name, std::span<const Value> operands, Location where) {
  requireOperands(name, operands.size(), 5, where);
  const Expr amount = typer_.toType(operands[2], kInt32);
  const Expr width = typer_.toType(operands[3], kInt32);
  if (constantOf(width).value_or(1) < 1)
    fail(operands[3].location, "a shuffle's width must be positive");
  const Expr lane = collective(Op::WarpLane, operands.last(1), where).expr;
  const Expr position = b.floorMod(lane, width);
  const Expr start = b.sub(lane, position);
  Expr source = b.add(start, b.floorMod(amount, width));
  if (name == "tvm_warp_shuffle_up") {
    source = b.select(b.lt(position, amount), lane, b.sub(lane, amount));
  } else if (name == "tvm_warp_shuffle_down") {
    source = b.select(b.lt(b.add(position, amount), width), b.add(lane, amount), lane);
  } else if (name == "tvm_warp_shuffle_xor") { // CUDA lets it reach earlier segments, but not later ones.
    const Expr partner = b.binary(Op::BitXor, lane, amount);
    source = b.select(b.lt(partner, b.add(start, width)), partner, lane);
  } else if (name != "tvm_warp_shuffle") {
    unknownBuiltin(name, where);
  }
  return collective(Op::WarpShuffle, std::array{operands[1], Value::of(source), operands[4]}, where);
}

Value CollectiveReader::allreduce(std::string_view name, const Arguments& args) {
  const bool isTvms = name == "tvm_thread_allreduce";
  const std::vector<Value> values = evaluateAll(args.positional);
  const Value& reducer = isTvms || values.empty() ? code_.place.reducer : values[0];
  if (!reducer.is(Kind::Reducer))
    fail(args.location, R"(T.{} needs a reducer: with T.attr(T.comm_reducer(...), "reduce_scope", 0))", name);
  const size_t count = reducer.items.size();
  if (isTvms ? values.size() < 2 * count + 2 || values[0].asConstant() != static_cast<int64_t>(count)
             : values.size() != 3 || values[1].asList().size() != count)
    fail(args.location, "these arguments do not match a reducer of {} values", count);
  const auto sources = isTvms ? std::span(values).subspan(1, count) : values[1].asList();
  const Expr isActive = isTvms ? typer_.toScalarCondition(values[count + 1]) : b.boolean(true);
  std::vector<Expr> vars(3 * count);
  std::vector<Expr> exprs(3 * count);
  const Names::Scope scope(names_);
  for (size_t i = 0; i < count; ++i) {
    const Expr source = typer_.toExpr(sources[i]);
    vars[i] = b.var(takeName("total"), source->type);
    exprs[count + i] = typer_.toType(reducer.items[i], source->type);
    exprs[i] = b.ifThenElse(isActive, source, exprs[count + i]);
    for (const size_t operand : {i, count + i}) {
      vars[count + operand] = b.var((*reducer.syntax)[operand].text, source->type);
      names_.define((*reducer.syntax)[operand].text, Value::of(vars[count + operand]));
    }
  }
  const Value combined = evaluate(*reducer.syntax->parts.back());
  if (combined.asList().size() != count)
    fail(combined.location, "this reducer must give {} values", count);
  uint8_t axes = 0;
  for (const Value& thread : isTvms ? std::span(values).subspan(2 * count + 2) : values[2].asList()) {
    if (thread.isNumber() && typer_.toExpr(thread)->op == Op::Const)
      continue;
    const uint8_t named = thread.is(Kind::Expression) ? code_.threadAxesOf(thread.expr) : maskOf(axisNamed(thread));
    if (named == 0)
      thread.mismatch("a thread's variable");
    if ((named & ~KernelNest::kAllThreadAxes) != 0)
      fail(thread.location, "a reduction runs over threadIdx axes only");
    axes |= named;
  }
  Value results{.kind = Kind::List};
  for (size_t i = 0; i < count; ++i) {
    exprs[2 * count + i] = typer_.toType(combined.asList()[i], vars[i]->type);
    if (exprs[2 * count + i]->has(kIsStateful | kHasLetExpr) || vars[i]->type.isVector())
      fail(combined.location, "a reducer supports plain arithmetic on scalars only");
    results.items.push_back(Value::of(vars[i]));
  }
  code_.emit(b.allreduce(vars, exprs, axes));
  for (size_t i = 0; isTvms && i < count; ++i) {
    const Value& given = values[count + 2 + i];
    const Expr destination =
        given.is(Kind::Expression) && given.expr->op == Op::Cast ? given.expr->args[0] : given.expr;
    if (destination == nullptr || destination->op != Op::Load)
      given.mismatch("a buffer's element to hold the result");
    code_.store(destination->buffer, destination->args, results.items[i]);
  }
  return isTvms ? Value{} : results;
}

} // namespace tirc
