#include "Program/Pimpl.h"
#include "Runtime/Api/SharedInvocation.h"
#include "Runtime/Requirements.h"
#include "Runtime/Vulkan/FeatureChain.h"
#include "Runtime/Vulkan/Guest.h"
#include "Runtime/Vulkan/Recording.h"

// After volk's header, which must be the one to include Vulkan's.
#include "tirc/Vulkan.h"

namespace tirc {

struct VulkanNeeds::Chain : vulkan::FeatureChain {};

VulkanNeeds::VulkanNeeds(PFN_vkGetInstanceProcAddr getInstanceProcAddr, VkInstance instance,
                         VkPhysicalDevice physicalDevice, const std::vector<CompiledProgram>& programs)
    : chain_(std::make_shared<Chain>()) {
  if (getInstanceProcAddr == nullptr || instance == VK_NULL_HANDLE || physicalDevice == VK_NULL_HANDLE)
    fail("VulkanNeeds takes the engine's vkGetInstanceProcAddr, instance and physical device");
  const std::optional<vulkan::Adapter> adapter =
      vulkan::describeAdapter(std::make_shared<vulkan::Instance>(getInstanceProcAddr, instance), physicalDevice);
  if (!adapter)
    fail("the device lacks Vulkan 1.1, or a queue that can compute");
  FeatureSet features;
  bool pinsSubgroups = false;
  for (const CompiledProgram& program : programs) {
    for (const KernelInterface& kernel : Pimpl::of(program)->plan.kernels) {
      checkFits(kernel, adapter->target);
      features = features | kernel.features;
      pinsSubgroups |= kernel.subgroupSize != 0;
    }
  }
  chain_->enable(*adapter, features, pinsSubgroups);
}

const VkPhysicalDeviceFeatures2& VulkanNeeds::features() const { return chain_->core; }

std::span<const char* const> VulkanNeeds::extensions() const { return chain_->extensions; }

Device adoptDevice(const VulkanHost& host, const DeviceOptions& options) {
  if (host.getInstanceProcAddr == nullptr || host.instance == VK_NULL_HANDLE || host.physicalDevice == VK_NULL_HANDLE ||
      host.device == VK_NULL_HANDLE || host.deviceInfo == nullptr || host.queue == VK_NULL_HANDLE)
    fail("adopting a device takes the engine's vkGetInstanceProcAddr, instance, physical device, device, device's "
         "create info and queue");
  const auto instance = std::make_shared<vulkan::Instance>(host.getInstanceProcAddr, host.instance, host.hasDebugUtils);
  auto context = std::make_shared<vulkan::Context>(
      vulkan::describeEnabled(instance, host.physicalDevice, host.queueFamily, host.device, *host.deviceInfo),
      vulkan::Guest{host.device, host.queue, host.lockQueue}, options.pipelineCacheFile);
  auto opened = std::make_shared<OpenDevice>(std::move(context), options.threads, options.taskSystem);
  opened->allowsNativeCode &= options.nativeCode;
  return Pimpl::wrap<Device>(std::move(opened));
}

Tensor wrapBuffer(const Device& device, VkBuffer buffer, VkDeviceSize offset, DataType type,
                  std::vector<int64_t> shape) {
  const std::shared_ptr<vulkan::Context>& context = Pimpl::of(device)->vulkan;
  if (!context || buffer == VK_NULL_HANDLE)
    fail("wrapping a buffer takes a Vulkan device, and a buffer");
  const Shaped shaped(type, std::move(shape));
  return Pimpl::wrap<Tensor>(std::make_shared<TensorData>(
      TensorData{shaped, nullptr, std::make_shared<vulkan::Buffer>(context, buffer, offset, shaped.byteCount())}));
}

VkDescriptorBufferInfo bufferOf(const Tensor& tensor) {
  const auto* buffer = dynamic_cast<const vulkan::Buffer*>(Pimpl::of(tensor)->device.get());
  if (buffer == nullptr || buffer->handle == VK_NULL_HANDLE)
    fail("the tensor is not in a buffer of a Vulkan device");
  return {buffer->handle, buffer->offset, tensor.byteCount()};
}

void recordCall(const Call& call, VkCommandBuffer commands) {
  if (commands == VK_NULL_HANDLE)
    fail("there is no command buffer to record into");
  Pimpl::of(call)->use(
      [&](Invocation& invocation) { static_cast<vulkan::Recording&>(invocation.wholeBatch()).replayInto(commands); });
}

} // namespace tirc
