#pragma once

#include "Runtime/Vulkan/Adapter.h"

namespace tirc::test {

/// The real loader, but with one function made to fail for as long as this lives. One may live at a time.
class FaultyVulkan {
public:
  FaultyVulkan();
  FaultyVulkan(const FaultyVulkan&) = delete;
  FaultyVulkan& operator=(const FaultyVulkan&) = delete;
  ~FaultyVulkan();

  /// Takes vkCreateInstance, vkEnumeratePhysicalDevices, vkCreateDevice, vkCreateComputePipelines, vkAllocateMemory
  /// or vkQueueSubmit.
  void fail(std::string_view function, VkResult result);
  /// The devices, each claiming to be a GPU.
  [[nodiscard]] std::vector<vulkan::Adapter> findGpus() const;

  VulkanLibrary library;
  std::string failing;
  VkResult failure = VK_SUCCESS;
};

} // namespace tirc::test
