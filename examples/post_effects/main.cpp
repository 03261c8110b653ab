// An engine renders frames on its own images, each with one call of frame.tir in one command buffer. It compares each
// with what the CPU makes of the same program.
//
//   post_effects [--save FILE.ppm] [--no-compare]

#include "EngineImage.h"
#include "frame.h"

#include <tirc/Vulkan.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>

namespace {

constexpr uint32_t kHeight = 216;
constexpr uint32_t kWidth = 384;
constexpr uint32_t kBloomLevels = 5;
constexpr uint32_t kFloorSide = 64;
constexpr uint32_t kFloorLevels = 7;
constexpr size_t kLights = 48;
constexpr size_t kChannels = 4;
constexpr int kFrames = 3;
/// In 255ths. A device's sampler may round its weights and its results to eight bits, and the CPU does not.
constexpr int kTolerance = 3;

/// What is in the engine's buffer, which the host can see.
struct Shared {
  /// Each mip level is the top left corner of a plane as large as the first, as in a tensor.
  uint8_t floor[kFloorLevels][kFloorSide][kFloorSide][kChannels];
  uint8_t screen[kHeight][kWidth][kChannels];
  alignas(256) float lights[kLights][6];
  alignas(256) int32_t visibleLights;
};

/// Tiles of two greys, and a spiral of coloured lights around the eye.
void makeWorld(Shared& world) {
  constexpr uint8_t kDark = 90;
  constexpr uint8_t kLight = 220;
  constexpr uint8_t kBlend = 172;
  for (uint32_t level = 0; level < kFloorLevels; ++level) {
    const uint32_t side = kFloorSide >> level;
    for (uint32_t texel = 0; texel < side * side; ++texel) {
      const uint32_t y = texel / side;
      const uint32_t x = texel % side;
      const uint8_t tile = (2 * y < side) == (2 * x < side) ? kLight : kDark;
      std::memset(world.floor[level][y][x], side == 1 ? kBlend : tile, kChannels);
    }
  }
  constexpr float kGoldenAngle = 2.39996F;
  for (size_t i = 0; i < kLights; ++i) {
    const auto turn = static_cast<float>(i);
    const float distance = 4 + 0.3F * turn;
    const auto hue = [&](float phase) { return 1.05F + std::cos(turn + phase); };
    const std::array light{distance * std::sin(kGoldenAngle * turn),
                           0.9F + 0.5F * std::sin(3 * turn),
                           distance * std::cos(kGoldenAngle * turn),
                           hue(0),
                           hue(2),
                           hue(4)};
    std::ranges::copy(light, world.lights[i]);
  }
}

void uploadFloor(const Engine& engine, const EngineImage& floor) {
  engine.beginFrame();
  floor.changeLayout(engine.commands, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
  for (uint32_t level = 0; level < kFloorLevels; ++level) {
    const VkBufferImageCopy region = floor.levelAt(level, offsetof(Shared, floor) + level * sizeof Shared::floor[0]);
    vkCmdCopyBufferToImage(engine.commands, engine.buffer, floor.handle, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, 1,
                           &region);
  }
  floor.changeLayout(engine.commands, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
  engine.endFrame();
}

/// The same frames on the CPU, where an image is a plain tensor.
class CpuRenderer {
public:
  CpuRenderer(const tirc::CompiledProgram& program, Shared& world)
      : call_(tirc::Executable::load(program, {tirc::DeviceKind::Cpu})
                  .bind("main", {tirc::Tensor::onHost(tirc::kUInt8, {kFloorLevels, kFloorSide, kFloorSide, kChannels},
                                                      world.floor),
                                 tirc::Tensor::onHost(tirc::kFloat32, {kLights, 6}, world.lights),
                                 {},
                                 {},
                                 tirc::Tensor::onHost(tirc::kUInt8, {kHeight, kWidth, kChannels}, screen_.data()),
                                 tirc::Tensor::onHost(tirc::kInt32, {1}, &visibleLights_),
                                 tirc::Scalar{tirc::kFloat32}})) {}

  bool agreesWith(const Shared& rendered, size_t position, tirc::Scalar yaw) {
    call_.set(position, yaw);
    call_.run();
    int largest = 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(rendered.screen);
    for (size_t i = 0; i < screen_.size(); ++i)
      largest = std::max(largest, std::abs(screen_[i] - bytes[i]));
    std::printf("  The CPU sees %d, and differs by at most %d of 255.\n", visibleLights_, largest);
    return largest <= kTolerance && visibleLights_ == rendered.visibleLights && visibleLights_ > 0;
  }

private:
  std::vector<uint8_t> screen_ = std::vector<uint8_t>(sizeof Shared::screen);
  int32_t visibleLights_ = 0;
  tirc::Call call_;
};

void savePpm(const Shared& rendered, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  file << "P6\n" << kWidth << ' ' << kHeight << "\n255\n";
  for (const auto& row : rendered.screen)
    for (const auto& pixel : row)
      file.write(reinterpret_cast<const char*>(pixel), 3);
  if (!file.flush())
    throw std::runtime_error("cannot write " + path);
}

} // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> options(argv + 1, argv + argc);
  const auto program = tirc::CompiledProgram::load(tirc_frame);
  Engine engine(sizeof(Shared));
  const tirc::VulkanNeeds needs(vkGetInstanceProcAddr, engine.instance, engine.physicalDevice, {program});
  engine.createDevice(&needs.features(), needs.extensions());
  Shared& shared = *reinterpret_cast<Shared*>(engine.floats);
  makeWorld(shared);

  // None has both transfer usages, so tirc cannot be copying them: its kernels work on the images themselves.
  constexpr VkImageUsageFlags kWorking = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT;
  const EngineImage floor(engine, VK_FORMAT_R8G8B8A8_SRGB, {kFloorSide, kFloorSide}, kFloorLevels,
                          VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
  const EngineImage scene(engine, VK_FORMAT_R16G16B16A16_SFLOAT, {kWidth, kHeight}, 1, kWorking);
  const EngineImage bloom(engine, VK_FORMAT_R16G16B16A16_SFLOAT, {kWidth / 2, kHeight / 2}, kBloomLevels, kWorking);
  // Kernels put their stores on the sRGB curve themselves, so this needs no sRGB format.
  const EngineImage screen(engine, VK_FORMAT_R8G8B8A8_UNORM, {kWidth, kHeight}, 1,
                           VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
  uploadFloor(engine, floor);

  const tirc::Device device =
      tirc::adoptDevice({vkGetInstanceProcAddr, engine.instance, engine.physicalDevice, engine.device,
                         &engine.deviceInfo, engine.queue, engine.queueInfo.queueFamilyIndex});
  const size_t yawPosition = program.entry().positionOf("yaw");
  const tirc::Call render =
      tirc::Executable::load(program, device)
          .bind(
              "main",
              {tirc::wrapImage(device, floor.handle, floor.info, {.layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL}),
               tirc::wrapBuffer(device, engine.buffer, offsetof(Shared, lights), tirc::kFloat32, {kLights, 6}),
               tirc::wrapImage(device, scene.handle, scene.info), tirc::wrapImage(device, bloom.handle, bloom.info),
               tirc::wrapImage(device, screen.handle, screen.info),
               tirc::wrapBuffer(device, engine.buffer, offsetof(Shared, visibleLights), tirc::kInt32, {1}),
               tirc::Scalar{tirc::kFloat32}});

  CpuRenderer cpu(program, shared);
  bool agrees = true;
  for (int frame = 0; frame < kFrames; ++frame) {
    const auto yaw = tirc::Scalar::ofFloat(tirc::kFloat32, 1.9 - 0.4 * frame);
    render.set(yawPosition, yaw);
    engine.beginFrame();
    for (const EngineImage* image : {&scene, &bloom, &screen})
      image->changeLayout(engine.commands, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
    tirc::recordCall(render, engine.commands);
    screen.changeLayout(engine.commands, VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
    const VkBufferImageCopy region = screen.levelAt(0, offsetof(Shared, screen));
    vkCmdCopyImageToBuffer(engine.commands, screen.handle, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, engine.buffer, 1,
                           &region);
    engine.endFrame();

    std::printf("Frame %d on %s has %d of %zu lights in view.\n", frame, device.target().name.c_str(),
                shared.visibleLights, kLights);
    if (std::ranges::count(options, "--no-compare") == 0)
      agrees &= cpu.agreesWith(shared, yawPosition, yaw);
  }
  if (const auto save = std::ranges::find(options, "--save"); std::distance(save, options.end()) > 1)
    savePpm(shared, save[1]);
  return agrees ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
