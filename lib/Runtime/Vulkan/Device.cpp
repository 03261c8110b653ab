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
  TIRC_LOAD(vkBindImageMemory);
  TIRC_LOAD(vkCmdBindDescriptorSets);
  TIRC_LOAD(vkCmdBindPipeline);
  TIRC_LOAD(vkCmdClearColorImage);
  TIRC_LOAD(vkCmdCopyBuffer);
  TIRC_LOAD(vkCmdCopyBufferToImage);
  TIRC_LOAD(vkCmdCopyImageToBuffer);
  TIRC_LOAD(vkCmdDispatch);
  TIRC_LOAD(vkCmdDispatchIndirect);
  TIRC_LOAD(vkCmdFillBuffer);
  TIRC_LOAD(vkCmdPipelineBarrier);
  TIRC_LOAD(vkCmdPushConstants);
  TIRC_LOAD(vkCmdResetQueryPool);
  TIRC_LOAD(vkCmdUpdateBuffer);
  TIRC_LOAD(vkCmdWriteTimestamp);
  TIRC_LOAD(vkCreateBuffer);
  TIRC_LOAD(vkCreateCommandPool);
  TIRC_LOAD(vkCreateComputePipelines);
  TIRC_LOAD(vkCreateDescriptorPool);
  TIRC_LOAD(vkCreateDescriptorSetLayout);
  TIRC_LOAD(vkCreateFence);
  TIRC_LOAD(vkCreateImage);
  TIRC_LOAD(vkCreateImageView);
  TIRC_LOAD(vkCreatePipelineCache);
  TIRC_LOAD(vkCreatePipelineLayout);
  TIRC_LOAD(vkCreateQueryPool);
  TIRC_LOAD(vkCreateSampler);
  TIRC_LOAD(vkCreateShaderModule);
  TIRC_LOAD(vkDestroyBuffer);
  TIRC_LOAD(vkDestroyCommandPool);
  TIRC_LOAD(vkDestroyDescriptorPool);
  TIRC_LOAD(vkDestroyDescriptorSetLayout);
  TIRC_LOAD(vkDestroyDevice);
  TIRC_LOAD(vkDestroyFence);
  TIRC_LOAD(vkDestroyImage);
  TIRC_LOAD(vkDestroyImageView);
  TIRC_LOAD(vkDestroyPipeline);
  TIRC_LOAD(vkDestroyPipelineCache);
  TIRC_LOAD(vkDestroyPipelineLayout);
  TIRC_LOAD(vkDestroyQueryPool);
  TIRC_LOAD(vkDestroySampler);
  TIRC_LOAD(vkDestroyShaderModule);
  TIRC_LOAD(vkEndCommandBuffer);
  TIRC_LOAD(vkFreeMemory);
  TIRC_LOAD(vkGetBufferDeviceAddressKHR);
  TIRC_LOAD(vkGetBufferMemoryRequirements);
  TIRC_LOAD(vkGetDeviceQueue);
  TIRC_LOAD(vkGetFenceStatus);
  TIRC_LOAD(vkGetImageMemoryRequirements);
  TIRC_LOAD(vkGetPipelineCacheData);
  TIRC_LOAD(vkGetQueryPoolResults);
  TIRC_LOAD(vkInvalidateMappedMemoryRanges);
  TIRC_LOAD(vkMapMemory);
  TIRC_LOAD(vkMergePipelineCaches);
  TIRC_LOAD(vkQueueSubmit);
  TIRC_LOAD(vkQueueWaitIdle);
  TIRC_LOAD(vkResetCommandPool);
  TIRC_LOAD(vkResetDescriptorPool);
  TIRC_LOAD(vkResetFences);
  TIRC_LOAD(vkUpdateDescriptorSets);
  TIRC_LOAD(vkWaitForFences);
#undef TIRC_LOAD
  // An engine on Vulkan 1.2 has the feature without its extension.
  if (vk.vkGetBufferDeviceAddressKHR == nullptr)
    vk.vkGetBufferDeviceAddressKHR =
        reinterpret_cast<PFN_vkGetBufferDeviceAddress>(getAddress(device, "vkGetBufferDeviceAddress"));
}

} // namespace

Device::Device(Adapter physical) : adapter(std::move(physical)) {
  FeatureChain features;
  features.enable(adapter, adapter.target.features, adapter.target.subgroupSize != 0);
  if (adapter.usesAddresses) {
    features.linkAddresses(adapter.extensions);
    features.addresses.bufferDeviceAddress = VK_TRUE;
  }
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR capture{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, nullptr, VK_TRUE};
  if (adapter.captureFlags != 0) {
    features.extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
    chain(features.core, capture);
  }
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

Device::Device(Adapter physical, const Guest& guest)
    : adapter(std::move(physical)), handle(guest.device), queue(guest.queue), isBorrowed_(true) {
  loadFunctions(vk, TIRC_INSTANCE_FUNCTION(*adapter.instance, vkGetDeviceProcAddr), handle);
}

Device::~Device() {
  if (!isBorrowed_)
    vk.vkDestroyDevice(handle, nullptr);
}

void Device::name(VkObjectType type, uint64_t object, const std::string& text) const {
  const VkDebugUtilsObjectNameInfoEXT info{VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, nullptr, type, object,
                                           text.c_str()};
  if (adapter.instance->hasDebugUtils())
    TIRC_INSTANCE_FUNCTION(*adapter.instance, vkSetDebugUtilsObjectNameEXT)(handle, &info);
}

} // namespace tirc::vulkan
