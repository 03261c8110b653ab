#include "Runtime/Vulkan/Buffer.h"

#include "Runtime/Vulkan/Recording.h"

#include <bit>

namespace tirc::vulkan {

Buffer::Buffer(std::shared_ptr<Context> owner, size_t size, Placement placement)
    : DeviceBuffer(size), context(std::move(owner)) {
  const Device& device = context->device;
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = paddedSize(size),
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  owned_ = TIRC_CREATE(device, vkCreateBuffer, &info);
  handle = owned_.get();
  VkMemoryRequirements needs{};
  device.vk.vkGetBufferMemoryRequirements(device.handle, handle, &needs);
  memory_ = context->allocator.allocate(needs, placement);
  if (const VkResult result =
          device.vk.vkBindBufferMemory(device.handle, handle, memory_.block->memory.get(), memory_.offset);
      result != VK_SUCCESS) {
    context->allocator.free(memory_);
    check(result, "vkBindBufferMemory");
  }
  ++context->counters.buffers;
}

Buffer::Buffer(std::shared_ptr<Context> owner, VkBuffer borrowed, VkDeviceSize start, size_t size)
    : DeviceBuffer(size), context(std::move(owner)), handle(borrowed), offset(start) {}

Buffer::~Buffer() {
  owned_ = {};
  if (memory_.block)
    context->allocator.free(memory_);
}

DeviceBuffer::Position Buffer::position() const { return {std::bit_cast<uint64_t>(handle), offset}; }

VkDeviceSize Buffer::bindableBytes() const {
  const VkPhysicalDeviceLimits& limits = context->device.adapter.properties.limits;
  if (memory_.block)
    return std::min<VkDeviceSize>(paddedSize(bytes), limits.maxStorageBufferRange);
  return offset % std::max<VkDeviceSize>(limits.minStorageBufferOffsetAlignment, 16) == 0 && bytes % 4 == 0 &&
                 bytes <= limits.maxStorageBufferRange
             ? bytes
             : 0;
}

void Buffer::noteUse(const std::shared_ptr<Submission>& submission) {
  const std::scoped_lock lock(mutex_);
  lastUse_ = submission;
}

/// Each batch starts by waiting for those before it, so the last is the only one to wait for.
void Buffer::awaitLastUse() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Submission> last = lastUse_;
  lock.unlock();
  if (last)
    last->wait();
}

void Buffer::transfer(std::byte* host, bool isUpload) {
  if (mapped() != nullptr) {
    awaitLastUse();
    isUpload ? std::copy_n(host, bytes, mapped()) : std::copy_n(mapped(), bytes, host);
    return;
  }
  Recording recording(context, false);
  recording.add(Transfer{HostHandle(HostHandle(), host), shared_from_this(), bytes, isUpload});
  recording.submit();
  recording.wait();
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): an upload only reads.
void Buffer::write(const std::byte* from) { transfer(const_cast<std::byte*>(from), true); }

void Buffer::read(std::byte* to) { transfer(to, false); }

void Buffer::clear() {
  if (mapped() != nullptr)
    std::fill_n(mapped(), paddedSize(bytes), std::byte{0});
  else
    write(std::vector<std::byte>(bytes).data());
}

} // namespace tirc::vulkan
