#include "Runtime/Cpu/Accesses.h"

#include "Runtime/Cpu/Meaning.h"
#include "Support/Diagnostic.h"

#include <atomic>

namespace tirc::cpu {
namespace {

template <typename T> const DecodedInstruction* loadScalar(Machine& machine, const DecodedInstruction* step) {
  machine.set<Held<T>>(step->result, Addresses<T>(machine, *step)[0]);
  return step + 1;
}

template <typename T> const DecodedInstruction* load(Machine& machine, const DecodedInstruction* step) {
  const Addresses<T> from(machine, *step);
  const Level level = *machine.active;
  loadEachLane(from, level, level.first, level.end, machine.output<Held<T>>(step->result));
  return step + 1;
}

template <typename T> const DecodedInstruction* storeScalar(Machine& machine, const DecodedInstruction* step) {
  Addresses<T>(machine, *step)[0] = static_cast<T>(machine.get<Held<T>>(step->operands[2]));
  return step + 1;
}

template <typename T> const DecodedInstruction* store(Machine& machine, const DecodedInstruction* step) {
  const Level level = *machine.active;
  storeEachLane(Addresses<T>(machine, *step), level, level.first, level.end,
                LaneValues<Held<T>>(machine, step->operands[2]));
  return step + 1;
}

template <typename T> T updated(Op op, T old, T value, T expected) {
  switch (op) {
  case Op::AtomicAdd: return calculate<Op::Add>(old, value, value);
  case Op::AtomicMin: return calculate<Op::Min>(old, value, value);
  case Op::AtomicMax: return calculate<Op::Max>(old, value, value);
  case Op::AtomicAnd: return calculate<Op::BitAnd>(old, value, value);
  case Op::AtomicOr: return calculate<Op::BitOr>(old, value, value);
  case Op::AtomicXor: return calculate<Op::BitXor>(old, value, value);
  case Op::AtomicCompareExchange: return old == expected ? value : old;
  default: return value;
  }
}

/// Gives the old value. The libc++ of Apple's and Android's compilers may lack std::atomic_ref.
template <typename T, typename F> T updateAtomically(T& element, const F& update) {
#ifdef __GNUC__
  T old{};
  __atomic_load(&element, &old, __ATOMIC_RELAXED);
  for (T next = update(old);
       !__atomic_compare_exchange(&element, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);)
    next = update(old);
#else
  const std::atomic_ref shared(element);
  T old = shared.load(std::memory_order_relaxed);
  while (!shared.compare_exchange_weak(old, update(old), std::memory_order_relaxed)) {
  }
#endif
  return old;
}

template <typename T> const DecodedInstruction* atomic(Machine& machine, const DecodedInstruction* step) {
  const Addresses<T> elements(machine, *step);
  const LaneValues<T> values(machine, step->operands[2]);
  const LaneValues<T> expected(machine, step->operands[3]);
  T* results = machine.output<T>(step->result);
  const Level level = *machine.active;
  for (uint32_t lane = level.first; lane < level.end; ++lane) {
    if (!level.has(lane))
      continue;
    results[lane] =
        updateAtomically(elements[lane], [&](T old) { return updated(step->op, old, values[lane], expected[lane]); });
  }
  return step + 1;
}

} // namespace

void Machine::outOfRange(const DecodedInstruction& access, uint32_t index, size_t count) const {
  const Location where{access.numbers[2], 1};
  if (access.numbers[0] >= kernel->buffers.size())
    fail(where, "kernel '{}' reaches outside a shared or local buffer", kernel->name);
  fail(where, "index {} is out of range for '{}', which has {} elements", static_cast<int32_t>(index),
       kernel->buffers[access.numbers[0]].name, count);
}

Handler accessHandlerFor(const Instruction& instruction, const Code& code) {
  const bool isUniform = isUniformAccess(instruction);
  if (instruction.code == Opcode::Atomic)
    return withNumberType(instruction.type, []<typename T>(T) -> Handler { return atomic<T>; });
  if (instruction.code == Opcode::Load)
    return withMemoryType(instruction.type, [&]<typename T>(T) { return isUniform ? loadScalar<T> : load<T>; });
  if (instruction.code == Opcode::Store)
    return withMemoryType(instruction.type, [&]<typename T>(T) {
      return isUniform && instruction.operands[2] < code.scalars ? storeScalar<T> : store<T>;
    });
  return nullptr;
}

} // namespace tirc::cpu
