#include "Runtime/Vulkan/CommandStream.h"

#include <algorithm>

namespace tirc::vulkan {

CommandStream::CommandStream(const Device& device) : device_(device) {
  const VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                         .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                         .queueFamilyIndex = device.adapter.queueFamily};
  pool_ = TIRC_CREATE(device, vkCreateCommandPool, &poolInfo);
  const VkFenceCreateInfo fenceInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  fence_ = TIRC_CREATE(device, vkCreateFence, &fenceInfo);
  const VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_.get(), .commandBufferCount = 1};
  check(device.vk.vkAllocateCommandBuffers(device.handle, &info, &commands_), "vkAllocateCommandBuffers");
}

void CommandStream::barrier(VkPipelineStageFlags alsoStages, VkAccessFlags alsoAccess) {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites,
                               kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | alsoAccess};
  device_.vk.vkCmdPipelineBarrier(commands_, kStages, kStages | alsoStages, 0, 1, &memory, 0, nullptr, 0, nullptr);
  ++stretch_;
}

void CommandStream::prepare(std::span<const BufferUse> uses) {
  if (!isRecording_) {
    const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check(device_.vk.vkBeginCommandBuffer(commands_, &info), "vkBeginCommandBuffer");
    isRecording_ = true;
  }
  const auto mustWait = [&](const BufferUse& use) {
    return use.buffer->writtenIn == stretch_ || (use.writes && use.buffer->readIn == stretch_);
  };
  if (std::ranges::any_of(uses, mustWait)) {
    barrier(0, 0);
    ++counters.barriers;
  }
  for (const BufferUse& use : uses) {
    if (!isPending(*use.buffer))
      inUse_.push_back(use.buffer);
    (use.writes ? use.buffer->writtenIn : use.buffer->readIn) = stretch_;
  }
}

void CommandStream::copy(const std::shared_ptr<Buffer>& from, VkDeviceSize fromOffset,
                         const std::shared_ptr<Buffer>& to, VkDeviceSize toOffset, VkDeviceSize bytes) {
  prepare(std::array{BufferUse{from, false}, BufferUse{to, true}});
  const VkBufferCopy region{fromOffset, toOffset, bytes};
  device_.vk.vkCmdCopyBuffer(commands_, from->handle.get(), to->handle.get(), 1, &region);
}

VkDescriptorSet CommandStream::describe(const Pipeline& pipeline, std::span<const BufferUse> bindings) {
  const auto count = static_cast<uint32_t>(bindings.size());
  auto pool = std::ranges::find_if(
      descriptorPools_, [&](const DescriptorPool& candidate) { return candidate.used + count <= candidate.capacity; });
  if (pool == descriptorPools_.end()) {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, std::max(count, 1024U)};
    const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                          .maxSets = size.descriptorCount,
                                          .poolSizeCount = 1,
                                          .pPoolSizes = &size};
    pool = descriptorPools_.insert(pool, {TIRC_CREATE(device_, vkCreateDescriptorPool, &info), size.descriptorCount});
  }
  pool->used += count;
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool->handle.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &pipeline.setLayout.get()};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(device_.vk.vkAllocateDescriptorSets(device_.handle, &info, &set), "vkAllocateDescriptorSets");
  std::vector<VkDescriptorBufferInfo> ranges(count);
  std::vector<VkWriteDescriptorSet> writes(count);
  for (uint32_t i = 0; i < count; ++i) {
    ranges[i] = {bindings[i].buffer->handle.get(), 0,
                 std::min<VkDeviceSize>(paddedSize(bindings[i].buffer->bytes),
                                        device_.adapter.properties.limits.maxStorageBufferRange)};
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = set,
                 .dstBinding = i,
                 .descriptorCount = 1,
                 .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                 .pBufferInfo = &ranges[i]};
  }
  device_.vk.vkUpdateDescriptorSets(device_.handle, count, writes.data(), 0, nullptr);
  return set;
}

void CommandStream::dispatch(const Pipeline& pipeline, std::span<const BufferUse> bindings,
                             std::span<const std::byte> pushConstants, std::array<uint32_t, 3> groups) {
  prepare(bindings);
  const VolkDeviceTable& vk = device_.vk;
  vk.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
  if (!bindings.empty()) {
    VkDescriptorSet set = describe(pipeline, bindings);
    vk.vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout.get(), 0, 1, &set, 0,
                               nullptr);
  }
  if (!pushConstants.empty())
    vk.vkCmdPushConstants(commands_, pipeline.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          static_cast<uint32_t>(pushConstants.size()), pushConstants.data());
  vk.vkCmdDispatch(commands_, groups[0], groups[1], groups[2]);
  ++counters.dispatches;
}

void CommandStream::submitAndWait() {
  if (!isRecording_)
    return;
  const VolkDeviceTable& vk = device_.vk;
  barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  check(vk.vkEndCommandBuffer(commands_), "vkEndCommandBuffer");
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands_};
  check(vk.vkQueueSubmit(device_.queue, 1, &info, fence_.get()), "vkQueueSubmit");
  ++counters.submits;
  VkResult result = VK_TIMEOUT;
  while (result == VK_TIMEOUT)
    result = vk.vkWaitForFences(device_.handle, 1, &fence_.get(), VK_TRUE, UINT64_MAX);
  check(result, "vkWaitForFences");
  check(vk.vkResetFences(device_.handle, 1, &fence_.get()), "vkResetFences");
  discard();
}

void CommandStream::discard() noexcept {
  // A reset that fails shows as an error when recording begins again.
  device_.vk.vkResetCommandPool(device_.handle, pool_.get(), 0);
  for (DescriptorPool& pool : descriptorPools_)
    if (std::exchange(pool.used, 0) != 0)
      device_.vk.vkResetDescriptorPool(device_.handle, pool.handle.get(), 0);
  inUse_.clear();
  isRecording_ = false;
  firstStretch_ = ++stretch_;
}

} // namespace tirc::vulkan
