#pragma once

#include "Runtime/Vulkan/Allocator.h"
#include "Runtime/Vulkan/Pipeline.h"

namespace tirc::vulkan {

struct BufferUse {
  std::shared_ptr<Buffer> buffer;
  bool writes;
};

/// How much was sent to a queue.
struct Counters {
  uint64_t submits = 0;
  uint64_t dispatches = 0;
  uint64_t barriers = 0; ///< Between commands; not the one that ends each submit.
};

/// Records commands, with a barrier only where one depends on another, and keeps their buffers alive.
class CommandStream {
public:
  explicit CommandStream(const Device& device);

  void copy(const std::shared_ptr<Buffer>& from, VkDeviceSize fromOffset, const std::shared_ptr<Buffer>& to,
            VkDeviceSize toOffset, VkDeviceSize bytes);
  void dispatch(const Pipeline& pipeline, std::span<const BufferUse> bindings, std::span<const std::byte> pushConstants,
                std::array<uint32_t, 3> groups);
  /// Whether a command that has not run yet uses the buffer.
  [[nodiscard]] bool isPending(const Buffer& buffer) const {
    return std::max(buffer.readIn, buffer.writtenIn) >= firstStretch_;
  }
  void submitAndWait();
  void discard() noexcept;

  Counters counters;

private:
  void prepare(std::span<const BufferUse> uses);
  void barrier(VkPipelineStageFlags alsoStages, VkAccessFlags alsoAccess);
  VkDescriptorSet describe(const Pipeline& pipeline, std::span<const BufferUse> bindings);

  struct DescriptorPool {
    TIRC_OWNED(DescriptorPool) handle;
    uint32_t capacity;
    uint32_t used = 0;
  };

  const Device& device_;
  std::vector<std::shared_ptr<Buffer>> inUse_;
  std::vector<DescriptorPool> descriptorPools_;
  TIRC_OWNED(CommandPool) pool_;
  TIRC_OWNED(Fence) fence_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  bool isRecording_ = false;
  uint64_t stretch_ = 1; ///< Counts the runs of commands between barriers.
  uint64_t firstStretch_ = 1;
};

} // namespace tirc::vulkan
