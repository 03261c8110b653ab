#include "Harness/Case.h"
#include "Harness/FaultyVulkan.h"
#include "Runtime/Invocation.h"
#include "Runtime/Selection.h"

namespace tirc::test {
namespace {

/// Runs a compiled program, with no source, wherever the options lead. Gives the device.
std::shared_ptr<OpenDevice> runWherever(const AdapterFinder& findAdapters, DeviceKind kind = DeviceKind::Auto,
                                        bool withCpuCode = true) {
  const Case given(function(R"(A: T.Buffer((256,), "int64"))",
                            "for t in T.thread_binding(256, thread=\"threadIdx.x\"):\n  A[t] = A[t] * A[t]"));
  const auto program = std::make_shared<const Program>(
      Program::decode(bytesOf(compile(given.module, {.withCpuCode = withCpuCode}).encode())));
  std::shared_ptr<const LoadedProgram> loaded;
  selectDevice(
      {kind},
      [&](const auto& device) {
        loaded = std::make_shared<LoadedProgram>(device, program, LoadedProgram::Pipelines::Now);
      },
      findAdapters);
  const Arguments arguments = copyOf(given.arguments);
  Invocation(loaded, "", bindArguments(loaded->signature(""), arguments)).run();
  checkSameResults(arguments, given.expected);
  return loaded->device;
}

void checkFallsBack(const AdapterFinder& findAdapters, std::string_view reason) {
  const std::shared_ptr<OpenDevice> device = runWherever(findAdapters);
  CHECK(!device->vulkan);
  CHECK_CONTAINS(device->fallbackReason, reason);
  CHECK_REFUSED(runWherever(findAdapters, DeviceKind::Vulkan), reason);
}

} // namespace

TEST_CASE("auto falls back at each step of start-up, and vulkan never does", "[Runtime]") {
  FaultyVulkan driver;
  const AdapterFinder gpus = [&] { return driver.findGpus(); };
  const auto changed = [&](const auto& change) {
    return [&, change] {
      std::vector<vulkan::Adapter> found = gpus();
      change(found[0].target);
      return found;
    };
  };
  CHECK(runWherever(gpus)->vulkan);
  CHECK(runWherever(gpus)->fallbackReason.empty());
  checkFallsBack([] { return vulkan::findAdapters(std::make_shared<vulkan::Instance>(PFN_vkGetInstanceProcAddr())); },
                 "the Vulkan loader has no");
  checkFallsBack([] { return std::vector<vulkan::Adapter>(); }, "no device with Vulkan 1.1");
  checkFallsBack(changed([](Target& target) { target.features.set(Feature::Int64, false); }),
                 "needs the feature 'int64'");
  checkFallsBack(changed([](Target& target) { target.maxThreads = 128; }), "exceeds the limit of 128");
  driver.fail("vkCreateInstance", VK_ERROR_INCOMPATIBLE_DRIVER);
  checkFallsBack(gpus, "no Vulkan 1.1 driver");
  for (const char* step : {"vkEnumeratePhysicalDevices", "vkCreateDevice", "vkCreateComputePipelines"}) {
    driver.fail(step, VK_ERROR_INITIALIZATION_FAILED);
    checkFallsBack(gpus, step);
  }
}

TEST_CASE("auto passes over a GPU that lacks something, and takes a software driver last", "[Runtime]") {
  vulkan::Adapter good = adapter();
  good.target.hardware = Hardware::Desktop;
  vulkan::Adapter small = good;
  small.target.maxThreads = 1;
  CHECK(runWherever([&] { return std::vector{small, good}; })->target.maxThreads == good.target.maxThreads);
  good.target.hardware = Hardware::Software;
  CHECK(!runWherever([&] { return std::vector{good}; })->vulkan);
  CHECK(runWherever([&] { return std::vector{good}; }, DeviceKind::Auto, false)->vulkan);
  CHECK_REFUSED(runWherever([] { return std::vector<vulkan::Adapter>(); }, DeviceKind::Auto, false), "no CPU code");
}

TEST_CASE("running out of memory and losing the device are errors of their own kinds", "[Runtime]") {
  FaultyVulkan driver;
  const auto kindAfter = [&](const char* step, VkResult result) {
    driver.fail(step, result);
    try {
      runWherever([&] { return driver.findGpus(); }, DeviceKind::Vulkan);
    } catch (const Error& error) {
      return error.kind;
    }
    return Error::Kind::Refused;
  };
  CHECK(kindAfter("vkAllocateMemory", VK_ERROR_OUT_OF_DEVICE_MEMORY) == Error::Kind::OutOfMemory);
  CHECK(kindAfter("vkQueueSubmit", VK_ERROR_DEVICE_LOST) == Error::Kind::DeviceLost);
}

} // namespace tirc::test
