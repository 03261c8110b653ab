#pragma once

// What the handlers of CPU code work on. The code has been verified, so they check only the indices that it computes.

#include "Program/CpuFrame.h"
#include "Program/Plan.h"

#include <cstring>

namespace tirc::cpu {

struct Machine;
struct DecodedInstruction;

/// Does one instruction, and gives the next, or null at the end.
using Handler = const DecodedInstruction* (*)(Machine&, const DecodedInstruction*);

/// An instruction that is ready to run, with its handler and its jump's target looked up.
struct DecodedInstruction : Instruction {
  Handler run = nullptr;
  const DecodedInstruction* target = nullptr;
};

struct Memory {
  std::byte* data = nullptr;
  size_t bytes = 0;
  /// A store to another memory may change it, which the code does not expect. So a load must copy what it reads.
  bool isOverwritten = false;

  /// An index is a wrapped int32, so a negative one must never count as inside.
  template <typename T> [[nodiscard]] size_t count() const {
    return bytes / sizeof(T) < INT32_MAX ? bytes / sizeof(T) : INT32_MAX;
  }
  template <typename T> [[nodiscard]] T* as() const { return reinterpret_cast<T*>(data); }
};

struct Slot {
  /// Where the register is read: its own storage, or after a contiguous load, the memory itself.
  const std::byte* data;
  std::byte* storage;
};

/// The state of one workgroup.
struct Machine : Frame {
  Slot* slots = nullptr;
  const Memory* memories = nullptr;
  uint32_t scalarCount = 0;
  uint32_t paddedLanes = 0;
  const KernelInterface* kernel = nullptr;
  uint32_t memoryCount = 0;

  [[nodiscard]] bool isScalar(Register r) const { return r < scalarCount; }

  template <typename T> [[nodiscard]] T get(Register r) const {
    T value;
    std::memcpy(&value, &scalars[r], sizeof value);
    return value;
  }
  template <typename T> void set(Register r, T value) const {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    scalars[r] = bits;
  }

  template <typename T> [[nodiscard]] const T* input(Register r) const {
    return reinterpret_cast<const T*>(slots[r].data);
  }
  /// To be called after `input`, since the two may be one register.
  template <typename T> [[nodiscard]] T* output(Register r) const {
    slots[r].data = slots[r].storage;
    return reinterpret_cast<T*>(slots[r].storage);
  }

  [[noreturn]] void outOfRange(const DecodedInstruction& access, uint32_t index, size_t count) const;
};

/// A register as one value for each lane, whether it is a vector or a scalar.
template <typename T> class LaneValues {
public:
  LaneValues(const Machine& machine, Register r)
      : data_(machine.slots[r].data), step_(machine.isScalar(r) ? 0 : sizeof(T)) {}

  T operator[](size_t lane) const {
    T value;
    std::memcpy(&value, data_ + lane * step_, sizeof value);
    return value;
  }

private:
  const std::byte* data_;
  size_t step_;
};

// Each gives null for an instruction that it has no handler for.

/// With the best SIMD instructions that this processor has. It covers what is worth that.
Handler simdHandlerFor(const Instruction& instruction, const Code& code);
std::string_view instructionSetName();
Handler arithmeticHandlerFor(const Instruction& instruction, const Code& code);
Handler accessHandlerFor(const Instruction& instruction, const Code& code);
Handler controlHandlerFor(const Instruction& instruction);
Handler microkernelHandlerFor(const Instruction& instruction);

/// Makes `level` hold the lanes of `level.storage`, which is set from `first` up to `end`. Gives whether there are any.
bool settleMask(Level& level, uint32_t activeCount);

} // namespace tirc::cpu
