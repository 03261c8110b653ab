// The part of a recording that is about images.
//
// A kernel binds an image where it is. If what it is given is a plain buffer, or an image that cannot be bound in that
// way, it gets a stand-in: an image of the recording's own, which is filled before and copied back after.

#include "Program/Arguments.h"
#include "Runtime/Vulkan/Recording.h"

namespace tirc::vulkan {
namespace {

/// Refuses an engine's image that would have to be copied, and cannot be.
void requireTransfer(const Image& image, bool isToImage, std::string_view reason) {
  if ((image.description().usage & (isToImage ? VK_IMAGE_USAGE_TRANSFER_DST_BIT : VK_IMAGE_USAGE_TRANSFER_SRC_BIT)) ==
      0)
    fail("{}, which needs VK_IMAGE_USAGE_TRANSFER_{}_BIT", reason, isToImage ? "DST" : "SRC");
}

} // namespace

void Recording::addClear(const std::shared_ptr<Image>& image) {
  const Image* own = image.get();
  append(ImageWork([own](VkCommandBuffer commands) {
           own->discard(commands);
           own->fillWithZeros(commands);
         }),
         0, std::array{Use{image, true}});
}

void Recording::copyTexels(const Handle& image, const Handle& buffer, VkDeviceSize offset, bool isToImage,
                           double work) {
  const Image* texels = Image::in(image);
  requireTransfer(*texels, isToImage, isToImage ? "an image is copied to" : "an image is copied from");
  // Either way the copy changes the image's layout for a while, which counts as a write.
  append(ImageWork([texels, handle = buffer->handle, start = buffer->offset + offset,
                    isToImage](VkCommandBuffer commands) { texels->copy(commands, handle, start, isToImage); }),
         work, std::array{Use{image, true}, Use{buffer, !isToImage}});
}

/// Texels go between two images, or to and from an odd offset, by way of a buffer.
void Recording::copyToOrFromStandIn(const Handle& original, bool isToStandIn) {
  constexpr VkDeviceSize kLargestTexel = 16;
  const Handle standIn = standIns_.at(original.get());
  const bool isDirect = Image::in(original) == nullptr && original->offset % kLargestTexel == 0;
  const Handle between = isDirect ? original : scratch(alignedCopies_[original.get()], original->bytes, "an image");
  if (isToStandIn && !isDirect)
    copy(original, 0, between, 0, original->bytes);
  copy(isToStandIn ? between : standIn, 0, isToStandIn ? standIn : between, 0, original->bytes);
  if (!isToStandIn && !isDirect)
    copy(between, 0, original, 0, original->bytes);
  mirrored_.push_back(original);
}

Recording::Handle Recording::standInFor(const Handle& original, ImageFormat format, const ImageShape& shape) {
  Handle& standIn = standIns_[original.get()];
  const Image* held = Image::in(standIn);
  if (held == nullptr || held->description().shape != shape || held->description().format != storageFormatOf(format)) {
    standIn = std::make_shared<Image>(context_, format, shape);
    std::erase(mirrored_, original);
  }
  if (std::ranges::count(mirrored_, original) == 0) {
    append(ImageWork([image = Image::in(standIn)](VkCommandBuffer commands) { image->discard(commands); }), 0,
           std::array{Use{standIn, true}});
    copyToOrFromStandIn(original, true);
  }
  return standIn;
}

void Recording::bindImage(Use use, const KernelBuffer& described, const KernelImage& binding, const Launch& launch,
                          BoundArguments& arguments) {
  const ImageShape& shape = launch.imageShapes[described.binding];
  const Image* given = Image::in(use.buffer);
  if (const std::string_view obstacle = given != nullptr ? given->obstacleTo(binding, shape) : "it is a buffer";
      !obstacle.empty()) {
    for (const bool isBack : {false, true})
      if (given != nullptr && (use.writes || !isBack))
        requireTransfer(
            *given, isBack,
            fmt::format("the image '{}' cannot be bound, since {}; so it must be copied", described.name, obstacle));
    if (use.writes && std::ranges::count(arguments.writtenStandIns, use.buffer) == 0)
      arguments.writtenStandIns.push_back(use.buffer);
    use.buffer = standInFor(use.buffer, binding.format, shape);
  }
  std::optional<int64_t> level;
  if (binding.level)
    level = evaluate(*binding.level, launch.scalars).asInt();
  arguments.images.push_back(Image::in(use.buffer)->descriptor(binding, level));
  arguments.bindings.push_back(std::move(use));
}

} // namespace tirc::vulkan
