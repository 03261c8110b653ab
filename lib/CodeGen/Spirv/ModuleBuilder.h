#pragma once

#include "Program/Instructions.h"
#include "tirc/Scalar.h"
#include "tirc/Target.h"

#include <array>
#include <map>
#include <utility>

namespace tirc::spirv {

using Id = uint32_t;

/// A result id with its type.
struct Value {
  Id id = 0;
  DataType type;
};

/// What a kernel asks of a device.
struct KernelNeeds {
  FeatureSet features;
  FloatControls floatControls;
};

/// The module-level sections of SPIR-V 1.3. Types and constants are interned, and capabilities follow from use.
class ModuleBuilder {
public:
  /// Each kernel asks for those of `controls` that concern the floats that it uses.
  explicit ModuleBuilder(bool withVulkanMemoryModel = false, FloatControls controls = {})
      : usesVulkanMemoryModel(withVulkanMemoryModel), offeredControls_(controls) {}

  /// Cooperative matrices need it, and it holds for the whole module.
  const bool usesVulkanMemoryModel;

  Id newId() { return nextId_++; }
  [[nodiscard]] Id glslInstructions() const { return glsl_; }

  Id type(DataType type);
  Id pointerType(spv::StorageClass storage, Id pointee) {
    return intern(spv::Op::OpTypePointer, {static_cast<uint32_t>(storage), pointee}).first;
  }
  Id kernelType() { return intern(spv::Op::OpTypeFunction, {type(kVoid)}).first; }
  /// For Workgroup and Function variables. It never has a stride.
  Id arrayType(Id element, uint32_t length) { return intern(spv::Op::OpTypeArray, {element, word(length)}).first; }
  /// What an extended multiplication gives.
  Id pairType(DataType half) { return intern(spv::Op::OpTypeStruct, {type(half), type(half)}).first; }
  Id matrixType(DataType element, uint32_t rows, uint32_t columns, uint32_t use);
  /// Of two dimensions, read as float32. With no format it is for sampling and fetching, and otherwise for storage.
  Id imageType(spv::ImageFormat format);
  Id sampledImageType(Id image) { return intern(spv::Op::OpTypeSampledImage, {image}).first; }
  /// The only types with a layout: a storage buffer of elements, and a block of scalars at given offsets.
  Id bufferBlockType(DataType element);
  Id scalarBlockType(std::span<const std::pair<DataType, uint32_t>> members);

  Value constant(Scalar value);
  Id word(uint32_t value) { return constant(Scalar::ofBits(kUInt32, value)).id; }
  Id variable(spv::StorageClass storage, Id pointee);
  Id builtIn(spv::BuiltIn which, DataType type);
  Id string(std::string_view text);
  void name(Id id, std::string_view text);

  template <typename... Operands> void decorate(Id id, spv::Decoration decoration, Operands... operands) {
    appendInstruction(annotations_, spv::Op::OpDecorate, id, decoration, operands...);
  }

  void require(Feature feature) { recentFeatures_.set(feature); }
  void requireSubgroups() { usesSubgroups_ = true; }
  /// Adds a kernel, and gives what was required since the last one.
  KernelNeeds addKernel(Id function, std::string_view name, std::span<const Id> inputs,
                        std::array<uint32_t, 3> workgroup, const Words& code);

  [[nodiscard]] Words finish() const;

private:
  /// Also gives whether it is new. `resultType` is 0 for a type.
  std::pair<Id, bool> intern(spv::Op op, Words operands, Id resultType = 0);

  Id nextId_ = 1;
  Id glsl_ = newId();
  std::map<Words, Id> interned_;
  std::map<std::array<uint64_t, 2>, Id> scalars_; ///< Types and constants, which are looked up most.
  std::map<spv::BuiltIn, Id> builtIns_;
  FeatureSet features_;
  FeatureSet recentFeatures_;
  FloatControls offeredControls_;
  unsigned floatWidths_ = 0;
  unsigned recentFloatWidths_ = 0;
  bool usesSubgroups_ = false;
  Words entryPoints_;
  Words executionModes_;
  Words strings_;
  Words names_;
  Words annotations_;
  Words declarations_;
  Words functions_;
};

} // namespace tirc::spirv
