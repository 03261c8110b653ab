// Turns a recording into Vulkan commands, and runs them.

#include "Runtime/Vulkan/Recording.h"

namespace tirc::vulkan {
namespace {

/// Some drivers lose the device on a very large command buffer.
constexpr size_t kMostCommandsInASubmit = 4096;

/// A watchdog ends a submit that runs for about two seconds. These are a tenth of that on a slow GPU of each kind, and
/// on a fast one still many times the cost of a submit.
double mostWorkInASubmit(const Adapter& adapter) {
  constexpr double kDiscrete = 2e11;
  constexpr double kIntegrated = 2e10;
  return adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? kDiscrete : kIntegrated;
}

void update(const VolkDeviceTable& vk, VkCommandBuffer commands, VkBuffer buffer, std::span<const std::byte> bytes) {
  constexpr size_t kLargestUpdate = 65536;
  for (size_t at = 0; at < bytes.size(); at += kLargestUpdate)
    vk.vkCmdUpdateBuffer(commands, buffer, at, std::min(kLargestUpdate, bytes.size() - at), &bytes[at]);
}

} // namespace

void Recording::barrier(VkCommandBuffer commands, VkPipelineStageFlags alsoStages, VkAccessFlags alsoAccess) const {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  // Waiting at this earlier stage costs a GPU more, so only a recording that needs it does.
  if (hasIndirectDispatches_) {
    alsoStages |= VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT;
    alsoAccess |= VK_ACCESS_INDIRECT_COMMAND_READ_BIT;
  }
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites,
                               kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | alsoAccess};
  context_->device.vk.vkCmdPipelineBarrier(commands, kStages, kStages | alsoStages, 0, 1, &memory, 0, nullptr, 0,
                                           nullptr);
}

void Recording::replay(VkCommandBuffer commands, const RecordedCommand& command) const {
  const VolkDeviceTable& vk = context_->device.vk;
  if (command.waits)
    barrier(commands);
  if (const auto* copy = std::get_if<Copy>(&command.action))
    return vk.vkCmdCopyBuffer(commands, copy->from, copy->to, 1, &copy->region);
  if (const auto* clear = std::get_if<Clear>(&command.action))
    return vk.vkCmdFillBuffer(commands, clear->buffer, 0, VK_WHOLE_SIZE, 0);
  if (const auto* written = std::get_if<Update>(&command.action))
    return update(vk, commands, written->buffer, written->bytes);
  if (const auto* work = std::get_if<ImageWork>(&command.action))
    return (*work)(commands);
  const auto& [pipeline, set, pushConstants, groups, groupsBuffer] = std::get<Dispatch>(command.action);
  VkPipelineLayout layout = pipeline->layout.get();
  vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle.get());
  if (set != VK_NULL_HANDLE)
    vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
  if (!pushConstants.empty())
    vk.vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, static_cast<uint32_t>(pushConstants.size()),
                          pushConstants.data());
  if (groupsBuffer != nullptr)
    vk.vkCmdDispatchIndirect(commands, groupsBuffer->handle, groupsBuffer->offset);
  else
    vk.vkCmdDispatch(commands, groups[0], groups[1], groups[2]);
}

/// A command that exceeds the budget by itself has a submit of its own.
size_t Recording::endOfSubmit(size_t first) const {
  const size_t last = std::min(first + kMostCommandsInASubmit, recorded_.size());
  double room = mostWorkInASubmit(context_->device.adapter);
  size_t end = first;
  while (end < last && (end == first || recorded_[end].work <= room))
    room -= recorded_[end++].work;
  return end;
}

void Recording::replayInto(VkCommandBuffer commands) const {
  if (!uploads_.empty() || !downloads_.empty())
    fail("this call cannot be recorded, since it copies from or to the host; give it tensors on the device");
  if (canary_)
    fail("this call cannot be recorded on {}, which may cut its loops short unseen; use Mesa 26.2.3 or later",
         context_->device.adapter.driver);
  for (const RecordedCommand& command : recorded_)
    replay(commands, command);
}

void Recording::writeCommandBuffers() {
  const Device& device = context_->device;
  const VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                         .queueFamilyIndex = device.adapter.queueFamily};
  if (commandPool_.get() == VK_NULL_HANDLE)
    commandPool_ = TIRC_CREATE(device, vkCreateCommandPool, &poolInfo);
  else
    check(device.vk.vkResetCommandPool(device.handle, commandPool_.get(), 0), "vkResetCommandPool");
  const VkQueryPoolCreateInfo queryInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = static_cast<uint32_t>(recorded_.size() + 1)};
  if (isTimed_ && device.adapter.timestampBits == 0)
    fail("{} has no timestamps on its compute queue", device.adapter.target.name);
  if (isTimed_ && timestampCount_ < queryInfo.queryCount) {
    timestamps_ = TIRC_CREATE(device, vkCreateQueryPool, &queryInfo);
    timestampCount_ = queryInfo.queryCount;
  }
  const auto stamp = [&](VkCommandBuffer commands, size_t query) {
    barrier(commands);
    device.vk.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(),
                                  static_cast<uint32_t>(query));
  };

  size_t written = 0;
  for (size_t next = 0; next < recorded_.size() || written == 0; ++written) {
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = commandPool_.get(),
                                           .commandBufferCount = 1};
    if (VkCommandBuffer fresh = VK_NULL_HANDLE; written == commandBuffers_.size()) {
      check(device.vk.vkAllocateCommandBuffers(device.handle, &info, &fresh), "vkAllocateCommandBuffers");
      commandBuffers_.push_back(fresh);
    }
    VkCommandBuffer commands = commandBuffers_[written];
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(device.vk.vkBeginCommandBuffer(commands, &begin), "vkBeginCommandBuffer");
    barrier(commands);
    if (isTimed_ && next == 0) {
      device.vk.vkCmdResetQueryPool(commands, timestamps_.get(), 0, queryInfo.queryCount);
      stamp(commands, 0);
    }
    for (const size_t end = endOfSubmit(next); next < end; ++next) {
      replay(commands, recorded_[next]);
      if (isTimed_)
        stamp(commands, next + 1);
    }
    barrier(commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    check(device.vk.vkEndCommandBuffer(commands), "vkEndCommandBuffer");
  }
  writtenCommandBuffers_ = written;
}

void Recording::submit() {
  wait();
  if (writtenCommandBuffers_ == 0)
    writeCommandBuffers();
  for (const auto& [host, mapped, bytes] : uploads_) {
    mapped->awaitLastUse();
    std::copy_n(host.get(), bytes, mapped->mapped());
  }
  submission_->submit(std::span(commandBuffers_).first(writtenCommandBuffers_));
  isSubmitted_ = true;
  for (const auto& [key, buffer] : buffers_)
    buffer->noteUse(submission_);
}

void Recording::wait() {
  if (!std::exchange(isSubmitted_, false))
    return;
  submission_->wait();
  const Adapter& adapter = context_->device.adapter;
  if (canary_ && std::exchange(*canary_->mapped(), std::byte{0}) != std::byte{0})
    fail("{} ({}) cut a kernel's loops short at its limit of 65535 iterations, so the result would be wrong; use Mesa "
         "26.2.3 or later",
         adapter.target.name, adapter.driver);
  for (const auto& [host, mapped, bytes] : downloads_)
    mapped->readMapped(host.get(), bytes);
}

std::vector<KernelSpan> Recording::spans() {
  const Device& device = context_->device;
  std::vector<uint64_t> ticks(recorded_.size() + 1);
  check(device.vk.vkGetQueryPoolResults(device.handle, timestamps_.get(), 0, static_cast<uint32_t>(ticks.size()),
                                        ticks.size() * sizeof ticks[0], ticks.data(), sizeof ticks[0],
                                        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "vkGetQueryPoolResults");
  const auto between = [&](size_t from, size_t to) {
    const uint64_t count = (ticks[to] - ticks[from]) & UINT64_MAX >> (64 - device.adapter.timestampBits);
    return std::chrono::nanoseconds(
        static_cast<int64_t>(static_cast<double>(count) * device.adapter.properties.limits.timestampPeriod));
  };
  std::vector<KernelSpan> found;
  for (size_t i = 0; i < recorded_.size(); ++i)
    if (const auto* dispatch = std::get_if<Dispatch>(&recorded_[i].action))
      found.push_back({dispatch->pipeline->name, between(0, i), between(i, i + 1)});
  return found;
}

} // namespace tirc::vulkan
