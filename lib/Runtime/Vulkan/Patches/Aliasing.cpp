#include "Runtime/Vulkan/Patches/Aliasing.h"

#include <set>

namespace tirc::vulkan {

Words withAliasedBuffers(const Words& module) {
  const auto decorates = [](const Instruction& instruction, spv::Decoration decoration) {
    return instruction.op() == spv::Op::OpDecorate && instruction.operand(1) == static_cast<uint32_t>(decoration);
  };
  const std::vector<Instruction> all = instructionsOf(module);
  std::set<uint32_t> restricted;
  for (const Instruction& instruction : all)
    if (decorates(instruction, spv::Decoration::Restrict))
      restricted.insert(instruction.operand(0));
  Words words(module.begin(), module.begin() + kHeaderWords);
  for (const Instruction& instruction : all) {
    if (decorates(instruction, spv::Decoration::Restrict))
      appendInstruction(words, spv::Op::OpDecorate, instruction.operand(0), spv::Decoration::Aliased);
    else if (!decorates(instruction, spv::Decoration::NonWritable) || !restricted.contains(instruction.operand(0)))
      words.insert(words.end(), instruction.words.begin(), instruction.words.end());
  }
  return words;
}

} // namespace tirc::vulkan
