#include "Harness/FaultyVulkan.h"

namespace tirc::test {
namespace {

FaultyVulkan* current = nullptr;
PFN_vkGetInstanceProcAddr realInstanceAddress = nullptr;
PFN_vkGetDeviceProcAddr realDeviceAddress = nullptr;

constexpr std::array<std::string_view, 6> kNames{"vkCreateInstance", "vkEnumeratePhysicalDevices",
                                                 "vkCreateDevice",   "vkCreateComputePipelines",
                                                 "vkAllocateMemory", "vkQueueSubmit"};
std::array<PFN_vkVoidFunction, kNames.size()> real;

template <size_t kWhich, typename... Args> auto wrapper(VkResult(VKAPI_PTR* /*like*/)(Args...)) {
  return reinterpret_cast<PFN_vkVoidFunction>(+[](Args... args) {
    return current != nullptr && current->failing == kNames[kWhich]
               ? current->failure
               : reinterpret_cast<VkResult(VKAPI_PTR*)(Args...)>(real[kWhich])(args...);
  });
}

PFN_vkVoidFunction intercept(std::string_view name, PFN_vkVoidFunction found) {
  const std::array wrappers{wrapper<0>(PFN_vkCreateInstance()), wrapper<1>(PFN_vkEnumeratePhysicalDevices()),
                            wrapper<2>(PFN_vkCreateDevice()),   wrapper<3>(PFN_vkCreateComputePipelines()),
                            wrapper<4>(PFN_vkAllocateMemory()), wrapper<5>(PFN_vkQueueSubmit())};
  const auto which = static_cast<size_t>(std::ranges::find(kNames, name) - kNames.begin());
  if (which == kNames.size())
    return found;
  real[which] = found;
  return wrappers[which];
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL deviceAddress(VkDevice device, const char* name) {
  return intercept(name, realDeviceAddress(device, name));
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL instanceAddress(VkInstance instance, const char* name) {
  if (name != std::string_view("vkGetDeviceProcAddr"))
    return intercept(name, realInstanceAddress(instance, name));
  realDeviceAddress = reinterpret_cast<PFN_vkGetDeviceProcAddr>(realInstanceAddress(instance, name));
  return reinterpret_cast<PFN_vkVoidFunction>(deviceAddress);
}

} // namespace

FaultyVulkan::FaultyVulkan() {
  current = this;
  realInstanceAddress = reinterpret_cast<PFN_vkGetInstanceProcAddr>(library.symbol("vkGetInstanceProcAddr"));
}

FaultyVulkan::~FaultyVulkan() { current = nullptr; }

void FaultyVulkan::fail(std::string_view function, VkResult result) {
  failing = function;
  failure = result;
}

std::vector<vulkan::Adapter> FaultyVulkan::findGpus() const {
  std::vector<vulkan::Adapter> adapters = vulkan::findAdapters(std::make_shared<vulkan::Instance>(instanceAddress));
  adapters.resize(std::min<size_t>(adapters.size(), 1));
  for (vulkan::Adapter& each : adapters)
    each.target.hardware = Hardware::Desktop;
  return adapters;
}

} // namespace tirc::test
