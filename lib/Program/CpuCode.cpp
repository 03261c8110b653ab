#include "Program/CpuCode.h"

#include "Program/Microkernel.h"
#include "Support/Diagnostic.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tirc::cpu {
namespace {

// Positions in these lists are stored in programs, so they may only grow at the end.
constexpr auto kOps = std::array{Op::Reinterpret,
                                 Op::Cast,
                                 Op::PackHalf,
                                 Op::UnpackHalf,
                                 Op::Select,
                                 Op::Add,
                                 Op::Sub,
                                 Op::Mul,
                                 Op::Div,
                                 Op::Mod,
                                 Op::Min,
                                 Op::Max,
                                 Op::Abs,
                                 Op::BitAnd,
                                 Op::BitOr,
                                 Op::BitXor,
                                 Op::BitNot,
                                 Op::Shl,
                                 Op::Shr,
                                 Op::Popcount,
                                 Op::Clz,
                                 Op::Eq,
                                 Op::Ne,
                                 Op::Lt,
                                 Op::Le,
                                 Op::Floor,
                                 Op::Ceil,
                                 Op::Trunc,
                                 Op::Round,
                                 Op::Fma,
                                 Op::NativeSqrt,
                                 Op::NativeRsqrt,
                                 Op::NativeExp2,
                                 Op::NativeLog2,
                                 Op::NativeSin,
                                 Op::NativeCos,
                                 Op::AtomicAdd,
                                 Op::AtomicMin,
                                 Op::AtomicMax,
                                 Op::AtomicAnd,
                                 Op::AtomicOr,
                                 Op::AtomicXor,
                                 Op::AtomicExchange,
                                 Op::AtomicCompareExchange,
                                 Op::Log,
                                 Op::Tanh,
                                 Op::Erf,
                                 Op::Sigmoid};
constexpr auto kTypes =
    std::array{kInt32, kUInt32, kFloat32, kBool, kInt64, kUInt64, kFloat64, kFloat16, kInt8, kUInt8, kInt16, kUInt16};

constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/// Each digit holds five bits, lowest first, and a flag that says that more follow.
constexpr unsigned kMore = 32;

[[noreturn]] void damaged() { fail("the program's CPU code is damaged"); }

struct Writer {
  std::string text;

  template <typename T> void number(const T& value) {
    auto rest = static_cast<uint64_t>(value);
    for (; rest >= kMore; rest /= kMore)
      text += kDigits[rest % kMore + kMore];
    text += kDigits[rest];
  }
  void reg(Register r) { number(r + 1); }
  template <typename T, size_t N> void oneOf(const std::array<T, N>& list, T value) {
    const auto found = std::ranges::find(list, value);
    if (found == list.end())
      internalError("the CPU code has an operation or a type with no encoding");
    number(found - list.begin());
  }
  template <typename T> void size(const std::vector<T>& items) { number(items.size()); }
};

struct Reader {
  std::string_view text;

  template <typename T> void number(T& value) {
    uint64_t whole = 0;
    for (size_t digit = kMore, shift = 0; digit >= kMore; shift += 5) {
      digit = text.empty() ? std::string_view::npos : kDigits.find(text[0]);
      if (digit == std::string_view::npos || shift >= 64)
        damaged();
      whole |= uint64_t{digit % kMore} << shift;
      text.remove_prefix(1);
    }
    value = static_cast<T>(whole);
  }
  void reg(Register& r) {
    number(r);
    --r;
  }
  template <typename T, size_t N> void oneOf(const std::array<T, N>& list, T& value) {
    size_t position = 0;
    number(position);
    if (position >= N)
      damaged();
    value = list[position];
  }
  template <typename T> void size(std::vector<T>& items) {
    size_t count = 0;
    number(count);
    if (count > text.size())
      damaged();
    items.resize(count);
  }
};

template <typename Io, typename C> void fields(Io& io, C& code) {
  for (auto* count : {&code.lanes, &code.scalars, &code.narrowVectors, &code.wideVectors, &code.levels})
    io.number(*count);
  for (auto* list : {&code.constants, &code.arrays}) {
    io.size(*list);
    for (auto& item : *list)
      io.number(item);
  }
  io.size(code.instructions);
  for (auto& instruction : code.instructions) {
    io.number(instruction.code);
    io.oneOf(kOps, instruction.op);
    io.oneOf(kTypes, instruction.type);
    io.oneOf(kTypes, instruction.resultType);
    io.reg(instruction.result);
    for (auto& operand : instruction.operands)
      io.reg(operand);
    for (auto& number : instruction.numbers)
      io.number(number);
  }
}

struct Verifier {
  const Code& code;
  size_t memories;

  [[nodiscard]] bool isScalar(Register r) const { return r < code.scalars; }
  [[nodiscard]] bool isVector(Register r, DataType type) const {
    const uint32_t first = code.scalars + (widthOf(type) == 8 ? code.narrowVectors : 0);
    return r >= first && r - first < (widthOf(type) == 8 ? code.wideVectors : code.narrowVectors);
  }
  [[nodiscard]] bool holds(Register r, DataType type) const { return isScalar(r) || isVector(r, type); }

  [[nodiscard]] bool isSoundComputation(const Instruction& i) const {
    bool isSound = isComputable(i.op) && holds(i.result, i.resultType);
    for (size_t at = 0; std::cmp_less(at, infoOf(i.op).operands) && isSound; ++at)
      isSound = isScalar(i.operands[at]) ||
                (!isScalar(i.result) && isVector(i.operands[at], i.op == Op::Select && at == 0 ? kBool : i.type));
    return isSound;
  }

  [[nodiscard]] bool isSoundAccess(const Instruction& i) const {
    const bool isUniform = i.numbers[1] == 0 && i.operands[1] == kNoRegister;
    if (i.numbers[0] >= memories || !isScalar(i.operands[0]) ||
        (i.operands[1] != kNoRegister && !isVector(i.operands[1], kInt32)))
      return false;
    if (i.code == Opcode::Load)
      return isUniform ? isScalar(i.result) : isVector(i.result, i.type);
    return holds(i.operands[2], i.type) &&
           (i.code == Opcode::Store || (holds(i.operands[3], i.type) && isVector(i.result, i.type)));
  }

  [[nodiscard]] bool isSound(const Instruction& i) const {
    const auto [a, b, c, d] = i.operands;
    if (isJump(i.code) && i.numbers[0] > code.instructions.size())
      return false;
    switch (i.code) {
    case Opcode::Compute: return isSoundComputation(i);
    case Opcode::Assign: return isVector(i.result, i.type) && holds(a, i.type);
    case Opcode::Ramp: return isVector(i.result, kInt32) && isScalar(a);
    case Opcode::Load:
    case Opcode::Store:
    case Opcode::Atomic: return isSoundAccess(i);
    case Opcode::Reduce: return isScalar(i.result) && isVector(a, i.type);
    case Opcode::Product:
      return isScalar(a) && isScalar(b) && isScalar(c) &&
             std::max({i.numbers[0], i.numbers[2], i.numbers[3]}) < memories;
    case Opcode::Microkernel: return i.numbers[0] < kMicrokernelCount && i.numbers[1] < memories;
    case Opcode::Quotient:
      return i.type == kFloat32 && isVector(i.result, i.type) && holds(a, i.type) && holds(b, i.type) &&
             holds(c, i.type);
    case Opcode::Jump: return true;
    case Opcode::Skip: return isScalar(a);
    case Opcode::Repeat:
    case Opcode::Limit: return isScalar(a) && isScalar(b);
    case Opcode::Narrow: return isVector(a, kBool);
    case Opcode::Enter:
    case Opcode::Restore:
    case Opcode::Retire: return i.numbers[1] < code.levels;
    }
    return false;
  }
};

void verify(const Code& code, size_t bufferCount, size_t scalarCount) {
  const Verifier verifier{code, bufferCount + code.arrays.size()};
  if (code.lanes == 0 || code.lanes > kMostLanes || code.levels == 0 || workgroupBytes(code) > kMostWorkgroupBytes ||
      code.scalars < Code::kPositionRegisters + scalarCount + code.constants.size() ||
      !std::ranges::all_of(
          code.instructions, [&](const Instruction& instruction) { return verifier.isSound(instruction); }))
    damaged();
}

} // namespace

uint32_t identityBits(Op op, DataType type) {
  const bool isSum = op == Op::Add;
  if (type.isFloat()) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    return std::bit_cast<uint32_t>(isSum ? -0.0F : op == Op::Mul ? 1 : op == Op::Min ? kInfinity : -kInfinity);
  }
  if (op == Op::Min || op == Op::Max)
    return static_cast<uint32_t>((op == Op::Min ? highestOf(type) : lowestOf(type)).bits);
  return isSum ? 0 : 1;
}

uint64_t workgroupBytes(const Code& code) {
  const uint64_t words = uint64_t{code.narrowVectors} + 2 * uint64_t{code.wideVectors} + code.levels;
  uint64_t bytes = 8 * uint64_t{code.scalars} + 4 * words * registerLanes(std::min(code.lanes, kMostLanes));
  for (const uint64_t array : code.arrays)
    bytes += std::min(array, kMostWorkgroupBytes) + 64;
  return bytes;
}

int Code::leastVersion(std::string_view text) {
  Code code;
  Reader reader{text};
  fields(reader, code);
  const auto isNew = [](const Instruction& each) {
    return each.code > Opcode::Retire || familyOf(each.op) == OpFamily::Math;
  };
  return std::ranges::any_of(code.instructions, isNew) ? 2 : 1;
}

std::string Code::encode() const {
  Writer writer;
  fields(writer, *this);
  return std::move(writer.text);
}

Code Code::decode(std::string_view text, size_t bufferCount, size_t scalarCount) {
  Code code;
  Reader reader{text};
  fields(reader, code);
  if (!reader.text.empty())
    damaged();
  verify(code, bufferCount, scalarCount);
  return code;
}

} // namespace tirc::cpu
