#pragma once

#include "Program/Plan.h"
#include "Runtime/Vulkan/Buffer.h"

namespace tirc::vulkan {

VkFormat vulkanFormatOf(ImageFormat format);
/// Refuses one that tirc has no name for.
ImageFormat formatOf(VkFormat format);

VkDescriptorType descriptorTypeOf(const KernelImage& binding);
/// The linear sampler of a binding that has one.
TIRC_OWNED(Sampler) samplerFor(const Device& device, const KernelImage& binding);

/// An image of tirc's own, or some mip levels of an engine's. It stands wherever a buffer can, and a recording then
/// copies its texels to or from one. Any number of threads may use it.
class Image final : public Buffer {
public:
  struct Description {
    ImageFormat format = ImageFormat::Rgba8;
    ImageShape shape;
    VkImage handle = VK_NULL_HANDLE;
    uint32_t firstLevel = 0;
    VkImageUsageFlags usage = 0;
    VkImageCreateFlags flags = 0;
    /// Before and after each of tirc's commands.
    VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;
  };

  /// It serves every binding, once `discard` has given it its layout.
  Image(std::shared_ptr<Context> owner, ImageFormat format, ImageShape shape);
  Image(std::shared_ptr<Context> owner, const Description& borrowed);
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image() override;

  /// Null if the buffer is no image.
  static Image* in(const std::shared_ptr<DeviceBuffer>& buffer) { return dynamic_cast<Image*>(buffer.get()); }

  [[nodiscard]] const Description& description() const { return described_; }
  [[nodiscard]] Position position() const override;
  BufferHandle view(size_t start, size_t size) override;

  /// What keeps a kernel from binding it, as a sentence about the image; empty if nothing does.
  [[nodiscard]] std::string_view obstacleTo(const KernelImage& binding, const ImageShape& shape) const;
  /// Of one level, or of all.
  VkDescriptorImageInfo descriptor(const KernelImage& binding, std::optional<int64_t> level);

  // Each records commands. Those on either side must wait for them as for a transfer.
  void discard(VkCommandBuffer commands) const;
  void fillWithZeros(VkCommandBuffer commands) const;
  /// The buffer holds the image as a tensor does, from an offset that is a multiple of a texel's size.
  void copy(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize start, bool isToImage) const;

private:
  [[nodiscard]] VkImageSubresourceRange allLevels() const;
  void changeLayout(VkCommandBuffer commands, VkImageLayout from, VkImageLayout to) const;

  Description described_;
  Allocation imageMemory_;
  TIRC_OWNED(Image) ownedImage_;
  std::mutex viewsMutex_;
  /// By format, usage, first level and count of levels.
  std::map<std::array<uint32_t, 4>, TIRC_OWNED(ImageView)> views_;
};

} // namespace tirc::vulkan
