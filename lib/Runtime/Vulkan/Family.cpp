// Tells which design a GPU is of, and how large it is. Only the vendors' own extensions say the latter.

#include "Runtime/Vulkan/Family.h"

#include <algorithm>
#include <array>

namespace tirc::vulkan {
namespace {

struct Vendor {
  uint32_t id;
  Family family;
  Hardware hardware;
};

constexpr std::array<Vendor, 9> kVendors{{{0x10DE, Family::Nvidia, Hardware::Desktop},
                                          {0x1002, Family::Amd, Hardware::Desktop},
                                          {0x8086, Family::Intel, Hardware::Desktop},
                                          {0x106B, Family::Apple, Hardware::Mobile},
                                          {0x5143, Family::Adreno, Hardware::Mobile},
                                          {0x4D4F4351, Family::Adreno, Hardware::Mobile}, // On Windows.
                                          {0x13B5, Family::Mali, Hardware::Mobile},
                                          {0x1010, Family::Unknown, Hardware::Mobile},   // Imagination.
                                          {0x14E4, Family::Unknown, Hardware::Mobile}}}; // Broadcom.

/// One extension's properties. They are all zero if the device lacks it.
template <typename Properties>
Properties propertiesOf(const Adapter& adapter, const char* extension, VkStructureType type) {
  Properties properties{type};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties};
  if (offers(adapter.extensions, extension))
    TIRC_INSTANCE_FUNCTION(*adapter.instance, vkGetPhysicalDeviceProperties2)(adapter.handle, &all);
  return properties;
}

void countCores(Adapter& adapter) {
  Target& target = adapter.target;
  if (target.family == Family::Nvidia) {
    target.cores = propertiesOf<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
                       adapter, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME,
                       VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
                       .shaderSMCount;
  } else if (target.family == Family::Mali) {
    target.cores = propertiesOf<VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM>(
                       adapter, VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME,
                       VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM)
                       .shaderCoreCount;
  } else if (target.family == Family::Amd) {
    target.cores = propertiesOf<VkPhysicalDeviceShaderCoreProperties2AMD>(
                       adapter, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME,
                       VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD)
                       .activeComputeUnitCount;
    const auto core = propertiesOf<VkPhysicalDeviceShaderCorePropertiesAMD>(
        adapter, VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD);
    target.registers = int64_t{core.simdPerComputeUnit} * core.vgprsPerSimd * core.wavefrontSize;
  }
}

} // namespace

void describeFamily(Adapter& adapter) {
  const VkPhysicalDeviceProperties& properties = adapter.properties;
  Target& target = adapter.target;
  if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) {
    target.hardware = Hardware::Software;
    return;
  }
  // Mesa's driver for Apple gives Mesa's own number as the vendor's.
  constexpr uint32_t kApple = 0x106B;
  const uint32_t id = target.name.starts_with("Apple") ? kApple : properties.vendorID;
  const auto vendor = std::ranges::find(kVendors, id, &Vendor::id);
  target.family = vendor != kVendors.end() ? vendor->family : Family::Unknown;
  target.hardware = vendor != kVendors.end() ? vendor->hardware : Hardware::Desktop;
  if (target.family == Family::Intel && properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU)
    target.hardware = Hardware::Mobile;
  countCores(adapter);
}

// llama.cpp found that AMD's own drivers list matrices on every GPU. The unit came with RDNA 3, as did the dot product
// of signed with unsigned bytes.
bool emulatesMatrices(const Adapter& adapter, VkDriverId driver) {
  if (driver != VK_DRIVER_ID_AMD_PROPRIETARY && driver != VK_DRIVER_ID_AMD_OPEN_SOURCE)
    return false;
  return propertiesOf<VkPhysicalDeviceShaderIntegerDotProductProperties>(
             adapter, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME,
             VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)
             .integerDotProduct4x8BitPackedMixedSignednessAccelerated == VK_FALSE;
}

} // namespace tirc::vulkan
