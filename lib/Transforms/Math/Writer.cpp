#include "Transforms/Math/Writer.h"

#include "Transforms/Exits.h"

#include <algorithm>

namespace tirc::math {

Value Value::like(double number) const { return writer->constant(number, type()); }
Value Value::as(DataType other) const { return writer->hold(writer->b.cast(other, expr)); }
Value Value::bitsAs(DataType other) const { return writer->hold(writer->b.reinterpret(other, expr)); }

Value Writer::hold(Expr e) {
  if (e->isLeaf())
    return {this, e};
  code_.push_back(b.let(b.var("m", e->type), e));
  return {this, code_.back()->var()};
}

void Writer::overrideIf(Value condition, std::span<Value> values, const std::function<std::vector<Value>()>& rarely) {
  std::vector<const Buffer*> variables;
  for (const Value value : values) {
    variables.push_back(b.newVariable("m", value.type()));
    code_.push_back(declareVariable(b, variables.back(), value.expr));
  }
  const Stmt before = take();
  const std::vector<Value> results = rarely();
  for (size_t i = 0; i < values.size(); ++i)
    code_.push_back(b.store(variables[i], {}, results[i].expr));
  code_ = {before, b.ifThen(condition.expr, take())};
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = hold(b.load(variables[i], {}));
}

Value Writer::repeat(Value value, const std::function<Value(Value)>& goesOn, const std::function<Value(Value)>& step) {
  const Buffer* variable = b.newVariable("m", value.type());
  code_.push_back(declareVariable(b, variable, value.expr));
  const Stmt before = take();
  const Value current = hold(b.load(variable, {}));
  const Value stops = !goesOn(current);
  code_.push_back(b.ifThen(stops.expr, b.stmt(StmtKind::Break)));
  const Value next = step(current);
  code_.push_back(b.store(variable, {}, next.expr));
  code_ = {before, b.whileLoop(b.boolean(true), take())};
  return hold(b.load(variable, {}));
}

namespace {

/// Gives the numbers among `operands` the type of the first value.
Writer& appendOperands(std::initializer_list<Operand> operands, std::vector<Expr>& args) {
  for (const Operand& model : operands) {
    if (!model.value)
      continue;
    for (const Operand& operand : operands)
      args.push_back((operand.value ? *operand.value : model.value->like(operand.number)).expr);
    return *model.value->writer;
  }
  internalError("a formula has no typed operand");
}

} // namespace

Value apply(Op op, std::initializer_list<Operand> operands) {
  std::vector<Expr> args;
  Writer& writer = appendOperands(operands, args);
  return writer.hold(writer.b.apply(op, args));
}

Value select(Value condition, Operand x, Operand y) {
  std::vector<Expr> args{condition.expr};
  Writer& writer = appendOperands({x, y}, args);
  return writer.hold(writer.b.apply(Op::Select, args));
}

Value edge(Value condition, Operand special, Value usual) {
  return usual.writer->fast ? usual : select(condition, special, usual);
}

Value series(Value x, int terms, const std::function<double(int)>& coefficient) {
  Value sum = x.like(coefficient(terms - 1));
  for (int i = terms - 2; i >= 0; --i)
    sum = fma(sum, x, coefficient(i));
  return sum;
}

} // namespace tirc::math
