#pragma once

#include "Runtime/Vulkan/Device.h"

#include <map>
#include <mutex>

namespace tirc::vulkan {

enum class Placement : uint8_t {
  Device, ///< Mapped too, where host and device share memory.
  DeviceUnmapped,
  Host,
};

/// One allocation, shared by the buffers in it.
struct MemoryBlock {
  Owned<VkDeviceMemory, &VolkDeviceTable::vkFreeMemory> memory;
  uint32_t type = 0;
  VkDeviceSize size = 0;
  std::byte* mapped = nullptr;
  std::map<VkDeviceSize, VkDeviceSize> taken; ///< From each buffer's start to its end.
};

struct Allocation {
  std::shared_ptr<MemoryBlock> block;
  VkDeviceSize offset = 0;
};

/// Packs small buffers into blocks, since a device may allow only 4096 allocations. Any number of threads may use it.
class Allocator {
public:
  explicit Allocator(const Device& device) : device_(device) {}

  Allocation allocate(const VkMemoryRequirements& needs, Placement placement);
  void free(const Allocation& allocation);

private:
  [[nodiscard]] uint32_t chooseType(uint32_t allowed, Placement placement) const;
  std::shared_ptr<MemoryBlock> newBlock(uint32_t type, VkDeviceSize size, bool isMapped);

  const Device& device_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<MemoryBlock>> blocks_;
};

} // namespace tirc::vulkan
