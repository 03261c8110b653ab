#include "CodeGen/Spirv/ModuleBuilder.h"

#include "Program/Capabilities.h"
#include "Program/FloatModes.h"
#include "Support/Diagnostic.h"

namespace tirc::spirv {
namespace {

using enum spv::Op;

constexpr uint32_t kVersion13 = 0x00010300;
constexpr size_t kLongestName = 1024;

uint64_t keyOf(DataType type) {
  return uint64_t{type.lanes} << 16U | uint64_t{type.bits} << 8U | static_cast<uint64_t>(type.kind);
}

} // namespace

std::pair<Id, bool> ModuleBuilder::intern(spv::Op op, Words operands, Id resultType) {
  const size_t count = operands.size();
  operands.insert(operands.end(), {static_cast<uint32_t>(op), resultType});
  const auto [entry, isNew] = interned_.try_emplace(std::move(operands), nextId_);
  if (isNew) {
    const size_t start = declarations_.size();
    resultType != 0 ? appendInstruction(declarations_, op, resultType, newId())
                    : appendInstruction(declarations_, op, newId());
    declarations_.insert(declarations_.end(), entry->first.begin(),
                         entry->first.begin() + static_cast<ptrdiff_t>(count));
    extendInstruction(declarations_, start);
  }
  return {entry->second, isNew};
}

Id ModuleBuilder::type(DataType type) {
  if (type.bits == 64)
    require(type.isFloat() ? Feature::Float64 : Feature::Int64);
  if (type.isFloat())
    recentFloatWidths_ |= type.bits;
  Id& id = scalars_[{keyOf(type) | uint64_t{1} << 32U, 0}];
  if (id != 0)
    return id;
  if (type.isHandle() || type.kind == DataType::Kind::BFloat || type.lanes > 4)
    internalError(fmt::format("{} has no SPIR-V type", type.name()));
  if (type.isVector())
    return id = intern(OpTypeVector, {this->type(type.element()), type.lanes}).first;
  if (type.isInteger())
    return id = intern(OpTypeInt, {type.bits, type.isSigned() ? 1U : 0U}).first;
  return id = (type.isFloat() ? intern(OpTypeFloat, {type.bits}) : intern(type.isBool() ? OpTypeBool : OpTypeVoid, {}))
                  .first;
}

Id ModuleBuilder::matrixType(DataType element, uint32_t rows, uint32_t columns, uint32_t use) {
  require(Feature::CooperativeMatrix);
  if (element.bits < 32)
    require(element.bits == 8 ? Feature::Int8 : Feature::Float16);
  const Id scope = word(static_cast<uint32_t>(spv::Scope::Subgroup));
  return intern(kOpTypeMatrix, {type(element), scope, word(rows), word(columns), word(use)}).first;
}

Id ModuleBuilder::imageType(spv::ImageFormat format) {
  constexpr uint32_t kSampled = 1;
  constexpr uint32_t kStorage = 2;
  // No depth, no layers, and one sample for each texel.
  return intern(OpTypeImage, {type(kFloat32), static_cast<uint32_t>(spv::Dim::Dim2D), 0, 0, 0,
                              format == spv::ImageFormat::Unknown ? kSampled : kStorage, static_cast<uint32_t>(format)})
      .first;
}

Id ModuleBuilder::bufferBlockType(DataType element) {
  if (element.bits < 32)
    require(element.bits == 8 ? Feature::Storage8 : Feature::Storage16);
  const auto [array, isNew] = intern(OpTypeRuntimeArray, {type(element)});
  const Id block = intern(OpTypeStruct, {array}).first;
  if (isNew) {
    decorate(array, spv::Decoration::ArrayStride, element.bytes());
    decorate(block, spv::Decoration::Block);
    appendInstruction(annotations_, OpMemberDecorate, block, 0, spv::Decoration::Offset, 0);
  }
  return block;
}

Id ModuleBuilder::scalarBlockType(std::span<const std::pair<DataType, uint32_t>> members) {
  Words types;
  for (const auto& member : members)
    types.push_back(type(member.first));
  const Id block = newId();
  const size_t start = declarations_.size();
  appendInstruction(declarations_, OpTypeStruct, block);
  declarations_.insert(declarations_.end(), types.begin(), types.end());
  extendInstruction(declarations_, start);
  decorate(block, spv::Decoration::Block);
  for (size_t i = 0; i < members.size(); ++i)
    appendInstruction(annotations_, OpMemberDecorate, block, i, spv::Decoration::Offset, members[i].second);
  return block;
}

Value ModuleBuilder::constant(Scalar value) {
  const Id typeId = type(value.type);
  Id& id = scalars_[{keyOf(value.type), value.bits}];
  if (id != 0)
    return {id, value.type};
  id = newId();
  if (value.type.isBool())
    appendInstruction(declarations_, value.bits != 0 ? OpConstantTrue : OpConstantFalse, typeId, id);
  else if (value.type.bits == 64)
    appendInstruction(declarations_, OpConstant, typeId, id, value.bits, value.bits >> 32U);
  else
    appendInstruction(declarations_, OpConstant, typeId, id, value.bits);
  return {id, value.type};
}

Id ModuleBuilder::variable(spv::StorageClass storage, Id pointee) {
  const Id pointer = pointerType(storage, pointee);
  const Id id = newId();
  appendInstruction(declarations_, OpVariable, pointer, id, storage);
  return id;
}

Id ModuleBuilder::builtIn(spv::BuiltIn which, DataType valueType) {
  Id& id = builtIns_[which];
  if (id == 0) {
    id = variable(spv::StorageClass::Input, type(valueType));
    decorate(id, spv::Decoration::BuiltIn, which);
  }
  return id;
}

Id ModuleBuilder::string(std::string_view text) {
  const Id id = newId();
  appendWithText(strings_, text.substr(0, 4 * kLongestName), OpString, id);
  return id;
}

void ModuleBuilder::name(Id id, std::string_view text) {
  if (text.size() <= kLongestName)
    appendWithText(names_, text, OpName, id);
}

KernelNeeds ModuleBuilder::addKernel(Id function, std::string_view kernelName, std::span<const Id> inputs,
                                     std::array<uint32_t, 3> workgroup, const Words& code) {
  if (kernelName.size() > kLongestName || kernelName.find('\0') != std::string_view::npos)
    fail("a kernel's name has a zero byte in it, or exceeds the limit of {} bytes", kLongestName);
  const size_t start = entryPoints_.size();
  appendWithText(entryPoints_, kernelName, OpEntryPoint, spv::ExecutionModel::GLCompute, function);
  entryPoints_.insert(entryPoints_.end(), inputs.begin(), inputs.end());
  extendInstruction(entryPoints_, start);
  appendInstruction(executionModes_, OpExecutionMode, function, spv::ExecutionMode::LocalSize, workgroup[0],
                    workgroup[1], workgroup[2]);
  const unsigned floatWidths = std::exchange(recentFloatWidths_, 0);
  floatWidths_ |= floatWidths;
  const FloatControls controls = forWidths(offeredControls_, floatWidths);
  appendFloatModes(executionModes_, function, controls);
  functions_.insert(functions_.end(), code.begin(), code.end());
  // The validator takes quadratic time and memory over built-ins that many kernels share.
  builtIns_.clear();
  // Either capability is enough to declare the type and convert it.
  if ((floatWidths & kFloat16.bits) != 0 && !recentFeatures_.has(Feature::Storage16))
    require(Feature::Float16);
  recentFeatures_.set(Feature::MemoryModel, usesVulkanMemoryModel);
  features_ = features_ | recentFeatures_;
  return {std::exchange(recentFeatures_, {}), controls};
}

Words ModuleBuilder::finish() const {
  Words words{spv::MagicNumber, kVersion13, 0, nextId_, 0};
  appendInstruction(words, OpCapability, spv::Capability::Shader);
  if (usesSubgroups_)
    appendInstruction(words, OpCapability, spv::Capability::GroupNonUniform);
  for (const CapabilityInfo& info : kCapabilities)
    if (features_.has(info.feature))
      appendInstruction(words, OpCapability, info.capability);
  const FloatControls controls = forWidths(offeredControls_, floatWidths_);
  appendFloatCapabilities(words, controls);
  if (controls != FloatControls())
    appendWithText(words, kFloatControlsExtension, OpExtension);
  for (const CapabilityInfo& info : kCapabilities)
    if (features_.has(info.feature) && !info.extension.empty())
      appendWithText(words, info.extension, OpExtension);
  appendWithText(words, "GLSL.std.450", OpExtInstImport, glsl_);
  appendInstruction(words, OpMemoryModel, spv::AddressingModel::Logical,
                    usesVulkanMemoryModel ? spv::MemoryModel::Vulkan : spv::MemoryModel::GLSL450);
  for (const Words* section :
       {&entryPoints_, &executionModes_, &strings_, &names_, &annotations_, &declarations_, &functions_})
    words.insert(words.end(), section->begin(), section->end());
  return words;
}

} // namespace tirc::spirv
