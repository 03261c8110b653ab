// The public functions that make tensors of images, and give their images back.

#include "Program/Pimpl.h"
#include "Runtime/OpenDevice.h"
#include "Runtime/Vulkan/Image.h"
#include "Support/Diagnostic.h"

// After volk's header, which must be the one to include Vulkan's.
#include "tirc/Vulkan.h"

namespace tirc {

Tensor Device::allocateImage(ImageFormat format, std::vector<int64_t> shape) const {
  if (static_cast<size_t>(format) >= kImageFormats.size())
    fail("{} is not an image format", static_cast<int>(format));
  return Pimpl::wrap<Tensor>(self_->allocateImage(format, Shaped(infoOf(format).type, std::move(shape))));
}

Tensor wrapImage(const Device& device, VkImage image, const VkImageCreateInfo& info, const ImageOptions& options) {
  const std::shared_ptr<vulkan::Context>& context = Pimpl::of(device)->vulkan;
  if (!context || image == VK_NULL_HANDLE)
    fail("wrapping an image takes a Vulkan device, and an image");
  if (info.imageType != VK_IMAGE_TYPE_2D || info.arrayLayers != 1 || info.samples != VK_SAMPLE_COUNT_1_BIT ||
      info.tiling != VK_IMAGE_TILING_OPTIMAL)
    fail("an image must have two dimensions, one layer, one sample for each texel, and optimal tiling");
  if (options.layout != VK_IMAGE_LAYOUT_GENERAL && options.layout != VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL)
    fail("an image's layout must be VK_IMAGE_LAYOUT_GENERAL or VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL");
  const ImageFormat format = vulkan::formatOf(info.format);
  const FormatInfo& texel = infoOf(format);
  Shaped shaped(texel.type, {info.mipLevels, info.extent.height, info.extent.width, texel.channels});
  const ImageShape whole = ImageShape::of(format, shaped, "the image");
  const uint32_t first = options.level.value_or(0);
  if (first >= info.mipLevels)
    fail("the image has {} mip levels, so it has no level {}", info.mipLevels, first);
  if (options.level || info.mipLevels == 1)
    shaped = Shaped(texel.type, {whole.heightAt(first), whole.widthAt(first), texel.channels});
  const vulkan::Image::Description described{
      format, ImageShape::of(format, shaped, "the image"), image, first, info.usage, info.flags, options.layout};
  return Pimpl::wrap<Tensor>(
      std::make_shared<TensorData>(TensorData{shaped, nullptr, std::make_shared<vulkan::Image>(context, described)}));
}

VkImage imageOf(const Tensor& tensor) {
  const vulkan::Image* image = vulkan::Image::in(Pimpl::of(tensor)->device);
  if (image == nullptr)
    fail("the tensor is not an image on a Vulkan device");
  return image->description().handle;
}

} // namespace tirc
