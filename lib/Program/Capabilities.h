#pragma once

#include "tirc/Target.h"

#include <spirv/unified1/spirv.hpp11>

#include <array>

namespace tirc {

// SPV_KHR_cooperative_matrix, by number, since Debian 12's headers are older.
inline constexpr auto kCooperativeMatrixCapability = static_cast<spv::Capability>(6022);
inline constexpr auto kOpTypeMatrix = static_cast<spv::Op>(4456);
inline constexpr auto kOpMatrixLoad = static_cast<spv::Op>(4457);
inline constexpr auto kOpMatrixStore = static_cast<spv::Op>(4458);
inline constexpr auto kOpMatrixMulAdd = static_cast<spv::Op>(4459);

/// What a SPIR-V 1.3 module declares in order to use a feature.
struct CapabilityInfo {
  Feature feature;
  spv::Capability capability;
  std::string_view extension;
};

inline constexpr auto kCapabilities = std::to_array<CapabilityInfo>({
    {Feature::Int8, spv::Capability::Int8},
    {Feature::Int16, spv::Capability::Int16},
    {Feature::Int64, spv::Capability::Int64},
    {Feature::Float16, spv::Capability::Float16},
    {Feature::Float64, spv::Capability::Float64},
    {Feature::Storage8, spv::Capability::StorageBuffer8BitAccess, "SPV_KHR_8bit_storage"},
    {Feature::Storage16, spv::Capability::StorageBuffer16BitAccess},
    {Feature::Int64Atomics, spv::Capability::Int64Atomics},
    {Feature::FloatAtomics, spv::Capability::AtomicFloat32AddEXT, "SPV_EXT_shader_atomic_float_add"},
    {Feature::SubgroupArithmetic, spv::Capability::GroupNonUniformArithmetic},
    {Feature::SubgroupShuffle, spv::Capability::GroupNonUniformShuffle},
    {Feature::SubgroupBallot, spv::Capability::GroupNonUniformBallot},
    {Feature::IntegerDot, spv::Capability::DotProductKHR, "SPV_KHR_integer_dot_product"},
    {Feature::IntegerDot, spv::Capability::DotProductInput4x8BitPackedKHR},
    {Feature::MemoryModel, spv::Capability::VulkanMemoryModel, "SPV_KHR_vulkan_memory_model"},
    {Feature::CooperativeMatrix, kCooperativeMatrixCapability, "SPV_KHR_cooperative_matrix"},
});

} // namespace tirc
