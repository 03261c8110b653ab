// Turns a recording into Vulkan commands, and runs them.

#include "Runtime/Vulkan/Recording.h"

namespace tirc::vulkan {
namespace {

// A submit ends after this much. Some drivers lose the device on a very large command buffer, and a watchdog ends one
// that runs for seconds.
constexpr size_t kMostStepsInASubmit = 4096;
constexpr uint64_t kMostThreadsInASubmit = uint64_t{1} << 26U;

} // namespace

void Recording::barrier(VkCommandBuffer commands, VkPipelineStageFlags alsoStages, VkAccessFlags alsoAccess) const {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites,
                               kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | alsoAccess};
  context_->device.vk.vkCmdPipelineBarrier(commands, kStages, kStages | alsoStages, 0, 1, &memory, 0, nullptr, 0,
                                           nullptr);
}

void Recording::replay(VkCommandBuffer commands, const Step& step) const {
  const VolkDeviceTable& vk = context_->device.vk;
  if (step.waits)
    barrier(commands);
  if (step.pipeline == nullptr)
    return vk.vkCmdCopyBuffer(commands, step.from, step.to, 1, &step.region);
  VkPipelineLayout layout = step.pipeline->layout.get();
  vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, step.pipeline->handle.get());
  if (step.set != VK_NULL_HANDLE)
    vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &step.set, 0, nullptr);
  if (!step.constants.empty())
    vk.vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          static_cast<uint32_t>(step.constants.size()), step.constants.data());
  vk.vkCmdDispatch(commands, step.groups[0], step.groups[1], step.groups[2]);
}

void Recording::replayInto(VkCommandBuffer commands) const {
  if (!uploads_.empty() || !downloads_.empty())
    fail("this call cannot be recorded, since it copies from or to the host; give it tensors on the device");
  if (canary_)
    fail("this call cannot be recorded on {}, which may cut its loops short unseen; use Mesa 26.2.3 or later",
         context_->device.adapter.driver);
  for (const Step& step : steps_)
    replay(commands, step);
}

void Recording::writeCommandBuffers() {
  const Device& device = context_->device;
  const VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                         .queueFamilyIndex = device.adapter.queueFamily};
  commandPool_ = TIRC_CREATE(device, vkCreateCommandPool, &poolInfo);
  const VkQueryPoolCreateInfo queryInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = static_cast<uint32_t>(steps_.size() + 1)};
  if (isTimed_ && device.adapter.timestampBits == 0)
    fail("{} has no timestamps on its compute queue", device.adapter.target.name);
  if (isTimed_)
    timestamps_ = TIRC_CREATE(device, vkCreateQueryPool, &queryInfo);
  const auto stamp = [&](VkCommandBuffer commands, size_t query) {
    barrier(commands);
    device.vk.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(),
                                  static_cast<uint32_t>(query));
  };

  std::vector<VkCommandBuffer> written;
  for (size_t next = 0; next < steps_.size() || written.empty();) {
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = commandPool_.get(),
                                           .commandBufferCount = 1};
    check(device.vk.vkAllocateCommandBuffers(device.handle, &info, &written.emplace_back()),
          "vkAllocateCommandBuffers");
    VkCommandBuffer commands = written.back();
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(device.vk.vkBeginCommandBuffer(commands, &begin), "vkBeginCommandBuffer");
    barrier(commands);
    if (isTimed_ && next == 0) {
      device.vk.vkCmdResetQueryPool(commands, timestamps_.get(), 0, queryInfo.queryCount);
      stamp(commands, 0);
    }
    uint64_t threads = 0;
    for (const size_t end = std::min(next + kMostStepsInASubmit, steps_.size());
         next < end && threads < kMostThreadsInASubmit; ++next) {
      const Step& step = steps_[next];
      replay(commands, step);
      threads += step.pipeline != nullptr
                     ? uint64_t{step.groups[0]} * step.groups[1] * step.groups[2] * step.pipeline->threads
                     : 0;
      if (isTimed_)
        stamp(commands, next + 1);
    }
    barrier(commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    check(device.vk.vkEndCommandBuffer(commands), "vkEndCommandBuffer");
  }
  commandBuffers_ = std::move(written);
}

void Recording::submit() {
  wait();
  if (commandBuffers_.empty())
    writeCommandBuffers();
  for (const auto& [host, mapped, bytes] : uploads_) {
    mapped->awaitLastUse();
    std::copy_n(host.get(), bytes, mapped->mapped());
  }
  submission_->submit(commandBuffers_);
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
    std::copy_n(mapped->mapped(), bytes, host.get());
}

std::vector<KernelSpan> Recording::spans() {
  const Device& device = context_->device;
  std::vector<uint64_t> ticks(steps_.size() + 1);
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
  for (size_t i = 0; i < steps_.size(); ++i)
    if (steps_[i].pipeline != nullptr)
      found.push_back({steps_[i].pipeline->name, between(0, i), between(i, i + 1)});
  return found;
}

} // namespace tirc::vulkan
