#include "CodeGen/Spirv/Validate.h"

#include "CodeGen/Spirv/Slices.h"
#include "Program/Instructions.h"
#include "Support/Diagnostic.h"

#include <spirv-tools/libspirv.h>

#include <memory>
#include <unordered_set>

namespace tirc::spirv {
namespace {

using enum spv::Op;

template <typename T, auto Destroy> using Owned = std::unique_ptr<T, decltype([](T* object) { Destroy(object); })>;
using Context = Owned<spv_context_t, spvContextDestroy>;

/// Which operands are ids of memory semantics: from `first` up to `end`.
std::pair<size_t, size_t> semanticsOperands(spv::Op op) {
  if (op == OpControlBarrier || op == OpAtomicStore)
    return {2, 3};
  if (op == OpMemoryBarrier)
    return {1, 2};
  if (op == OpAtomicCompareExchange)
    return {4, 6};
  const bool isAtomic = (op >= OpAtomicLoad && op <= OpAtomicXor) || op == OpAtomicFAddEXT;
  return {4, isAtomic ? 5 : 4};
}

class PortabilityChecker {
public:
  std::optional<std::string> check(const Instruction& instruction) {
    note(instruction);
    const auto [first, end] = semanticsOperands(instruction.op());
    for (size_t i = first; i < end; ++i)
      if (sequential_.contains(instruction.operand(i)))
        return "a barrier or an atomic is SequentiallyConsistent, which Vulkan forbids "
               "(VUID-StandaloneSpirv-MemorySemantics-10866)";
    const auto storage = static_cast<spv::StorageClass>(instruction.operand(2));
    const bool isPrivate = storage == spv::StorageClass::Workgroup || storage == spv::StorageClass::Function ||
                           storage == spv::StorageClass::Private;
    if (instruction.op() == OpVariable && isPrivate && laidOut_.contains(instruction.operand(0)))
      return "a Workgroup, Function or Private variable has a type with an explicit layout "
             "(VUID-StandaloneSpirv-None-10684)";
    return std::nullopt;
  }

private:
  void note(const Instruction& instruction) {
    const auto decorates = [&](size_t at) {
      const auto decoration = static_cast<spv::Decoration>(instruction.operand(at));
      return decoration == spv::Decoration::ArrayStride || decoration == spv::Decoration::Offset;
    };
    const spv::Op op = instruction.op();
    bool hasLayout = (op == OpDecorate && decorates(1)) || (op == OpMemberDecorate && decorates(2));
    const size_t firstPart = op == OpTypePointer ? 2 : 1;
    if (op == OpTypeArray || op == OpTypeRuntimeArray || op == OpTypeStruct || op == OpTypePointer)
      for (size_t i = firstPart; i + 1 < instruction.words.size(); ++i)
        hasLayout |= laidOut_.contains(instruction.operand(i));
    if (hasLayout)
      laidOut_.insert(instruction.operand(0));
    if (op == OpConstant &&
        (instruction.operand(2) & static_cast<uint32_t>(spv::MemorySemanticsMask::SequentiallyConsistent)) != 0)
      sequential_.insert(instruction.operand(1));
  }

  std::unordered_set<uint32_t> laidOut_;
  std::unordered_set<uint32_t> sequential_;
};

} // namespace

std::optional<std::string> findPortabilityFault(std::span<const uint32_t> module) {
  PortabilityChecker checker;
  for (const Instruction& instruction : instructionsOf(module))
    if (std::optional<std::string> fault = checker.check(instruction))
      return fault;
  return std::nullopt;
}

std::optional<std::string> findFault(std::span<const uint32_t> module) {
  if (std::optional<std::string> fault = findPortabilityFault(module))
    return fault;
  const Context context(spvContextCreate(SPV_ENV_VULKAN_1_1));
  const Owned<spv_validator_options_t, spvValidatorOptionsDestroy> options(spvValidatorOptionsCreate());
  // Naming every id costs a pass over the module, and helps only when there is a fault.
  spvValidatorOptionsSetFriendlyNames(options.get(), false);
  return validateInSlices(*context, module, [&](std::span<const uint32_t> slice) -> std::optional<std::string> {
    spv_const_binary_t binary{slice.data(), slice.size()};
    spv_diagnostic made = nullptr;
    const spv_result_t result = spvValidateWithOptions(context.get(), options.get(), &binary, &made);
    const Owned<spv_diagnostic_t, spvDiagnosticDestroy> diagnostic(made);
    if (result == SPV_SUCCESS)
      return std::nullopt;
    return diagnostic ? diagnostic->error : "the validator gave no reason";
  });
}

bool canValidateMatrices() {
  constexpr std::string_view kProbe = "OpCapability CooperativeMatrixKHR";
  const Context context(spvContextCreate(SPV_ENV_VULKAN_1_1));
  spv_binary made = nullptr;
  const spv_result_t result = spvTextToBinary(context.get(), kProbe.data(), kProbe.size(), &made, nullptr);
  spvBinaryDestroy(made);
  return result == SPV_SUCCESS;
}

std::string disassemble(std::span<const uint32_t> module) {
  const Context context(spvContextCreate(SPV_ENV_VULKAN_1_1));
  spv_text made = nullptr;
  constexpr uint32_t kOptions = SPV_BINARY_TO_TEXT_OPTION_INDENT | SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES;
  const spv_result_t result = spvBinaryToText(context.get(), module.data(), module.size(), kOptions, &made, nullptr);
  const Owned<spv_text_t, spvTextDestroy> text(made);
  if (result != SPV_SUCCESS)
    fail("the SPIR-V module cannot be disassembled");
  return {text->str, text->length};
}

} // namespace tirc::spirv
