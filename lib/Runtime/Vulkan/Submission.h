#pragma once

#include "Runtime/Vulkan/Device.h"

#include <mutex>
#include <span>

namespace tirc::vulkan {

class Context;

/// Whether some command buffers are still running. Any number of threads may wait on it.
class Submission {
public:
  explicit Submission(std::shared_ptr<Context> context);

  /// First waits for its last submit.
  void submit(std::span<const VkCommandBuffer> commands);
  void wait();
  bool isDone();

private:
  void waitLocked();

  std::shared_ptr<Context> context_;
  TIRC_OWNED(Fence) fence_;
  std::mutex mutex_;
  bool isPending_ = false;
};

} // namespace tirc::vulkan
