#include "Runtime/Vulkan/Image.h"

#include "Runtime/Vulkan/Context.h"
#include "Support/Diagnostic.h"

#include <bit>

namespace tirc::vulkan {
namespace {

/// In the order of ImageFormat.
constexpr std::array<VkFormat, kImageFormats.size()> kVulkanFormats{
    VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_R8G8B8A8_SRGB, VK_FORMAT_R16G16B16A16_SFLOAT, VK_FORMAT_R32G32B32A32_SFLOAT,
    VK_FORMAT_R32_SFLOAT};
/// In the order of AddressMode.
constexpr std::array kVulkanAddressModes{VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE, VK_SAMPLER_ADDRESS_MODE_REPEAT,
                                         VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT,
                                         VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER};

size_t tensorBytesOf(ImageFormat format, const ImageShape& shape) {
  return static_cast<size_t>(shape.positionOf(shape.levels, 0, 0) * infoOf(format).texelBytes());
}

/// Vulkan has no empty images, and a level has at least one texel.
VkExtent3D extentOf(const ImageShape& shape, int64_t level) {
  return {static_cast<uint32_t>(shape.widthAt(level)), static_cast<uint32_t>(shape.heightAt(level)), 1};
}

VkImageUsageFlags usageOf(const KernelImage& binding) {
  return binding.isStorage ? VK_IMAGE_USAGE_STORAGE_BIT : VK_IMAGE_USAGE_SAMPLED_BIT;
}

} // namespace

VkFormat vulkanFormatOf(ImageFormat format) { return kVulkanFormats[static_cast<size_t>(format)]; }

ImageFormat formatOf(VkFormat format) {
  const auto found = std::ranges::find(kVulkanFormats, format);
  if (found == kVulkanFormats.end())
    fail("an image of VkFormat {} is not supported; use R8G8B8A8_UNORM, R8G8B8A8_SRGB, R16G16B16A16_SFLOAT, "
         "R32G32B32A32_SFLOAT or R32_SFLOAT",
         static_cast<int>(format));
  return static_cast<ImageFormat>(found - kVulkanFormats.begin());
}

VkDescriptorType descriptorTypeOf(const KernelImage& binding) {
  if (binding.isStorage)
    return VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
  return binding.hasSampler() ? VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER : VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
}

TIRC_OWNED(Sampler) samplerFor(const Device& device, const KernelImage& binding) {
  const VkSamplerCreateInfo info{.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
                                 .magFilter = VK_FILTER_LINEAR,
                                 .minFilter = VK_FILTER_LINEAR,
                                 .mipmapMode =
                                     binding.level ? VK_SAMPLER_MIPMAP_MODE_NEAREST : VK_SAMPLER_MIPMAP_MODE_LINEAR,
                                 .addressModeU = kVulkanAddressModes[static_cast<size_t>(binding.address[0])],
                                 .addressModeV = kVulkanAddressModes[static_cast<size_t>(binding.address[1])],
                                 .maxLod = VK_LOD_CLAMP_NONE,
                                 .borderColor = VK_BORDER_COLOR_FLOAT_TRANSPARENT_BLACK};
  return TIRC_CREATE(device, vkCreateSampler, &info);
}

Image::Image(std::shared_ptr<Context> owner, const Description& borrowed)
    : Buffer(std::move(owner), VK_NULL_HANDLE, 0, tensorBytesOf(borrowed.format, borrowed.shape)),
      described_(borrowed) {}

Image::Image(std::shared_ptr<Context> owner, ImageFormat format, ImageShape shape)
    : Image(std::move(owner), Description{storageFormatOf(format), shape}) {
  const Device& device = context->device;
  const VkPhysicalDeviceLimits& limits = device.adapter.properties.limits;
  if (std::max(shape.height, shape.width) > limits.maxImageDimension2D)
    fail("an image of {} by {} texels exceeds the limit of {} a side on {}", shape.height, shape.width,
         limits.maxImageDimension2D, device.adapter.target.name);
  described_.usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                     VK_IMAGE_USAGE_TRANSFER_DST_BIT;
  // Bytes are written as they are, and may be read through the sRGB curve.
  described_.flags = infoOf(format).type == kUInt8 ? VkImageCreateFlags{VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT} : 0;
  const VkImageCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                               .flags = described_.flags,
                               .imageType = VK_IMAGE_TYPE_2D,
                               .format = vulkanFormatOf(described_.format),
                               .extent = extentOf(shape, 0),
                               .mipLevels = static_cast<uint32_t>(shape.levels),
                               .arrayLayers = 1,
                               .samples = VK_SAMPLE_COUNT_1_BIT,
                               .tiling = VK_IMAGE_TILING_OPTIMAL,
                               .usage = described_.usage};
  ownedImage_ = TIRC_CREATE(device, vkCreateImage, &info);
  described_.handle = ownedImage_.get();
  VkMemoryRequirements needs{};
  device.vk.vkGetImageMemoryRequirements(device.handle, described_.handle, &needs);
  // It may share a block with buffers, but not a page.
  needs.alignment = std::max(needs.alignment, limits.bufferImageGranularity);
  imageMemory_ = context->allocator.allocate(needs, Placement::DeviceUnmapped);
  check(device.vk.vkBindImageMemory(device.handle, described_.handle, imageMemory_.block->memory.get(),
                                    imageMemory_.offset),
        "vkBindImageMemory");
}

Image::~Image() {
  views_.clear();
  ownedImage_ = {};
  if (imageMemory_.block != nullptr)
    context->allocator.free(imageMemory_);
}

/// Each mip level counts as a range of its own, so tensors of one image overlap if they have a level in common.
DeviceBuffer::Position Image::position() const {
  constexpr unsigned kBitsForALevel = 40;
  return {std::bit_cast<uint64_t>(described_.handle), uint64_t{described_.firstLevel} << kBitsForALevel,
          static_cast<uint64_t>(described_.shape.levels) << kBitsForALevel};
}

BufferHandle Image::view(size_t start, size_t size) {
  if (start != 0 || size != bytes)
    fail("a part of an image cannot be used by itself; read, write or pass all of it");
  return shared_from_this();
}

std::string_view Image::obstacleTo(const KernelImage& binding, const ImageShape& shape) const {
  if (shape != described_.shape || infoOf(binding.format).channels != infoOf(described_.format).channels)
    return "it has been given another shape";
  if ((described_.usage & usageOf(binding)) == 0)
    return binding.isStorage ? "it lacks VK_IMAGE_USAGE_STORAGE_BIT" : "it lacks VK_IMAGE_USAGE_SAMPLED_BIT";
  if (binding.isStorage && described_.layout != VK_IMAGE_LAYOUT_GENERAL)
    return "it is written, but its layout is not VK_IMAGE_LAYOUT_GENERAL";
  if (binding.format != described_.format && (described_.flags & VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT) == 0)
    return "it is needed both as sRGB and as UNORM, but lacks VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT";
  return {};
}

VkImageSubresourceRange Image::allLevels() const {
  return {VK_IMAGE_ASPECT_COLOR_BIT, described_.firstLevel, static_cast<uint32_t>(described_.shape.levels), 0, 1};
}

VkDescriptorImageInfo Image::descriptor(const KernelImage& binding, std::optional<int64_t> level) {
  VkImageSubresourceRange range = allLevels();
  if (level) {
    // A kernel may be launched with a level that it then does not use, such as the one before the first.
    range.baseMipLevel += static_cast<uint32_t>(std::clamp<int64_t>(*level, 0, described_.shape.levels - 1));
    range.levelCount = 1;
  }
  // An sRGB view must not inherit the storage usage.
  const VkImageViewUsageCreateInfo usage{VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO, nullptr, usageOf(binding)};
  const VkImageViewCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                   .pNext = &usage,
                                   .image = described_.handle,
                                   .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                   .format = vulkanFormatOf(binding.format),
                                   .subresourceRange = range};
  const std::scoped_lock lock(viewsMutex_);
  auto& made = views_[{static_cast<uint32_t>(info.format), usage.usage, range.baseMipLevel, range.levelCount}];
  if (made.get() == VK_NULL_HANDLE)
    made = TIRC_CREATE(context->device, vkCreateImageView, &info);
  return {VK_NULL_HANDLE, made.get(), described_.layout};
}

void Image::changeLayout(VkCommandBuffer commands, VkImageLayout from, VkImageLayout to) const {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  const VkImageMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                     .oldLayout = from,
                                     .newLayout = to,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .image = described_.handle,
                                     .subresourceRange = allLevels()};
  context->device.vk.vkCmdPipelineBarrier(commands, kStages, kStages, 0, 0, nullptr, 0, nullptr, 1, &barrier);
}

void Image::discard(VkCommandBuffer commands) const {
  changeLayout(commands, VK_IMAGE_LAYOUT_UNDEFINED, described_.layout);
}

void Image::fillWithZeros(VkCommandBuffer commands) const {
  const VkClearColorValue zeros{};
  const VkImageSubresourceRange range = allLevels();
  context->device.vk.vkCmdClearColorImage(commands, described_.handle, described_.layout, &zeros, 1, &range);
}

void Image::copy(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize start, bool isToImage) const {
  const ImageShape& shape = described_.shape;
  std::vector<VkBufferImageCopy> regions;
  for (uint32_t level = 0; level < shape.levels; ++level)
    regions.push_back({.bufferOffset = start + static_cast<VkDeviceSize>(shape.positionOf(level, 0, 0) *
                                                                         infoOf(described_.format).texelBytes()),
                       .bufferRowLength = static_cast<uint32_t>(shape.width),
                       .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, described_.firstLevel + level, 0, 1},
                       .imageExtent = extentOf(shape, level)});
  const auto count = static_cast<uint32_t>(regions.size());
  const VkImageLayout layout = isToImage ? VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
  changeLayout(commands, described_.layout, layout);
  if (isToImage)
    context->device.vk.vkCmdCopyBufferToImage(commands, buffer, described_.handle, layout, count, regions.data());
  else
    context->device.vk.vkCmdCopyImageToBuffer(commands, described_.handle, layout, buffer, count, regions.data());
  changeLayout(commands, layout, described_.layout);
}

} // namespace tirc::vulkan
