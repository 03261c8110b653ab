#pragma once

#include "Runtime/Vulkan/Context.h"
#include "Runtime/Vulkan/Pipeline.h"
#include "Runtime/Vulkan/Submission.h"
#include "Support/Diagnostic.h"

namespace tirc::vulkan {

/// Commands with their descriptors written and their barriers placed, only where one depends on another. They can be
/// submitted, or replayed into an engine's command buffer.
class Recording final : public Batch {
public:
  Recording(std::shared_ptr<Context> context, bool isTimed);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() override;

  /// Everything is added before the first submit or replay.
  void add(const Transfer& transfer);
  void add(const Launch& launch, const KernelInterface& kernel, const Pipeline& pipeline);

  void submit() override;
  void wait() override;
  bool isDone() override { return submission_->isDone(); }
  std::vector<KernelSpan> spans() override;
  /// With no barrier before or after.
  void replayInto(VkCommandBuffer commands) const;

private:
  using Handle = std::shared_ptr<Buffer>;
  struct Use {
    Handle buffer;
    bool writes;
  };
  /// A copy if it has no pipeline.
  struct Step {
    bool waits = false;
    const Pipeline* pipeline = nullptr;
    VkDescriptorSet set = VK_NULL_HANDLE;
    std::vector<std::byte> constants;
    std::array<uint32_t, 3> groups{};
    VkBuffer from = VK_NULL_HANDLE;
    VkBuffer to = VK_NULL_HANDLE;
    VkBufferCopy region{};
  };
  struct HostCopy {
    HostHandle host;
    Handle mapped;
    size_t bytes;
  };
  struct DescriptorPool {
    TIRC_OWNED(DescriptorPool) handle;
    uint32_t room;
  };

  // Recording.cpp
  Handle own(const BufferHandle& buffer) const;
  void append(Step step, std::span<const Use> uses);
  void copy(const Handle& from, VkDeviceSize fromOffset, const Handle& to, VkDeviceSize toOffset, VkDeviceSize bytes);
  Handle stagingCopyOf(std::span<const std::byte> bytes);
  VkDescriptorSet describe(const Pipeline& pipeline, std::span<const Use> bindings);

  // Replay.cpp
  void barrier(VkCommandBuffer commands, VkPipelineStageFlags alsoStages = 0, VkAccessFlags alsoAccess = 0) const;
  void replay(VkCommandBuffer commands, const Step& step) const;
  void writeCommandBuffers();

  std::shared_ptr<Context> context_;
  bool isTimed_;
  std::vector<Step> steps_;
  std::vector<Use> sinceBarrier_;
  std::map<const Buffer*, Handle> buffers_;
  std::vector<HostCopy> uploads_;
  std::vector<HostCopy> downloads_;
  Handle packed_;
  Handle canary_;
  std::vector<DescriptorPool> descriptorPools_;
  TIRC_OWNED(QueryPool) timestamps_;
  TIRC_OWNED(CommandPool) commandPool_;
  std::vector<VkCommandBuffer> commandBuffers_;
  std::shared_ptr<Submission> submission_;
  bool isSubmitted_ = false;
};

} // namespace tirc::vulkan
