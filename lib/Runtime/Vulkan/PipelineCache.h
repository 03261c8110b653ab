#pragma once

#include "Runtime/Vulkan/Device.h"

#include <mutex>

namespace tirc::vulkan {

/// A driver's pipeline cache, kept in a file. A file that is missing, damaged or another driver's counts as empty.
class PipelineCache {
public:
  /// With no path there is no cache.
  PipelineCache(const Device& device, std::string path);

  [[nodiscard]] VkPipelineCache handle() const { return cache_.get(); }
  /// Writes it, with whatever others have saved meanwhile. A file that cannot be written only costs time later.
  void save();

private:
  [[nodiscard]] TIRC_OWNED(PipelineCache) read() const;

  const Device& device_;
  std::string path_;
  TIRC_OWNED(PipelineCache) cache_;
  std::mutex mutex_;
};

} // namespace tirc::vulkan
