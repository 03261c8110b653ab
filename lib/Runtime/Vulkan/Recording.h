#pragma once

#include "Runtime/Temporaries.h"
#include "Runtime/Vulkan/Context.h"
#include "Runtime/Vulkan/DescriptorSets.h"
#include "Runtime/Vulkan/Image.h"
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

  /// Everything is added before the first submit or replay, or after a reset.
  void add(const Transfer& transfer);
  /// Fills a buffer of tirc's own with zeros.
  void addClear(const std::shared_ptr<Buffer>& buffer);
  /// The same for an image, which also gets its layout.
  void addClear(const std::shared_ptr<Image>& image);
  void add(const Launch& launch, const KernelInterface& kernel, const Pipeline& pipeline);

  void submit() override;
  void wait() override;
  bool isDone() override { return submission_->isDone(); }
  std::vector<KernelSpan> spans() override;
  /// Keeps its Vulkan objects and its scratch buffers for the commands that are added next.
  void reset() override;
  /// With no barrier before or after.
  void replayInto(VkCommandBuffer commands) const;

private:
  using Handle = std::shared_ptr<Buffer>;
  struct Use {
    Handle buffer;
    bool writes;
  };
  struct Dispatch {
    const Pipeline* pipeline;
    VkDescriptorSet set;
    std::vector<std::byte> pushConstants;
    std::array<uint32_t, 3> groups{};
    const Buffer* groupsBuffer = nullptr; ///< Of an indirect one.
  };
  struct Copy {
    VkBuffer from;
    VkBuffer to;
    VkBufferCopy region;
  };
  struct Clear {
    VkBuffer buffer;
  };
  /// Writes bytes that the command buffer holds.
  struct Update {
    VkBuffer buffer;
    std::vector<std::byte> bytes;
  };
  using ImageWork = std::function<void(VkCommandBuffer)>;
  using Action = std::variant<Dispatch, Copy, Clear, Update, ImageWork>;
  struct RecordedCommand {
    Action action;
    double work = 0; ///< An estimate, in operations.
    bool waits = false;
  };
  /// A buffer that a kernel takes from another place: from a copy, or from a part of the one that shares a binding.
  struct Relocation {
    Use original;
    Handle copy; ///< Null if it shares the last binding.
    VkDeviceSize offset;
  };
  /// A launch's arguments, as its kernel takes them.
  struct BoundArguments {
    std::vector<std::byte> scalars;
    std::vector<Use> bindings;
    std::vector<Relocation> relocations;
    /// The bindings that are addressed, and the buffers that are reached through them.
    std::vector<uint32_t> addressed;
    std::vector<Use> reached;
    VkDeviceSize packedBytes = 0; ///< Of the buffer that several share.
    /// For the first bindings.
    std::vector<VkDescriptorImageInfo> images;
    /// The arguments whose stand-ins the kernel writes.
    std::vector<Handle> writtenStandIns;
  };
  struct HostCopy {
    HostHandle host;
    Handle mapped;
    size_t bytes;
  };

  // Recording.cpp
  Handle own(const BufferHandle& buffer) const;
  void append(Action action, double work, std::span<const Use> uses);
  void copy(const Handle& from, VkDeviceSize fromOffset, const Handle& to, VkDeviceSize toOffset, VkDeviceSize bytes);
  const Handle& scratch(Handle& held, size_t bytes, std::string_view name);
  BoundArguments bindArguments(const Launch& launch, const KernelInterface& kernel);
  const Relocation& relocate(const Use& use, const KernelBuffer& described, BoundArguments& arguments);
  void bindAddresses(BoundArguments& arguments);
  Handle staging(size_t bytes, Placement direction);
  void moveScalarsToBuffer(BoundArguments& arguments);
  void copyIn(std::span<const Relocation> relocations);
  void copyBack(std::span<const Relocation> relocations);
  void dispatch(const Launch& launch, const Pipeline& pipeline, BoundArguments& arguments, double work);
  const Handle& canary();

  // RecordImages.cpp
  void copyTexels(const Handle& image, const Handle& buffer, VkDeviceSize offset, bool isToImage, double work);
  void copyToOrFromStandIn(const Handle& original, bool isToStandIn);
  Handle standInFor(const Handle& original, ImageFormat format, const ImageShape& shape);
  void bindImage(Use use, const KernelBuffer& described, const KernelImage& binding, const Launch& launch,
                 BoundArguments& arguments);

  // Replay.cpp
  void barrier(VkCommandBuffer commands, VkPipelineStageFlags alsoStages = 0, VkAccessFlags alsoAccess = 0) const;
  void replay(VkCommandBuffer commands, const RecordedCommand& command) const;
  [[nodiscard]] size_t endOfSubmit(size_t first) const;
  void writeCommandBuffers();

  std::shared_ptr<Context> context_;
  bool isTimed_;
  std::vector<RecordedCommand> recorded_;
  std::vector<Use> sinceBarrier_;
  std::map<const Buffer*, Handle> buffers_;
  std::vector<HostCopy> uploads_;
  std::vector<HostCopy> downloads_;
  // Every launch that needs one of these uses the same one, in turn.
  std::map<const Buffer*, Handle> alignedCopies_;
  std::map<const Buffer*, Handle> addresses_;
  std::map<const Buffer*, Handle> standIns_;
  std::vector<Handle> mirrored_; ///< The arguments whose stand-ins hold what they do, after the commands so far.
  Handle packed_;
  Handle scalars_;
  Handle canary_;
  std::vector<std::pair<Placement, Handle>> stagings_;
  std::map<Placement, Spares<Handle>> spareStagings_;
  DescriptorSets descriptorSets_;
  DescriptorSets setsWithImages_;
  TIRC_OWNED(QueryPool) timestamps_;
  uint32_t timestampCount_ = 0;
  TIRC_OWNED(CommandPool) commandPool_;
  std::vector<VkCommandBuffer> commandBuffers_;
  size_t writtenCommandBuffers_ = 0; ///< The first so many hold the commands.
  std::shared_ptr<Submission> submission_;
  bool isSubmitted_ = false;
  bool hasIndirectDispatches_ = false;
};

} // namespace tirc::vulkan
