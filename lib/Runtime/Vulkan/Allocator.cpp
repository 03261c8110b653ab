#include "Runtime/Vulkan/Allocator.h"

#include "Support/Diagnostic.h"

namespace tirc::vulkan {
namespace {

constexpr VkDeviceSize kBlockBytes = VkDeviceSize{16} << 20U;
constexpr VkMemoryPropertyFlags kMappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

std::optional<VkDeviceSize> findRoom(const MemoryBlock& block, const VkMemoryRequirements& needs) {
  VkDeviceSize at = 0;
  for (const auto& [start, end] : block.taken) {
    if (at + needs.size <= start)
      break;
    at = (end + needs.alignment - 1) / needs.alignment * needs.alignment;
  }
  return at + needs.size <= block.size ? std::optional(at) : std::nullopt;
}

} // namespace

uint32_t Allocator::chooseType(uint32_t allowed, Placement placement) const {
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  std::array<VkMemoryPropertyFlags, 3> wishes{kLocal | kMappable, kLocal, 0};
  if (placement == Placement::Host)
    wishes = {kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kMappable, kMappable};
  const VkPhysicalDeviceMemoryProperties& memory = device_.adapter.memory;
  for (const VkMemoryPropertyFlags wish : std::span(wishes).subspan(placement == Placement::DeviceUnmapped ? 1 : 0))
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type)
      if ((allowed >> type & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & wish) == wish)
        return type;
  fail("{} has no memory that can hold a storage buffer", device_.adapter.target.name);
}

std::shared_ptr<MemoryBlock> Allocator::newBlock(uint32_t type, VkDeviceSize size, bool isMapped) {
  const VkMemoryAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = size, .memoryTypeIndex = type};
  auto block = std::make_shared<MemoryBlock>(MemoryBlock{TIRC_CREATE(device_, vkAllocateMemory, &info), type, size});
  void* mapped = nullptr;
  if (isMapped)
    check(device_.vk.vkMapMemory(device_.handle, block->memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), "vkMapMemory");
  block->mapped = static_cast<std::byte*>(mapped);
  return block;
}

Allocation Allocator::allocate(const VkMemoryRequirements& needs, Placement placement) {
  const uint32_t type = chooseType(needs.memoryTypeBits, placement);
  const bool isMapped = placement != Placement::DeviceUnmapped &&
                        (device_.adapter.memory.memoryTypes[type].propertyFlags & kMappable) == kMappable;
  // A large buffer has a block to itself, which ends with it.
  if (needs.size > kBlockBytes / 4)
    return {newBlock(type, needs.size, isMapped)};
  const std::scoped_lock lock(mutex_);
  Allocation found;
  for (auto block = blocks_.begin(); block != blocks_.end() && !found.block; ++block)
    if ((*block)->type == type && ((*block)->mapped != nullptr) == isMapped)
      if (const std::optional<VkDeviceSize> room = findRoom(**block, needs))
        found = {*block, *room};
  if (!found.block)
    found.block = blocks_.emplace_back(newBlock(type, kBlockBytes, isMapped));
  found.block->taken[found.offset] = found.offset + needs.size;
  return found;
}

void Allocator::free(const Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  allocation.block->taken.erase(allocation.offset);
}

} // namespace tirc::vulkan
