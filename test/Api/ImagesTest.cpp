// Tensors that are images: tirc's own and an engine's, bound in place or through a copy.

#include "Harness/Devices.h"
#include "tirc/Vulkan.h"

// After Vulkan's header, so that it declares the functions for guests.
#include "tirc/tirc.h"

namespace tirc::test {
namespace {

using Texels = std::vector<uint8_t>;

/// B is A with its columns reversed.
constexpr std::string_view kMirror = R"(@T.prim_func
def main[h, w](A: T.Buffer((h, w, 4), format="rgba8_srgb"), B: T.Buffer((h, w, 4), format="rgba8_srgb")):
  for y, x, c in T.grid(h, w, 4):
    B[y, x, c] = A[y, w - 1 - x, c]
)";
constexpr std::array<uint8_t, 8> kTwoTexels{1, 50, 100, 150, 200, 250, 255, 7};

Texels mirroredTexels() { return {200, 250, 255, 7, 1, 50, 100, 150}; }

tirc::Tensor withTwoTexels(tirc::Tensor tensor) {
  tensor.write(std::as_bytes(std::span(kTwoTexels)));
  return tensor;
}

/// Stands for an engine's image. tirc is told less than it can do.
struct LentImage {
  LentImage(const Device& device, VkImageUsageFlags usage, uint32_t levels = 1)
      : owner(device.allocateImage(ImageFormat::Rgba8, {levels, 1, 1U << levels, 4})),
        info{.imageType = VK_IMAGE_TYPE_2D,
             .format = VK_FORMAT_R8G8B8A8_UNORM,
             .extent = {1U << levels, 1, 1},
             .mipLevels = levels,
             .arrayLayers = 1,
             .samples = VK_SAMPLE_COUNT_1_BIT,
             .usage = usage} {}

  [[nodiscard]] tirc::Tensor on(const Device& device, const ImageOptions& options = {}) const {
    return wrapImage(device, imageOf(owner), info, options);
  }

  tirc::Tensor owner;
  VkImageCreateInfo info;
};

/// Takes an image out of the general layout, as an engine would.
void makeReadOnly(const Device& device, VkImage image) {
  const vulkan::Device& engine = Pimpl::of(device)->vulkan->device;
  const VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                         .queueFamilyIndex = engine.adapter.queueFamily};
  const vulkan::TIRC_OWNED(CommandPool) pool TIRC_CREATE(engine, vkCreateCommandPool, &poolInfo);
  const VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool.get(), .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  REQUIRE(engine.vk.vkAllocateCommandBuffers(engine.handle, &info, &commands) == VK_SUCCESS);
  REQUIRE(engine.vk.vkBeginCommandBuffer(commands, &begin) == VK_SUCCESS);
  const VkImageMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                     .oldLayout = VK_IMAGE_LAYOUT_GENERAL,
                                     .newLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
                                     .image = image,
                                     .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
  engine.vk.vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0,
                                 nullptr, 0, nullptr, 1, &barrier);
  REQUIRE(engine.vk.vkEndCommandBuffer(commands) == VK_SUCCESS);
  Pimpl::of(device)->vulkan->submit(std::span(&commands, 1), VK_NULL_HANDLE);
  REQUIRE(engine.vk.vkQueueWaitIdle(engine.queue) == VK_SUCCESS);
}

constexpr VkImageUsageFlags kBothTransfers = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;

} // namespace

TEST_CASE("an image parameter takes an image or a plain tensor", "[Api]") {
  const CompiledProgram program = publicProgram(kMirror);
  for (const Device& device : devicesOfEachKind()) {
    const Executable executable = Executable::load(program, device);
    const auto make = [&](int kind) {
      if (kind == 0)
        return device.allocateImage(ImageFormat::Rgba8Srgb, {1, 2, 4});
      // The second starts at no texel's multiple.
      return device.allocate(kUInt8, {20}).slice(kind == 1 ? 0 : 3, kind == 1 ? 8 : 11).reshape({1, 2, 4});
    };
    for (int kinds = 0; kinds < 9; ++kinds) {
      const tirc::Tensor input = make(kinds / 3);
      const Call call = executable.bind("", {input, make(kinds % 3)});
      call.run();
      CHECK(contentsOf<uint8_t>(call.tensor(1)) == Texels(8));
      withTwoTexels(input);
      call.run();
      CHECK(contentsOf<uint8_t>(call.tensor(1)) == mirroredTexels());
    }
    const tirc::Tensor once = make(0);
    CHECK_REFUSED(static_cast<void>(executable.bind("", {once, once})),
                  "an image that is written must have one parameter");
  }
  checkValidationIsSilent();
}

TEST_CASE("an image serves as any tensor, and an output that is left out is one", "[Api]") {
  const Device device = deviceOn(adapter());
  const Call mirror = Executable::load(publicProgram(kMirror), device)
                          .bind("", {withTwoTexels(device.allocate(kUInt8, {1, 2, 4})), {}});
  mirror.run();
  const tirc::Tensor image = mirror.tensor(1);
  CHECK(imageOf(image) != VK_NULL_HANDLE);
  Executable::load(publicProgram(function(R"(A: T.Buffer((8,), "uint8"))", "for i in range(8):\n  A[i] = A[i] // 2")),
                   device)
      .bind("", {image.reshape({8})})
      .run();
  CHECK(contentsOf<uint8_t>(image) == Texels{100, 125, 127, 3, 0, 25, 50, 75});
  CHECK_REFUSED(static_cast<void>(image.reshape({8}).slice(0, 4)), "a part of an image cannot be used by itself");
  CHECK_REFUSED(bufferOf(image), "not in a buffer");
  CHECK_REFUSED(imageOf(mirror.tensor(0)), "not an image");
  CHECK_REFUSED(static_cast<void>(device.allocateImage(ImageFormat::R32Float, {2, 2, 4})), "(height, width, 1)");
  CHECK_REFUSED(static_cast<void>(device.allocateImage(ImageFormat::R32Float, {4, 7, 2, 1})), "can have from 1 to 3");
  CHECK_REFUSED(static_cast<void>(device.allocateImage(ImageFormat::R32Float, {1, 1 << 20, 1})), "exceeds the limit");
  checkValidationIsSilent();
}

TEST_CASE("an engine's image is bound where it can be, and otherwise copied or refused", "[Api]") {
  const Device device = deviceOn(adapter());
  const Executable executable = Executable::load(publicProgram(kMirror), device);
  const auto mirror = [&](const LentImage& from, const LentImage& to) {
    withTwoTexels(from.owner);
    executable.bind("", {from.on(device), to.on(device)}).run();
    return contentsOf<uint8_t>(to.owner);
  };
  LentImage sampled(device, VK_IMAGE_USAGE_SAMPLED_BIT);
  const LentImage stored(device, VK_IMAGE_USAGE_STORAGE_BIT);
  CHECK_REFUSED(mirror(sampled, stored), "lacks VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT; so it must be copied, which needs "
                                         "VK_IMAGE_USAGE_TRANSFER_SRC_BIT");
  sampled.info.flags = VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT;
  CHECK(mirror(sampled, stored) == mirroredTexels());
  CHECK(mirror(LentImage(device, kBothTransfers), LentImage(device, kBothTransfers)) == mirroredTexels());
  CHECK_REFUSED(mirror(sampled, LentImage(device, VK_IMAGE_USAGE_TRANSFER_SRC_BIT)),
                "'B' cannot be bound, since it lacks VK_IMAGE_USAGE_STORAGE_BIT");
  CHECK_REFUSED(mirror(sampled, sampled), "one tensor is passed twice");

  CHECK_REFUSED(static_cast<void>(stored.on(device, {VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL})), "layout must be");
  sampled.info.format = VK_FORMAT_B8G8R8A8_UNORM;
  CHECK_REFUSED(static_cast<void>(sampled.on(device)), "VkFormat 44 is not supported");
  checkValidationIsSilent();
}

TEST_CASE("an image that is copied goes back to its read-only layout", "[Api]") {
  const Device device = deviceOn(adapter());
  const Executable executable = Executable::load(publicProgram(kMirror), device);
  LentImage lent(device, kBothTransfers | VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT);
  lent.info.flags = VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT;
  makeReadOnly(device, imageOf(lent.owner));
  const tirc::Tensor image = lent.on(device, {VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL});
  const tirc::Tensor plain = withTwoTexels(device.allocate(kUInt8, {1, 2, 4}));
  executable.bind("", {plain, image}).run();
  CHECK(contentsOf<uint8_t>(image) == mirroredTexels());
  plain.write(std::vector<std::byte>(kTwoTexels.size()));
  executable.bind("", {image, plain}).run();
  CHECK(std::ranges::equal(contentsOf<uint8_t>(plain), kTwoTexels));
  checkValidationIsSilent();
}

TEST_CASE("one mip level of an engine's image is an image of its own", "[Api]") {
  const Device device = deviceOn(adapter());
  const LentImage chain(device, VK_IMAGE_USAGE_STORAGE_BIT, 2);
  CHECK(chain.on(device).shape() == std::vector<int64_t>{2, 1, 4, 4});
  Executable::load(publicProgram(kMirror), device)
      .bind("", {withTwoTexels(device.allocate(kUInt8, {1, 2, 4})), chain.on(device, {.level = 1})})
      .run();
  Texels expected(32);
  std::ranges::copy(mirroredTexels(), expected.begin() + 16);
  CHECK(contentsOf<uint8_t>(chain.owner) == expected);
  CHECK_REFUSED(static_cast<void>(chain.on(device, {.level = 2})), "has no level 2");
  checkValidationIsSilent();
}

TEST_CASE("a level that is written may be passed beside another level, but not beside its chain", "[Api]") {
  const Device device = deviceOn(adapter());
  const LentImage chain(device, VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT, 2);
  const auto halve = [&](std::string_view shape, std::string_view texel, const tirc::Tensor& from) {
    const std::string source =
        function(fmt::format(R"(A: T.Buffer({}, format="rgba8"), B: T.Buffer((1, 2, 4), format="rgba8"))", shape),
                 fmt::format("for x, c in T.grid(2, 4): B[0, x, c] = A[{}, 2 * x, c] + 1.0", texel));
    Executable::load(publicProgram(source), device).bind("", {from, chain.on(device, {.level = 1})}).run();
  };
  CHECK_REFUSED(halve("(2, 1, 4, 4)", "0, 0", chain.on(device)), "argument 'B' is written, and overlaps argument 'A'");
  halve("(1, 4, 4)", "0", chain.on(device, {.level = 0}));
  CHECK(contentsOf<uint8_t>(chain.owner)[16] == 255);
  checkValidationIsSilent();
}

TEST_CASE("a program says which of its parameters and bindings are images", "[Api]") {
  const CompiledProgram program = CompiledProgram::load(publicProgram(kMirror).words());
  CHECK(program.parameters()[0].format == ImageFormat::Rgba8Srgb);
  CHECK(program.parameters()[0].type == kUInt8);
  // A reader of an earlier version would bind buffers.
  CHECK_CONTAINS(program.planJson(), "\"version\": 3");
  CHECK_CONTAINS(program.planJson(), "\"storage\": true");
}

TEST_CASE("the C API makes and describes images", "[Api]") {
  const std::vector<uint32_t> words = publicProgram(kMirror).words();
  tirc_program* program = nullptr;
  tirc_entry* entry = nullptr;
  REQUIRE(tirc_program_load(words.data(), 4 * words.size(), &program) == nullptr);
  REQUIRE(tirc_program_entry(program, nullptr, &entry) == nullptr);
  CHECK(std::string_view(tirc_entry_parameter(entry, 1)->format) == "rgba8_srgb");
  CHECK(tirc_entry_parameter(entry, 2)->format == nullptr);
  tirc_entry_release(entry);
  tirc_program_release(program);

  const tirc_device_options options{.kind = TIRC_DEVICE_VULKAN};
  tirc_device* device = nullptr;
  REQUIRE(tirc_device_open(&options, &device) == nullptr);
  const std::array<int64_t, 4> extents{2, 1, 4, 4};
  tirc_tensor* chain = nullptr;
  tirc_tensor* level = nullptr;
  VkImage image = VK_NULL_HANDLE;
  REQUIRE(tirc_tensor_allocate_image(device, "rgba8", extents.data(), extents.size(), &chain) == nullptr);
  REQUIRE(tirc_tensor_image(chain, &image) == nullptr);
  const VkImageCreateInfo info = LentImage(deviceOn(adapter()), kBothTransfers, 2).info;
  REQUIRE(tirc_tensor_wrap_image(device, image, &info, VK_IMAGE_LAYOUT_GENERAL, 1, &level) == nullptr);
  REQUIRE(tirc_tensor_write(level, kTwoTexels.data(), kTwoTexels.size()) == nullptr);
  Texels all(32);
  REQUIRE(tirc_tensor_read(chain, all.data(), all.size()) == nullptr);
  CHECK(std::ranges::equal(std::span(all).subspan(16, 8), kTwoTexels));
  tirc_tensor_release(level);
  tirc_tensor_release(chain);
  tirc_device_release(device);
}

} // namespace tirc::test
