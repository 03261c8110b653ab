#include "Runtime/Vulkan/Adapter.h"

#include "Runtime/Vulkan/Family.h"
#include "Runtime/Vulkan/FeatureChain.h"

#include <algorithm>
#include <utility>

namespace tirc::vulkan {
namespace {

/// The release that dropped the cap is not known; this is the first that was measured to have none.
constexpr uint32_t kLavapipeWithoutLoopCap = VK_MAKE_API_VERSION(0, 26, 2, 3);
constexpr auto kPreference =
    std::array{VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
               VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER, VK_PHYSICAL_DEVICE_TYPE_CPU};

Target limitsOf(const VkPhysicalDeviceProperties& properties) {
  const VkPhysicalDeviceLimits& limits = properties.limits;
  return {.name = properties.deviceName,
          .maxThreads = limits.maxComputeWorkGroupInvocations,
          .maxThreadsX = limits.maxComputeWorkGroupSize[0],
          .maxThreadsY = limits.maxComputeWorkGroupSize[1],
          .maxThreadsZ = limits.maxComputeWorkGroupSize[2],
          .maxGroupsX = limits.maxComputeWorkGroupCount[0],
          .maxGroupsY = limits.maxComputeWorkGroupCount[1],
          .maxGroupsZ = limits.maxComputeWorkGroupCount[2],
          .maxSharedBytes = limits.maxComputeSharedMemorySize,
          .maxPushConstantBytes = limits.maxPushConstantsSize,
          .maxBuffers = std::min(limits.maxPerStageDescriptorStorageBuffers, limits.maxDescriptorSetStorageBuffers),
          .maxBufferBytes = limits.maxStorageBufferRange};
}

unsigned widthsOf(VkBool32 half, VkBool32 single, VkBool32 wide) { return half * 16 | single * 32 | wide * 64; }

/// Those of the `wanted` widths that can be given a mode, with the widths that are tied to them and so need it too.
unsigned withTiedWidths(unsigned wanted, unsigned supported, VkShaderFloatControlsIndependence independence,
                        unsigned usable) {
  unsigned tied = 0;
  if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY)
    tied = usable & (16U | 64U);
  else if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE)
    tied = usable;
  const bool tiesHold = (wanted & tied) != 0 && (tied & ~supported) == 0;
  return (wanted & supported & usable & ~tied) | (tiesHold ? tied : 0);
}

FloatControls controlsOf(const VkPhysicalDeviceFloatControlsProperties& floats, const Target& target) {
  const unsigned usable =
      widthsOf(target.has(Feature::Float16) || target.has(Feature::Storage16), VK_TRUE, target.has(Feature::Float64));
  const unsigned specials =
      widthsOf(floats.shaderSignedZeroInfNanPreserveFloat16, floats.shaderSignedZeroInfNanPreserveFloat32,
               floats.shaderSignedZeroInfNanPreserveFloat64);
  const unsigned rounding = widthsOf(floats.shaderRoundingModeRTEFloat16, floats.shaderRoundingModeRTEFloat32,
                                     floats.shaderRoundingModeRTEFloat64);
  const unsigned subnormals = widthsOf(floats.shaderDenormPreserveFloat16, floats.shaderDenormPreserveFloat32,
                                       floats.shaderDenormPreserveFloat64);
  // A float16 is subnormal below 0.00006, which real data often is. Wider ones seldom are, and can be slow to keep.
  return {specials & usable, withTiedWidths(usable, rounding, floats.roundingModeIndependence, usable),
          withTiedWidths(16, subnormals, floats.denormBehaviorIndependence, usable)};
}

void describeSubgroupSizes(Adapter& adapter, uint32_t usualSize,
                           const VkPhysicalDeviceSubgroupSizeControlProperties& sizes,
                           const VkPhysicalDeviceSubgroupSizeControlFeatures& features) {
  Target& target = adapter.target;
  if (features.computeFullSubgroups == VK_FALSE)
    return;
  adapter.namesSubgroupSize =
      features.subgroupSizeControl == VK_TRUE && (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  const bool isFixed = sizes.minSubgroupSize == usualSize && sizes.maxSubgroupSize == usualSize;
  if (!adapter.namesSubgroupSize && !isFixed)
    return;
  target.subgroupSize = usualSize;
  target.maxSubgroups = adapter.namesSubgroupSize ? sizes.maxComputeWorkgroupSubgroups : target.maxThreads / usualSize;
  if (!isFixed) {
    target.minSubgroupSize = sizes.minSubgroupSize;
    target.maxSubgroupSize = sizes.maxSubgroupSize;
  }
}

/// Those whose two factors have one type, as do the sums before and after.
std::vector<MatrixShape> matrixShapesOf([[maybe_unused]] const Adapter& adapter) {
  std::vector<MatrixShape> shapes;
#ifdef VK_KHR_cooperative_matrix
  const auto query = TIRC_INSTANCE_FUNCTION(*adapter.instance, vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR);
  const auto all = enumerate<VkCooperativeMatrixPropertiesKHR>(
      "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR",
      [&](uint32_t* count, VkCooperativeMatrixPropertiesKHR* items) {
        if (items != nullptr)
          std::fill_n(items, *count,
                      VkCooperativeMatrixPropertiesKHR{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
        return query(adapter.handle, count, items);
      });
  const auto typeOf = [](VkComponentTypeKHR first, VkComponentTypeKHR second) {
    switch (first == second ? first : VK_COMPONENT_TYPE_MAX_ENUM_KHR) {
    case VK_COMPONENT_TYPE_FLOAT16_KHR: return kFloat16;
    case VK_COMPONENT_TYPE_FLOAT32_KHR: return kFloat32;
    case VK_COMPONENT_TYPE_SINT8_KHR: return kInt8;
    case VK_COMPONENT_TYPE_UINT8_KHR: return kUInt8;
    case VK_COMPONENT_TYPE_SINT32_KHR: return kInt32;
    case VK_COMPONENT_TYPE_UINT32_KHR: return kUInt32;
    default: return kVoid;
    }
  };
  for (const VkCooperativeMatrixPropertiesKHR& each : all) {
    const MatrixShape shape{each.MSize, each.NSize, each.KSize, typeOf(each.AType, each.BType),
                            typeOf(each.CType, each.ResultType)};
    if (each.scope == VK_SCOPE_SUBGROUP_KHR && each.saturatingAccumulation == VK_FALSE && !shape.operand.isVoid() &&
        !shape.result.isVoid())
      shapes.push_back(shape);
  }
#endif
  return shapes;
}

void describe(Adapter& adapter) {
  const Instance& instance = *adapter.instance;
  FeatureChain features;
  features.link(adapter.extensions, FeatureSet::all(), true);
  features.linkAddresses(adapter.extensions);
  TIRC_INSTANCE_FUNCTION(instance, vkGetPhysicalDeviceFeatures2)(adapter.handle, &features.core);

  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceSubgroupProperties subgroups{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceFloatControlsProperties floats{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceMaintenance3Properties allocations{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  chain(all, subgroups);
  chain(all, allocations);
  if (offers(adapter.extensions, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME))
    chain(all, sizes);
  if (offers(adapter.extensions, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME))
    chain(all, floats);
  if (offers(adapter.extensions, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME))
    chain(all, driver);
  TIRC_INSTANCE_FUNCTION(instance, vkGetPhysicalDeviceProperties2)(adapter.handle, &all);

  Target& target = adapter.target = limitsOf(adapter.properties);
  for (const Feature feature : FeatureSet::all().list())
    target.features.set(feature, features.has(feature));
  const VkSubgroupFeatureFlags operations =
      (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 ? subgroups.supportedOperations : 0;
  target.features.set(Feature::SubgroupArithmetic, (operations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0);
  target.features.set(Feature::SubgroupShuffle, (operations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0);
  target.features.set(Feature::SubgroupBallot, (operations & VK_SUBGROUP_FEATURE_BALLOT_BIT) != 0);
  describeSubgroupSizes(adapter, subgroups.subgroupSize, sizes, features.subgroups);
  adapter.maxAllocationBytes = allocations.maxMemoryAllocationSize;
  target.maxBufferBytes =
      static_cast<int64_t>(std::min(static_cast<VkDeviceSize>(target.maxBufferBytes), adapter.maxAllocationBytes));
  // Some drivers pay for the feature at each submit, so it is left off where it would allow nothing more.
  adapter.usesAddresses = features.addresses.bufferDeviceAddress == VK_TRUE &&
                          std::cmp_less(target.maxBufferBytes, adapter.maxAllocationBytes);
  describeFamily(adapter);
  if (target.has(Feature::CooperativeMatrix) && !emulatesMatrices(adapter, driver.driverID))
    target.matrixShapes = matrixShapesOf(adapter);
  adapter.driver = driver.driverInfo;
  target.floatControls = controlsOf(floats, target);
  adapter.mayCutLoopsShort =
      target.name.starts_with("llvmpipe") && adapter.properties.driverVersion < kLavapipeWithoutLoopCap;
}

/// Takes the first family that can compute, unless one is `wanted`.
bool chooseQueue(Adapter& adapter, std::optional<uint32_t> wanted) {
  const auto families = enumerate<VkQueueFamilyProperties>(
      "vkGetPhysicalDeviceQueueFamilyProperties", [&](uint32_t* count, VkQueueFamilyProperties* items) {
        TIRC_INSTANCE_FUNCTION(*adapter.instance, vkGetPhysicalDeviceQueueFamilyProperties)(adapter.handle, count,
                                                                                            items);
        return VK_SUCCESS;
      });
  for (uint32_t i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0 && wanted.value_or(i) == i) {
      adapter.queueFamily = i;
      adapter.timestampBits = families[i].timestampValidBits;
      return true;
    }
  }
  return false;
}

} // namespace

std::string_view Adapter::kind() const {
  constexpr std::array<std::string_view, 5> kKinds{"other", "integrated GPU", "discrete GPU", "virtual GPU",
                                                   "software"};
  const auto type = static_cast<size_t>(properties.deviceType);
  return kKinds[type < kKinds.size() ? type : 0];
}

std::optional<Adapter> describeAdapter(const std::shared_ptr<const Instance>& instance, VkPhysicalDevice handle,
                                       std::optional<uint32_t> queueFamily) {
  Adapter adapter{instance, handle};
  TIRC_INSTANCE_FUNCTION(*instance, vkGetPhysicalDeviceProperties)(handle, &adapter.properties);
  if (adapter.properties.apiVersion < VK_API_VERSION_1_1 || !chooseQueue(adapter, queueFamily))
    return std::nullopt;
  TIRC_INSTANCE_FUNCTION(*instance, vkGetPhysicalDeviceMemoryProperties)(handle, &adapter.memory);
  adapter.extensions = enumerate<VkExtensionProperties>(
      "vkEnumerateDeviceExtensionProperties", [&](uint32_t* count, VkExtensionProperties* items) {
        return TIRC_INSTANCE_FUNCTION(*instance, vkEnumerateDeviceExtensionProperties)(handle, nullptr, count, items);
      });
  describe(adapter);
  return adapter;
}

std::vector<Adapter> findAdapters(const std::shared_ptr<const Instance>& instance) {
  const auto handles =
      enumerate<VkPhysicalDevice>("vkEnumeratePhysicalDevices", [&](uint32_t* count, VkPhysicalDevice* items) {
        return TIRC_INSTANCE_FUNCTION(*instance, vkEnumeratePhysicalDevices)(instance->handle(), count, items);
      });
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice handle : handles)
    if (std::optional<Adapter> adapter = describeAdapter(instance, handle))
      adapters.push_back(std::move(*adapter));
  std::ranges::stable_sort(adapters, {}, [](const Adapter& adapter) {
    const bool isSoftware = adapter.target.hardware == Hardware::Software;
    return std::pair(std::ranges::find(kPreference, adapter.properties.deviceType),
                     isSoftware ? ~adapter.properties.driverVersion : 0);
  });
  return adapters;
}

} // namespace tirc::vulkan
