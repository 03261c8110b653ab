// An engine that owns its device compiles a kernel on a worker thread, and records it into its own frames.

#include "Engine.h"

#include <tirc/Compiler.h>
#include <tirc/Vulkan.h>

#include <cstdio>
#include <future>

namespace {

constexpr std::string_view kSource = R"(
@T.prim_func
def main(Speed: T.Buffer((4,), "float32"), Position: T.Buffer((4,), "float32")):
    for i in T.thread_binding(4, thread="threadIdx.x"):
        Position[i] = Position[i] + Speed[i]
)";

} // namespace

int main() try {
  auto compiling = std::async(std::launch::async, [] {
    const tirc::Compiler compiler;
    return compiler.compile(compiler.parse(kSource, "move.tir"), {.withCpuCode = false});
  });
  Engine engine;
  const tirc::CompiledProgram program = compiling.get();
  const tirc::VulkanNeeds needs(vkGetInstanceProcAddr, engine.instance, engine.physicalDevice, {program});
  engine.createDevice(&needs.features(), needs.extensions());

  const tirc::Device device =
      tirc::adoptDevice({vkGetInstanceProcAddr, engine.instance, engine.physicalDevice, engine.device,
                         &engine.deviceInfo, engine.queue, engine.queueInfo.queueFamilyIndex});
  // Any offset will do, aligned or not.
  constexpr size_t kPositions = 101;
  const tirc::Call move =
      tirc::Executable::load(program, device)
          .bind("main", {tirc::wrapBuffer(device, engine.buffer, 0, tirc::kFloat32, {4}),
                         tirc::wrapBuffer(device, engine.buffer, kPositions * sizeof(float), tirc::kFloat32, {4})});
  for (size_t i = 0; i < 4; ++i) {
    engine.floats[i] = static_cast<float>(i);
    engine.floats[kPositions + i] = 100;
  }
  for (int frame = 0; frame < 3; ++frame) {
    engine.beginFrame();
    tirc::recordCall(move, engine.commands);
    engine.endFrame();
  }
  std::printf("%g after three frames on %s\n", engine.floats[kPositions + 3], device.target().name.c_str());
  return engine.floats[kPositions + 3] == 109 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
