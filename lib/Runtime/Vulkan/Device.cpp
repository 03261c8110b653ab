#include "Runtime/Vulkan/Device.h"

#include "Runtime/Vulkan/FeatureChain.h"

namespace tirc::vulkan {
namespace {

void loadFunctions(VolkDeviceTable& vk, PFN_vkGetDeviceProcAddr getAddress, VkDevice device) {
#define TIRC_LOAD(name) vk.name = reinterpret_cast<PFN_##name>(getAddress(device, #name))
  TIRC_LOAD(vkAllocateCommandBuffers);
  TIRC_LOAD(vkAllocateDescriptorSets);
  TIRC_LOAD(vkAllocateMemory);
  TIRC_LOAD(vkBeginCommandBuffer);
  TIRC_LOAD(vkBindBufferMemory);
  TIRC_LOAD(vkCmdBindDescriptorSets);
  TIRC_LOAD(vkCmdBindPipeline);
  TIRC_LOAD(vkCmdCopyBuffer);
  TIRC_LOAD(vkCmdDispatch);
  TIRC_LOAD(vkCmdPipelineBarrier);
  TIRC_LOAD(vkCmdPushConstants);
  TIRC_LOAD(vkCreateBuffer);
  TIRC_LOAD(vkCreateCommandPool);
  TIRC_LOAD(vkCreateComputePipelines);
  TIRC_LOAD(vkCreateDescriptorPool);
  TIRC_LOAD(vkCreateDescriptorSetLayout);
  TIRC_LOAD(vkCreateFence);
  TIRC_LOAD(vkCreatePipelineLayout);
  TIRC_LOAD(vkCreateShaderModule);
  TIRC_LOAD(vkDestroyBuffer);
  TIRC_LOAD(vkDestroyCommandPool);
  TIRC_LOAD(vkDestroyDescriptorPool);
  TIRC_LOAD(vkDestroyDescriptorSetLayout);
  TIRC_LOAD(vkDestroyDevice);
  TIRC_LOAD(vkDestroyFence);
  TIRC_LOAD(vkDestroyPipeline);
  TIRC_LOAD(vkDestroyPipelineLayout);
  TIRC_LOAD(vkDestroyShaderModule);
  TIRC_LOAD(vkEndCommandBuffer);
  TIRC_LOAD(vkFreeMemory);
  TIRC_LOAD(vkGetBufferMemoryRequirements);
  TIRC_LOAD(vkGetDeviceQueue);
  TIRC_LOAD(vkMapMemory);
  TIRC_LOAD(vkQueueSubmit);
  TIRC_LOAD(vkResetCommandPool);
  TIRC_LOAD(vkResetDescriptorPool);
  TIRC_LOAD(vkResetFences);
  TIRC_LOAD(vkUpdateDescriptorSets);
  TIRC_LOAD(vkWaitForFences);
#undef TIRC_LOAD
}

} // namespace

Device::Device(Adapter physical, std::span<const KernelInterface> kernels) : adapter(std::move(physical)) {
  FeatureSet needed;
  bool pinsSubgroups = false;
  for (const KernelInterface& kernel : kernels) {
    needed = needed | (kernel.features & adapter.target.features);
    pinsSubgroups |= kernel.subgroupSize != 0 && adapter.target.subgroupSize != 0;
  }
  FeatureChain features;
  features.link(adapter.extensions, needed, pinsSubgroups);
  for (const Feature feature : needed.list())
    for (VkBool32* flag : features.flagsOf(feature))
      *flag = VK_TRUE;
  features.subgroups.subgroupSizeControl = features.subgroups.computeFullSubgroups = VK_TRUE;
  for (const char* extension : {VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, "VK_KHR_portability_subset"})
    if (offers(adapter.extensions, extension))
      features.extensions.push_back(extension);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queueInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                          .queueFamilyIndex = adapter.queueFamily,
                                          .queueCount = 1,
                                          .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.core,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queueInfo,
                                .enabledExtensionCount = static_cast<uint32_t>(features.extensions.size()),
                                .ppEnabledExtensionNames = features.extensions.data()};
  const auto getAddress = TIRC_INSTANCE_FUNCTION(*adapter.instance, vkGetDeviceProcAddr);
  check(TIRC_INSTANCE_FUNCTION(*adapter.instance, vkCreateDevice)(adapter.handle, &info, nullptr, &handle),
        "vkCreateDevice");
  loadFunctions(vk, getAddress, handle);
  vk.vkGetDeviceQueue(handle, adapter.queueFamily, 0, &queue);
}

} // namespace tirc::vulkan
