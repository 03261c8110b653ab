#pragma once

// The least that an engine has: a device, one buffer that the host can see, and a command buffer. It knows no tirc.

#include <vulkan/vulkan_core.h>

#include <span>
#include <stdexcept>
#include <string>

inline void check(VkResult result) {
  if (result < VK_SUCCESS)
    throw std::runtime_error("Vulkan error " + std::to_string(result));
}

struct Engine {
  static constexpr VkDeviceSize kBufferBytes = 4096;

  explicit Engine(VkDeviceSize size = kBufferBytes) : bufferBytes(size) {
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    check(vkCreateInstance(&info, nullptr, &instance));
    uint32_t count = 1;
    check(vkEnumeratePhysicalDevices(instance, &count, &physicalDevice));
    if (count == 0)
      throw std::runtime_error("there is no Vulkan device");
    VkQueueFamilyProperties families[16]{};
    vkGetPhysicalDeviceQueueFamilyProperties(physicalDevice, &(count = 16), families);
    while (queueInfo.queueFamilyIndex + 1 < count &&
           (families[queueInfo.queueFamilyIndex].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0)
      ++queueInfo.queueFamilyIndex;
  }
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() {
    if (device != VK_NULL_HANDLE) {
      vkDestroyCommandPool(device, pool, nullptr);
      vkDestroyBuffer(device, buffer, nullptr);
      vkFreeMemory(device, memory, nullptr);
      vkDestroyDevice(device, nullptr);
    }
    vkDestroyInstance(instance, nullptr);
  }

  void createDevice(const VkPhysicalDeviceFeatures2* features = nullptr, std::span<const char* const> extensions = {}) {
    deviceInfo.pNext = features;
    deviceInfo.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
    deviceInfo.ppEnabledExtensionNames = extensions.data();
    check(vkCreateDevice(physicalDevice, &deviceInfo, nullptr, &device));
    vkGetDeviceQueue(device, queueInfo.queueFamilyIndex, 0, &queue);
    const VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                           .queueFamilyIndex = queueInfo.queueFamilyIndex};
    check(vkCreateCommandPool(device, &poolInfo, nullptr, &pool));
    const VkCommandBufferAllocateInfo commandsInfo{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
    check(vkAllocateCommandBuffers(device, &commandsInfo, &commands));

    const VkBufferCreateInfo bufferInfo{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                        .size = bufferBytes,
                                        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                                 VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    check(vkCreateBuffer(device, &bufferInfo, nullptr, &buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    memory = allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    check(vkBindBufferMemory(device, buffer, memory, 0));
    check(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, reinterpret_cast<void**>(&floats)));
  }

  [[nodiscard]] VkDeviceMemory allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags wanted) const {
    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(physicalDevice, &types);
    VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size};
    for (uint32_t& type = info.memoryTypeIndex;
         (needs.memoryTypeBits >> type & 1U) == 0 || (types.memoryTypes[type].propertyFlags & wanted) != wanted;)
      ++type;
    VkDeviceMemory made = VK_NULL_HANDLE;
    check(vkAllocateMemory(device, &info, nullptr, &made));
    return made;
  }

  void beginFrame() const {
    const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkResetCommandPool(device, pool, 0));
    check(vkBeginCommandBuffer(commands, &info));
  }

  /// Runs the frame, and makes what it wrote visible to the host.
  void endFrame() const {
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                  VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                         VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, nullptr, 0, nullptr);
    check(vkEndCommandBuffer(commands));
    const VkSubmitInfo info{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    check(vkQueueSubmit(queue, 1, &info, VK_NULL_HANDLE));
    check(vkQueueWaitIdle(queue));
  }

  VkDeviceSize bufferBytes;
  float priority = 1;
  VkDeviceQueueCreateInfo queueInfo{
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
  VkDeviceCreateInfo deviceInfo{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queueInfo};
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physicalDevice = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  VkCommandPool pool = VK_NULL_HANDLE;
  VkCommandBuffer commands = VK_NULL_HANDLE;
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  float* floats = nullptr;
};
