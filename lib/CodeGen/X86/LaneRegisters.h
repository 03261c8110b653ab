#pragma once

// Where each value of LaneCode is kept: in a vector register, in one of AVX-512's mask registers, or in memory.

#include "CodeGen/X86/Assembler.h"
#include "CodeGen/X86/LaneCode.h"

namespace tirc::x86 {

/// Xbyak's type for a vector of 256 bits, which also stands for one of 512.
using Vector = Xbyak::Ymm;

// In a loop over the lanes.
inline constexpr Reg64 kVectors{Reg64::R13};
inline constexpr Reg64 kScratch{Reg64::R14};
/// The number of the vector's first lane.
inline constexpr Reg64 kLane{Reg64::R15};

/// Hands out a loop's scratch memory.
class Scratch {
public:
  static constexpr size_t kVectorBytes = 64;

  RegExp take(size_t bytes) {
    used_ = (used_ + bytes - 1) / bytes * bytes + bytes;
    return kScratch + (used_ - bytes);
  }
  [[nodiscard]] size_t used() const { return used_; }

private:
  size_t used_ = 0;
};

class LaneRegisters {
public:
  /// Vector registers below this, and the mask registers k1 and k2, are for the moment.
  static constexpr int kSpareCount = 4;

  LaneRegisters(Assembler& assembler, InstructionSet instructionSet, const LaneCode& code, Scratch& scratch);

  /// Writes the code that goes ahead of the loop.
  void loadInvariants();

  [[nodiscard]] bool isWide() const { return isWide_; }
  [[nodiscard]] Vector spare(int number) const { return isWide_ ? Vector(Xbyak::Zmm(number)) : Vector(number); }

  /// The value, in its own register, or else in the given spare one.
  Vector vector(Value value, int spareNumber);
  /// This and the next may change the last spare vector.
  Opmask mask(Value value, const Opmask& spareMask);
  /// Sets a bit for each lane where the mask holds.
  void maskBits(const Reg32& bits, Value value);
  /// Where best to compute a value: in its own register, or else in spare vector 0 or in k1.
  [[nodiscard]] Vector target(Value value) const;
  [[nodiscard]] Opmask maskTarget(Value value) const;
  void set(Value value, const Vector& from);
  void set(Value value, const Opmask& from);

private:
  void broadcast(const Vector& into, const LaneInstruction& invariant);

  Assembler& a;
  bool isWide_;
  const LaneCode& code_;
  std::vector<std::optional<int>> vectors_;
  std::vector<std::optional<int>> masks_;
  std::vector<RegExp> slots_;
};

} // namespace tirc::x86
