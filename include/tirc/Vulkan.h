#pragma once

// The runtime as a guest on an engine's device. It calls Vulkan only through the engine's vkGetInstanceProcAddr.

#include "tirc/Runtime.h"

#include <vulkan/vulkan_core.h>

namespace tirc {

/// What to give vkCreateDevice so that some programs can run. It refuses a device that lacks any of it.
///
/// Threads: it is immutable. It must outlive the call to vkCreateDevice.
class TIRC_API VulkanNeeds {
public:
  VulkanNeeds(PFN_vkGetInstanceProcAddr getInstanceProcAddr, VkInstance instance, VkPhysicalDevice physicalDevice,
              const std::vector<CompiledProgram>& programs);

  /// A chain of the single feature structs. An engine that uses VkPhysicalDeviceVulkan12Features and its kin instead
  /// sets the fields that docs/targets.md gives for CompiledProgram::features.
  [[nodiscard]] const VkPhysicalDeviceFeatures2& features() const;
  [[nodiscard]] std::span<const char* const> extensions() const;

private:
  struct Chain;
  std::shared_ptr<Chain> chain_;
};

/// An engine's objects. They stay the engine's, and must outlive everything made from the Device.
struct VulkanHost {
  PFN_vkGetInstanceProcAddr getInstanceProcAddr = nullptr;
  VkInstance instance = VK_NULL_HANDLE; ///< Of Vulkan 1.1 or later.
  VkPhysicalDevice physicalDevice = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  /// What the device was made with, to tell which features are on. It is read only while adopting.
  const VkDeviceCreateInfo* deviceInfo = nullptr;
  VkQueue queue = VK_NULL_HANDLE;
  uint32_t queueFamily = 0;
  /// If other threads use the queue: is called with true before each of tirc's uses, and with false after.
  std::function<void(bool)> lockQueue;
  /// Whether the instance has VK_EXT_debug_utils, so that pipelines can have their kernels' names.
  bool hasDebugUtils = false;
};

/// Its target has just the features that the engine switched on. The options' kind and number are not used.
TIRC_API Device adoptDevice(const VulkanHost& host, const DeviceOptions& options = {});

/// A tensor in an engine's buffer, which needs storage usage. At an offset that cannot be bound, with a size that is
/// not whole words, or for Tensor::read and write, it is copied, and needs both transfer usages too.
TIRC_API Tensor wrapBuffer(const Device& device, VkBuffer buffer, VkDeviceSize offset, DataType type,
                           std::vector<int64_t> shape);

/// The range that holds a tensor on a Vulkan device. A buffer of tirc's own lasts as long as the tensor, and has
/// storage, transfer, indirect, vertex and index usage. The engine orders its own commands on it against tirc's.
TIRC_API VkDescriptorBufferInfo bufferOf(const Tensor& tensor);

/// How `wrapImage` takes an image.
struct ImageOptions {
  /// What it is in before tirc's commands run, and after them. VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL suits an
  /// image that is only read.
  VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
  /// Takes this mip level alone, as an image with no levels.
  std::optional<uint32_t> level;
};

/// A tensor in an engine's image, which `info` made. Its shape is (height, width, channels), or with several mip levels
/// (levels, height, width, channels). It needs sampled usage to be read, and storage usage to be written.
/// docs/images.md says when it is copied, and so needs the transfer usages.
TIRC_API Tensor wrapImage(const Device& device, VkImage image, const VkImageCreateInfo& info,
                          const ImageOptions& options = {});

/// The image that holds a tensor. One of tirc's own lasts as long as the tensor, stays in VK_IMAGE_LAYOUT_GENERAL, and
/// has sampled, storage and transfer usage. If it is of bytes, it is UNORM, and may have sRGB views.
TIRC_API VkImage imageOf(const Tensor& tensor);

/// Records the call, and submits nothing. It changes the bound compute pipeline, descriptor set 0 and push constants.
/// The engine places barriers before and after, for compute and transfer access, and keeps the Call until the work has
/// finished. Refuses a call on host tensors, and one whose host code reads or writes its tensors.
TIRC_API void recordCall(const Call& call, VkCommandBuffer commands);

} // namespace tirc
