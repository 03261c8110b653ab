#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace tirc::spirv {

/// Why a module is not valid for Vulkan 1.1, or nothing if it is. Applies `findPortabilityFault`, then SPIRV-Tools.
std::optional<std::string> findFault(std::span<const uint32_t> module);

/// The two rules that older validators do not know: no SequentiallyConsistent memory order, and no explicit layout
/// on the types of Workgroup, Function or Private variables.
std::optional<std::string> findPortabilityFault(std::span<const uint32_t> module);

/// Whether this release of SPIRV-Tools knows cooperative matrices. Debian 12's does not.
bool canValidateMatrices();

std::string disassemble(std::span<const uint32_t> module);

} // namespace tirc::spirv
