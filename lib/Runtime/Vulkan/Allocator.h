#pragma once

#include "Runtime/Executor.h"
#include "Runtime/Vulkan/Device.h"

#include <map>

namespace tirc::vulkan {

/// One allocation, shared by the buffers in it.
struct MemoryBlock {
  Owned<VkDeviceMemory, &VolkDeviceTable::vkFreeMemory> memory;
  uint32_t type = 0;
  VkDeviceSize size = 0;
  std::byte* mapped = nullptr;
  std::map<VkDeviceSize, VkDeviceSize> taken; ///< From each buffer's start to its end.
};

struct Buffer : DeviceBuffer {
  using DeviceBuffer::DeviceBuffer;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() override;

  /// Null if the host cannot reach it.
  [[nodiscard]] std::byte* mapped() const { return block->mapped != nullptr ? block->mapped + offset : nullptr; }

  std::shared_ptr<MemoryBlock> block;
  VkDeviceSize offset = 0;
  TIRC_OWNED(Buffer) handle;
  /// The last stretches between barriers in which it was read and written.
  uint64_t readIn = 0;
  uint64_t writtenIn = 0;
};

/// Kernels may access whole words and vectors at the end of a buffer, and Vulkan has no empty buffers.
constexpr VkDeviceSize paddedSize(size_t bytes) { return bytes == 0 ? 16 : (bytes + 15) / 16 * 16; }

enum class Placement : uint8_t {
  Device, ///< Mapped too, where host and device share memory.
  DeviceUnmapped,
  Host,
};

/// Packs small buffers into blocks, since a device may allow only 4096 allocations.
class Allocator {
public:
  explicit Allocator(const Device& device) : device_(device) {}

  std::shared_ptr<Buffer> allocate(size_t bytes, Placement placement);

private:
  [[nodiscard]] uint32_t chooseType(uint32_t allowed, Placement placement) const;
  std::shared_ptr<MemoryBlock> newBlock(uint32_t type, VkDeviceSize size, bool isMapped);

  const Device& device_;
  std::vector<std::shared_ptr<MemoryBlock>> blocks_;
};

} // namespace tirc::vulkan
