#include "Program/KernelModule.h"

#include "Program/Capabilities.h"
#include "Program/FloatModes.h"
#include "Support/Diagnostic.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace tirc {
namespace {

using enum spv::Op;

/// Covers the instructions that tirc emits.
bool isLiteral(spv::Op op, size_t operand) {
  if (op == kOpMatrixLoad || op == kOpMatrixStore)
    return operand >= (op == kOpMatrixLoad ? 5 : 4);
  switch (op) {
  case OpImageFetch:
  case OpImageSampleExplicitLod:
  case OpSDotKHR:
  case OpUDotKHR: return operand == 4;
  case OpLoad: return operand >= 3;
  case OpLine:
  case OpTypeInt:
  case OpTypeFloat:
  case OpSelectionMerge: return operand >= 1;
  case OpTypePointer: return operand == 1;
  case OpStore:
  case OpTypeImage:
  case OpTypeVector:
  case OpConstant:
  case OpVariable:
  case OpLoopMerge: return operand >= 2;
  case OpFunction: return operand == 2;
  case OpExtInst:
  case OpCompositeExtract: return operand == 3;
  default: return op >= OpGroupNonUniformIAdd && op <= OpGroupNonUniformFMax && operand == 3;
  }
}

/// The id that a module-level instruction defines or describes, or 0 if it belongs to the whole module.
uint32_t subjectOf(const Instruction& instruction) {
  const spv::Op op = instruction.op();
  if (op == OpEntryPoint || op == OpVariable || (op >= OpConstantTrue && op <= OpSpecConstantOp))
    return instruction.operand(1);
  return op == OpMemoryModel || op == OpExtInstImport ? 0 : instruction.operand(0);
}

bool isFloatControl(const Instruction& instruction) {
  return std::ranges::any_of(kFloatModes, [&](const FloatMode& each) {
    if (instruction.op() == OpCapability)
      return instruction.operand(0) == static_cast<uint32_t>(each.capability);
    return instruction.op() == OpExecutionMode && instruction.operand(1) == static_cast<uint32_t>(each.mode);
  });
}

class Extractor {
public:
  Extractor(const Program& program, const KernelInterface& kernel)
      : kernel_(kernel), all_(instructionsOf(program.code)) {
    const auto entry = std::ranges::find_if(
        all_, [&](const Instruction& i) { return i.op() == OpEntryPoint && i.text(2) == kernel.name; });
    function_ = entry != all_.end() ? entry->operand(1) : 0;
    const auto start = std::ranges::find_if(
        all_, [&](const Instruction& i) { return i.op() == OpFunction && i.operand(1) == function_; });
    const auto end = std::ranges::find(start, all_.end(), OpFunctionEnd, &Instruction::op);
    if (end == all_.end())
      fail("the program is damaged: it has no code for kernel '{}'", kernel.name);
    body_ = {start, end + 1};
    declarations_ = {all_.begin(), std::ranges::find(all_, OpFunction, &Instruction::op)};
    for (const Instruction& instruction : body_)
      useOperands(instruction);
    // Declarations refer only to earlier ones.
    for (const Instruction& instruction : std::views::reverse(declarations_))
      if (((instruction.op() >= OpTypeVoid && instruction.op() <= OpVariable) || instruction.op() == kOpTypeMatrix) &&
          used_.contains(subjectOf(instruction)))
        useOperands(instruction);
    words_.assign(program.code.begin(), program.code.begin() + kHeaderWords);
  }

  Words write(FloatControls controls) {
    unsigned widths = 0;
    for (const Instruction& instruction : declarations_)
      widths |= instruction.op() == OpTypeFloat && used_.contains(instruction.operand(0)) ? instruction.operand(1) : 0;
    controls = forWidths(controls, widths);
    writeCapabilities(controls);
    for (const Instruction& instruction : declarations_) {
      const uint32_t subject = subjectOf(instruction);
      if (instruction.op() == OpCapability || instruction.op() == OpExtension || isFloatControl(instruction) ||
          (subject != 0 && !used_.contains(subject)))
        continue;
      words_.insert(words_.end(), instruction.words.begin(), instruction.words.end());
      if (instruction.op() == OpExecutionMode)
        appendFloatModes(words_, function_, controls);
    }
    for (const Instruction& instruction : body_)
      words_.insert(words_.end(), instruction.words.begin(), instruction.words.end());
    return std::move(words_);
  }

private:
  void useOperands(const Instruction& instruction) {
    for (size_t i = 0; i + 1 < instruction.words.size(); ++i)
      if (!isLiteral(instruction.op(), i))
        used_.insert(instruction.operand(i));
  }

  void writeCapabilities(FloatControls controls) {
    std::vector<std::string_view> extensions;
    for (const Instruction& instruction : declarations_) {
      if (instruction.op() != OpCapability || isFloatControl(instruction))
        continue;
      const auto info = std::ranges::find(kCapabilities, static_cast<spv::Capability>(instruction.operand(0)),
                                          &CapabilityInfo::capability);
      if (info != kCapabilities.end() && !kernel_.features.has(info->feature))
        continue;
      appendInstruction(words_, OpCapability, instruction.operand(0));
      if (info != kCapabilities.end() && !info->extension.empty())
        extensions.push_back(info->extension);
    }
    appendFloatCapabilities(words_, controls);
    if (controls != FloatControls())
      extensions.push_back(kFloatControlsExtension);
    for (const std::string_view extension : extensions)
      appendWithText(words_, extension, OpExtension);
  }

  const KernelInterface& kernel_;
  std::vector<Instruction> all_;
  std::span<const Instruction> declarations_;
  std::span<const Instruction> body_;
  uint32_t function_ = 0;
  std::unordered_set<uint32_t> used_;
  Words words_;
};

} // namespace

Words extractKernel(const Program& program, const KernelInterface& kernel, FloatControls controls) {
  return Extractor(program, kernel).write(controls);
}

} // namespace tirc
