#pragma once

// An engine's image with its memory, and the commands that fill and read it. It knows no tirc.

#include "../engine/Engine.h"

#include <algorithm>

struct EngineImage {
  EngineImage(const Engine& engine, VkFormat format, VkExtent2D size, uint32_t levels, VkImageUsageFlags usage,
              VkImageCreateFlags flags = 0)
      : device(engine.device), info{.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                    .flags = flags,
                                    .imageType = VK_IMAGE_TYPE_2D,
                                    .format = format,
                                    .extent = {size.width, size.height, 1},
                                    .mipLevels = levels,
                                    .arrayLayers = 1,
                                    .samples = VK_SAMPLE_COUNT_1_BIT,
                                    .usage = usage} {
    check(vkCreateImage(device, &info, nullptr, &handle));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, handle, &needs);
    memory = engine.allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    check(vkBindImageMemory(device, handle, memory, 0));
  }
  EngineImage(const EngineImage&) = delete;
  EngineImage& operator=(const EngineImage&) = delete;
  ~EngineImage() {
    vkDestroyImage(device, handle, nullptr);
    vkFreeMemory(device, memory, nullptr);
  }

  /// Also makes the commands after it wait for those before it.
  void changeLayout(VkCommandBuffer commands, VkImageLayout from, VkImageLayout to) const {
    constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    const VkImageMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                       .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                       .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                       .oldLayout = from,
                                       .newLayout = to,
                                       .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                       .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                       .image = handle,
                                       .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, info.mipLevels, 0, 1}};
    vkCmdPipelineBarrier(commands, kStages, kStages, 0, 0, nullptr, 0, nullptr, 1, &barrier);
  }

  /// A whole level, whose rows in the buffer are as long as those of the first.
  [[nodiscard]] VkBufferImageCopy levelAt(uint32_t level, VkDeviceSize offset) const {
    return {.bufferOffset = offset,
            .bufferRowLength = info.extent.width,
            .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, 1},
            .imageExtent = {std::max(info.extent.width >> level, 1U), std::max(info.extent.height >> level, 1U), 1}};
  }

  VkDevice device;
  VkImageCreateInfo info;
  VkImage handle = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
};
