#include "Runtime/Vulkan/DescriptorSets.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tirc::vulkan {

VkDescriptorSet DescriptorSets::allocate(const Pipeline& pipeline, uint32_t descriptors) {
  // Each pool is twice the last, up to a point.
  constexpr uint32_t kFirstPool = 16;
  constexpr size_t kMostDoublings = 8;
  while (room_ < descriptors && usedPools_ < pools_.size())
    room_ = pools_[usedPools_++].descriptors;
  if (room_ < descriptors) {
    const uint32_t count = std::max(descriptors, kFirstPool << std::min(pools_.size(), kMostDoublings));
    const auto sizes = std::to_array<VkDescriptorPoolSize>({{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count},
                                                            {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, count},
                                                            {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, count},
                                                            {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, count}});
    const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                          .maxSets = count,
                                          .poolSizeCount = holdsImages_ ? static_cast<uint32_t>(sizes.size()) : 1,
                                          .pPoolSizes = sizes.data()};
    pools_.push_back({TIRC_CREATE(device_, vkCreateDescriptorPool, &info), count});
    ++usedPools_;
    room_ = count;
  }
  room_ -= descriptors;
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pools_[usedPools_ - 1].handle.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &pipeline.setLayout.get()};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(device_.vk.vkAllocateDescriptorSets(device_.handle, &info, &set), "vkAllocateDescriptorSets");
  return set;
}

VkDescriptorSet DescriptorSets::setFor(const Pipeline& pipeline, std::span<const Buffer* const> buffers,
                                       std::span<const VkDescriptorImageInfo> images) {
  if (buffers.empty())
    return VK_NULL_HANDLE;
  ++requests_;
  std::vector<uint64_t> key{std::bit_cast<uint64_t>(pipeline.setLayout.get())};
  for (const Buffer* buffer : buffers)
    key.push_back(buffer->serial);
  for (const VkDescriptorImageInfo& image : images)
    key.push_back(std::bit_cast<uint64_t>(image.imageView));
  VkDescriptorSet& set = sets_[std::move(key)];
  if (set != VK_NULL_HANDLE)
    return set;
  std::vector<VkDescriptorBufferInfo> ranges;
  for (const Buffer* buffer : buffers)
    ranges.push_back({buffer->handle, buffer->offset, buffer->bindableBytes()});
  const auto count = static_cast<uint32_t>(ranges.size());
  set = allocate(pipeline, count);
  std::vector<VkWriteDescriptorSet> writes(count);
  for (uint32_t i = 0; i < count; ++i)
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = set,
                 .dstBinding = i,
                 .descriptorCount = 1,
                 .descriptorType = pipeline.descriptorTypes[i],
                 .pImageInfo = i < images.size() ? &images[i] : nullptr,
                 .pBufferInfo = i < images.size() ? nullptr : &ranges[i]};
  device_.vk.vkUpdateDescriptorSets(device_.handle, count, writes.data(), 0, nullptr);
  return set;
}

void DescriptorSets::restart() {
  // Enough for a call that goes round a few sets of tensors, as an engine's frames do.
  constexpr size_t kRecordingsKept = 4;
  if (sets_.size() <= kRecordingsKept * std::exchange(requests_, 0))
    return;
  for (const Pool& pool : pools_)
    check(device_.vk.vkResetDescriptorPool(device_.handle, pool.handle.get(), 0), "vkResetDescriptorPool");
  sets_.clear();
  usedPools_ = 0;
  room_ = 0;
}

} // namespace tirc::vulkan
