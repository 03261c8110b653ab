#include "Runtime/Vulkan/Buffer.h"

#include "Runtime/Vulkan/Recording.h"

#include <bit>
#include <utility>

namespace tirc::vulkan {

Buffer::Buffer(std::shared_ptr<Context> owner, size_t size, Placement placement)
    : DeviceBuffer(size), context(std::move(owner)), serial(++context->lastBufferSerial) {
  const Device& device = context->device;
  const bool isForKernels = placement == Placement::Device || placement == Placement::DeviceUnmapped;
  const bool isAddressed =
      isForKernels && device.adapter.usesAddresses && std::cmp_greater(size, device.adapter.target.maxBufferBytes);
  const VkBufferUsageFlags access = isAddressed ? VkBufferUsageFlags{VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT} : 0;
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = paddedSize(size),
                                .usage = access | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT |
                                         VK_BUFFER_USAGE_INDEX_BUFFER_BIT};
  owned_ = TIRC_CREATE(device, vkCreateBuffer, &info);
  handle = owned_.get();
  VkMemoryRequirements needs{};
  device.vk.vkGetBufferMemoryRequirements(device.handle, handle, &needs);
  memory_ = context->allocator.allocate(needs, placement, isAddressed);
  if (const VkResult result =
          device.vk.vkBindBufferMemory(device.handle, handle, memory_.block->memory.get(), memory_.offset);
      result != VK_SUCCESS) {
    context->allocator.free(memory_);
    check(result, "vkBindBufferMemory");
  }
  const VkBufferDeviceAddressInfo which{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = handle};
  if (isAddressed)
    address = device.vk.vkGetBufferDeviceAddressKHR(device.handle, &which);
  ++context->counters.buffers;
}

Buffer::Buffer(std::shared_ptr<Context> owner, VkBuffer borrowed, VkDeviceSize start, size_t size)
    : DeviceBuffer(size), context(std::move(owner)), handle(borrowed), offset(start),
      serial(++context->lastBufferSerial) {}

Buffer::~Buffer() {
  owned_ = {};
  if (memory_.block != nullptr)
    context->allocator.free(memory_);
}

DeviceBuffer::Position Buffer::position() const { return {std::bit_cast<uint64_t>(handle), offset}; }

BufferHandle Buffer::view(size_t start, size_t size) {
  auto made = std::make_shared<Buffer>(context, handle, offset + start, size);
  made->viewed_ = whole().shared_from_this();
  return made;
}

VkDeviceSize Buffer::bindableBytes() const {
  const VkPhysicalDeviceLimits& limits = context->device.adapter.properties.limits;
  if (memory_.block != nullptr)
    return std::min<VkDeviceSize>(paddedSize(bytes), limits.maxStorageBufferRange);
  return offset % std::max<VkDeviceSize>(limits.minStorageBufferOffsetAlignment, 16) == 0 && bytes % 4 == 0 &&
                 bytes <= limits.maxStorageBufferRange
             ? bytes
             : 0;
}

void Buffer::noteUse(const std::shared_ptr<Submission>& submission) {
  const std::scoped_lock lock(whole().mutex_);
  whole().lastUse_ = submission;
}

/// Each batch starts by waiting for those before it, so the last is the only one to wait for.
void Buffer::awaitLastUse() {
  std::unique_lock lock(whole().mutex_);
  const std::shared_ptr<Submission> last = whole().lastUse_;
  lock.unlock();
  if (last)
    last->wait();
}

bool Buffer::readsInPlace(size_t count) const {
  // So few bytes take less time to read uncached than to copy.
  constexpr size_t kFewBytes = 4096;
  return mapped() != nullptr &&
         (count <= kFewBytes || (memory_.block->flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0);
}

void Buffer::readMapped(std::byte* to, size_t count, size_t start) const {
  const Device& device = context->device;
  const VkMappedMemoryRange range{VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, memory_.block->memory.get(),
                                  memory_.offset, memory_.size};
  if ((memory_.block->flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) == 0)
    check(device.vk.vkInvalidateMappedMemoryRanges(device.handle, 1, &range), "vkInvalidateMappedMemoryRanges");
  std::copy_n(mapped() + start, count, to);
}

void Buffer::transfer(std::span<std::byte> host, bool isUpload) {
  Recording recording(context, false);
  recording.add(Transfer{HostHandle(HostHandle(), host.data()), shared_from_this(), host.size(), isUpload});
  recording.submit();
  recording.wait();
}

void Buffer::write(std::span<const std::byte> from) {
  if (whole().mapped() == nullptr) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it only reads.
    return transfer({const_cast<std::byte*>(from.data()), from.size()}, true);
  }
  awaitLastUse();
  std::ranges::copy(from, whole().mapped() + offset);
}

void Buffer::read(std::span<std::byte> to) {
  if (!whole().readsInPlace(to.size()))
    return transfer(to, false);
  awaitLastUse();
  whole().readMapped(to.data(), to.size(), offset);
}

void Buffer::clear() {
  if (mapped() != nullptr) {
    std::fill_n(mapped(), paddedSize(bytes), std::byte{0});
    return;
  }
  Recording recording(context, false);
  recording.addClear(shared_from_this());
  recording.submit();
  recording.wait();
}

} // namespace tirc::vulkan
