// Expressions, one lane of one thread at a time.

#include "Reference/Machine.h"
#include "Support/Integers.h"
#include "Support/PrintFormat.h"

#include <algorithm>

namespace tirc::reference {
namespace {

Op combinerOf(Op op) {
  switch (op) {
  case Op::AtomicAdd:
  case Op::SubgroupAdd:
  case Op::SubgroupInclusiveAdd:
  case Op::SubgroupExclusiveAdd: return Op::Add;
  case Op::SubgroupMul: return Op::Mul;
  case Op::AtomicMin:
  case Op::SubgroupMin: return Op::Min;
  case Op::AtomicMax:
  case Op::SubgroupMax: return Op::Max;
  case Op::AtomicAnd: return Op::BitAnd;
  case Op::AtomicOr: return Op::BitOr;
  default: return Op::BitXor;
  }
}

/// Whether its value depends on which threads evaluate it.
bool combinesSubgroup(Expr e) {
  if (!e->has(kHasCollective))
    return false;
  const bool isOfOneThread = e->op == Op::WarpLane || e->op == Op::WarpShuffle || e->op == Op::SubgroupShuffle;
  return (familyOf(e->op) == OpFamily::Collective && !isOfOneThread) || std::ranges::any_of(e->args, combinesSubgroup);
}

} // namespace

void Machine::bind(Expr var, Expr value, Thread& thread) {
  for (int lane = 0; lane < var->type.lanes; ++lane) {
    Datum datum = evaluate(value, thread, lane);
    datum.value = datum.value.type == var->type.element() ? datum.value : convert(datum.value, var->type.element());
    slot(thread, var, lane) = datum;
  }
}

Datum Machine::operate(Op op, DataType type, std::span<const Datum> operands, const Thread& thread) const {
  std::array<Scalar, 3> values;
  Datum result{{type}};
  for (size_t i = 0; i < operands.size(); ++i) {
    values[i] = operands[i].value;
    result.taint = result.taint != nullptr ? result.taint : operands[i].taint;
  }
  const std::optional<Scalar> value = compute(op, type, std::span(values).first(operands.size()));
  if (!value && result.taint == nullptr && !isSampling_)
    fault(thread, "integer division by zero");
  result.value = value.value_or(result.value);
  return result;
}

/// Does what `e` does besides giving a value.
void Machine::evaluateEffects(Expr e, Thread& thread, int lane) {
  if (!e->has(kHasEffect))
    return;
  if ((!isComputable(e->op) && e->op != Op::Load) || e->op == Op::IfThenElse || isGuardedOperand(e, 1)) {
    evaluate(e, thread, lane);
    return;
  }
  for (const Expr operand : e->args)
    evaluateEffects(operand, thread, operand->type.isVector() ? lane : 0);
}

/// A Select, or one lane of an `if_then_else` on vectors. The loads of the arm that is discarded are not made. A kernel
/// with explicit barriers is held to what a device will do with it, which is to make those of a Select.
Datum Machine::select(Expr e, Thread& thread, int lane) {
  const auto laneOf = [&](Expr operand) { return operand->type.isVector() ? lane : 0; };
  const Datum condition = evaluate(e->args[0], thread, laneOf(e->args[0]));
  const size_t chosen = condition.value.bits != 0 ? 1 : 2;
  const bool loadsBoth = e->op == Op::Select && group_ != nullptr && group_->function->hasExplicitBarriers;
  Datum result{{e->type.element()}, condition.taint};
  for (const size_t i : {1, 2}) {
    const Expr arm = e->args[i];
    if (i == chosen && condition.taint == nullptr)
      result = evaluate(arm, thread, laneOf(arm));
    else if (loadsBoth)
      evaluate(arm, thread, laneOf(arm));
    else
      evaluateEffects(arm, thread, laneOf(arm));
  }
  return result;
}

/// The operand that `e` evaluates where its condition is `holds`. A subgroup operation in it takes in only the threads
/// that evaluate it too.
Datum Machine::guardedArm(Expr e, bool holds, Thread& thread, int lane) {
  const Expr arm = e->args[e->op == Op::IfThenElse && !holds ? 2 : 1];
  lane = arm->type.isVector() ? lane : 0;
  if (!combinesSubgroup(arm) || group_ == nullptr || e->args[0]->has(kHasEffect))
    return evaluate(arm, thread, lane);
  Threads agreeing;
  for (Thread* other : *active_)
    if ((evaluate(e->args[0], *other).value.bits != 0) == holds)
      agreeing.push_back(other);
  const Threads* all = std::exchange(active_, &agreeing);
  const Datum result = evaluate(arm, thread, lane);
  active_ = all;
  return result;
}

/// A reinterpretation that changes the number of lanes.
Datum Machine::regroup(Expr e, Thread& thread, int lane) {
  const int width = e->args[0]->type.bits;
  const int start = lane * e->type.bits;
  Datum result;
  for (int at = start; at < start + e->type.bits; at += width) {
    const Datum part = evaluate(e->args[0], thread, at / width);
    result.value.bits |= Scalar::ofBits({DataType::Kind::UInt, static_cast<uint8_t>(width)}, part.value.bits).bits >>
                         (at % width) << (at - start);
    result.taint = part.taint != nullptr ? part.taint : result.taint;
  }
  result.value = Scalar::ofBits(e->type.element(), result.value.bits);
  return result;
}

Datum Machine::atomic(Expr e, Thread& thread, int lane) {
  const Address address = locate(e->buffer, e->indices(), thread, lane);
  const Datum operand = evaluate(e->args.back(), thread, lane);
  const Datum expected =
      e->op == Op::AtomicCompareExchange ? evaluate(e->args[e->args.size() - 2], thread, lane) : operand;
  const Datum old = read(address, thread, true);
  Datum next = operand;
  if (e->op == Op::AtomicCompareExchange)
    next = old.value == expected.value ? operand : old;
  else if (e->op != Op::AtomicExchange)
    next = operate(combinerOf(e->op), old.value.type, std::array{old, operand}, thread);
  // Clearing bits is how a small element is stored into a word whose other elements are not written yet.
  if (e->op == Op::AtomicAnd)
    next.taint = operand.taint;
  if (takesEffect(e->buffer->scope, thread))
    write(address, next, thread, true);
  return old;
}

Datum Machine::collective(Expr e, Thread& thread, int lane) {
  if (group_ == nullptr)
    fault(thread, fmt::format("'{}' is used outside any thread binding", infoOf(e->op).name));
  const bool isWarp = e->op == Op::WarpLane || e->op == Op::WarpShuffle;
  const int64_t size =
      isWarp ? std::max<int64_t>(integer(e->args.back(), thread, "a warp size"), 1) : group_->subgroupSize();
  const auto number = [&](int64_t value) { return Datum{Scalar::ofInt(e->type.element(), value)}; };
  const auto isPeer = [&](const Thread* other) { return other->index / size == thread.index / size; };
  switch (e->op) {
  case Op::WarpLane:
  case Op::SubgroupLane: return number(thread.index % size);
  case Op::SubgroupId: return number(thread.index / size);
  case Op::SubgroupCount: return number(ceilDiv(std::ssize(group_->threads), size));
  case Op::SubgroupElect: return number((*std::ranges::find_if(*active_, isPeer))->index == thread.index ? 1 : 0);
  case Op::WarpShuffle:
  case Op::SubgroupShuffle: {
    const int64_t source = thread.index / size * size + floorMod(integer(e->args[1], thread, "a shuffle's lane"), size);
    if (source == thread.index)
      return evaluate(e->args[0], thread, lane);
    if (const auto other = std::ranges::find(*active_, source, &Thread::index); other != active_->end())
      return evaluate(e->args[0], **other, lane);
    return {{e->type.element()}, &unwrittenReads_.emplace_back(UnwrittenRead{"an idle thread's registers", location_})};
  }
  case Op::SubgroupBallot: {
    Datum votes = number(0);
    for (Thread* other : *active_) {
      const int64_t position = other->index % size;
      if (!isPeer(other) || !isConstant(e->args[1], position / kLanesInBallotWord))
        continue;
      const Datum vote = evaluate(e->args[0], *other);
      votes.value.bits |= vote.value.bits << (position % kLanesInBallotWord);
      votes.taint = vote.taint != nullptr ? vote.taint : votes.taint;
    }
    return votes;
  }
  default: break;
  }
  std::optional<Datum> total;
  for (Thread* other : *active_) {
    const bool isPastScan = (e->op == Op::SubgroupInclusiveAdd && other->index > thread.index) ||
                            (e->op == Op::SubgroupExclusiveAdd && other->index >= thread.index);
    if (!isPeer(other) || isPastScan)
      continue;
    const Datum value = evaluate(e->args[0], *other, lane);
    total = total ? operate(combinerOf(e->op), value.value.type, std::array{*total, value}, thread) : value;
  }
  return total.value_or(number(0));
}

void Machine::printLine(Expr e, Thread& thread) {
  if (!printHandler_ || !takesEffect(Scope::Global, thread))
    return;
  std::vector<Scalar> values;
  for (const Expr value : e->args)
    values.push_back(defined(evaluate(value, thread), "a printed value", thread));
  printHandler_(formatLine(e->name, values));
}

/// Leaves, loads and plain arithmetic are most of what runs.
Datum Machine::evaluate(Expr e, Thread& thread, int lane) {
  if (e->op == Op::Load)
    return read(locate(e->buffer, e->args, thread, lane), thread);
  if (e->op == Op::Const)
    return {e->scalar()};
  if (e->op == Op::Var)
    return slot(thread, e, lane);
  if (e->type.isVector() || (e->op != Op::Cast && familyOf(e->op) != OpFamily::Arithmetic) || e->op == Op::Div)
    return evaluateOther(e, thread, lane);
  const Datum first = evaluate(e->args[0], thread);
  if (e->op == Op::Cast)
    return {convert(first.value, e->type), first.taint};
  const Datum second = e->args.size() == 2 ? evaluate(e->args[1], thread) : first;
  const std::optional<Scalar> result = compute(e->op, e->type, std::array{first.value, second.value});
  return {result.value_or(Scalar{e->type}), first.taint != nullptr ? first.taint : second.taint};
}

Datum Machine::evaluateOther(Expr e, Thread& thread, int lane) {
  const auto operand = [&](size_t i) { return evaluate(e->args[i], thread, e->args[i]->type.isVector() ? lane : 0); };
  const DataType type = e->type.element();
  switch (e->op) {
  case Op::AddressOf: {
    const Address address = locate(e->buffer, e->args, thread, 0);
    return {{kHandle, address.storage << kOffsetBits | static_cast<uint64_t>(address.offset)}};
  }
  case Op::Call: call(functions_.at(e->name), e->args, {&thread}); return thread.result;
  case Op::Print: printLine(e, thread); return {};
  case Op::Let:
    for (size_t i = 0; i + 1 < e->args.size(); i += 2)
      bind(e->args[i], e->args[i + 1], thread);
    return operand(e->args.size() - 1);
  case Op::Ramp: {
    const Datum base = operand(0);
    return operate(
        Op::Add, type,
        std::array{base, operate(Op::Mul, type, std::array{operand(1), Datum{Scalar::ofInt(type, lane)}}, thread)},
        thread);
  }
  case Op::Broadcast: return operand(0);
  case Op::Vector: return operand(static_cast<size_t>(lane));
  case Op::Lane: return evaluate(e->args[0], thread, static_cast<int>(e->args[1]->bits));
  default: break;
  }
  if (e->isAtomic())
    return atomic(e, thread, lane);
  if (familyOf(e->op) == OpFamily::Matrix) {
    executeMatrixOperation(e, thread);
    return {};
  }
  if (familyOf(e->op) == OpFamily::Image)
    return imageOperation(e, thread, lane);
  if (familyOf(e->op) == OpFamily::Collective)
    return collective(e, thread, lane);
  if (e->op == Op::Reinterpret && e->args[0]->type.lanes != e->type.lanes)
    return regroup(e, thread, lane);
  if (familyOf(e->op) == OpFamily::Choice && !isGuardedOperand(e, 1))
    return select(e, thread, lane);
  std::array<Datum, 3> operands{operand(0)};
  const bool holds = operands[0].value.bits != 0;
  if (isGuardedOperand(e, 1) && operands[0].taint != nullptr)
    return {{type}, operands[0].taint};
  if (isGuardedOperand(e, 1) && e->op != Op::IfThenElse && holds == (e->op == Op::Or))
    return operands[0];
  if (isGuardedOperand(e, 1))
    return guardedArm(e, holds, thread, lane);
  for (size_t i = 1; i < e->args.size(); ++i)
    operands[i] = operand(i);
  return operate(e->op, type, std::span(operands).first(e->args.size()), thread);
}

} // namespace tirc::reference
