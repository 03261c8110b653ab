#pragma once

#include "tirc/Target.h"

#include <spirv/unified1/spirv.hpp11>

#include <array>

namespace tirc {

/// What a SPIR-V 1.3 module declares in order to use a feature.
struct CapabilityInfo {
  Feature feature;
  spv::Capability capability;
  std::string_view extension;
};

inline constexpr std::array<CapabilityInfo, kFeatureCount> kCapabilities{{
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
}};

} // namespace tirc
