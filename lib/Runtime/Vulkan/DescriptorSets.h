#pragma once

#include "Runtime/Vulkan/Buffer.h"
#include "Runtime/Vulkan/Pipeline.h"

#include <map>
#include <span>

namespace tirc::vulkan {

/// The descriptor sets of one recording. Launches of a pipeline on the same buffers share one, since a set can take a
/// page of memory, and a host loop may launch without end.
class DescriptorSets {
public:
  /// Pools with room for images are larger, so only the sets that have images come from those.
  DescriptorSets(const Device& device, bool holdsImages) : device_(device), holdsImages_(holdsImages) {}

  /// The buffers must live for as long as the set is used. The first are images, bound as `images` says.
  VkDescriptorSet setFor(const Pipeline& pipeline, std::span<const Buffer* const> buffers,
                         std::span<const VkDescriptorImageInfo> images);
  /// No set is in use any longer. They are kept for the next recording, unless most have long gone unused.
  void restart();

private:
  VkDescriptorSet allocate(const Pipeline& pipeline, uint32_t descriptors);

  const Device& device_;
  bool holdsImages_;
  struct Pool {
    TIRC_OWNED(DescriptorPool) handle;
    uint32_t descriptors = 0;
  };

  std::vector<Pool> pools_;
  size_t usedPools_ = 0;
  uint32_t room_ = 0;   ///< Descriptors left in the last pool that is used.
  size_t requests_ = 0; ///< Since the last restart.
  std::map<std::vector<uint64_t>, VkDescriptorSet> sets_;
};

} // namespace tirc::vulkan
