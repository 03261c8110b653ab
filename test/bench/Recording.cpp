// Times recording a call into a command buffer beside the same Vulkan calls written by hand.

#include "Benchmarks.h"
#include "Program/Pimpl.h"
#include "Runtime/OpenDevice.h"
#include "Runtime/Vulkan/Context.h"
#include "Runtime/Vulkan/Pipeline.h"
#include "Support/Diagnostic.h"
#include "tirc/Compiler.h"
#include "tirc/Vulkan.h"

#include <cmath>

namespace tirc::bench {
namespace {

using namespace vulkan;

constexpr int kDispatches = 10000;
constexpr std::string_view kSource = R"(
@T.prim_func
def main(k: T.int32, A: T.Buffer((64,), "int32")):
    for i in T.thread_binding(64, thread="threadIdx.x"):
        A[i] = k
)";

} // namespace

void recording(int rounds) {
  const tirc::Device device = tirc::Device::open({DeviceKind::Vulkan});
  const Compiler compiler;
  const CompiledProgram program = compiler.compile(compiler.parse(kSource), {.target = device.target()});
  const Call call = Executable::load(program, device).bind("", {Scalar::ofInt(kInt32, 7), {}});

  Context& context = *Pimpl::of(device)->vulkan;
  const vulkan::Device& raw = context.device;
  const VolkDeviceTable& vk = raw.vk;
  const Pipeline pipeline(raw, VK_NULL_HANDLE, *Pimpl::of(program), Pimpl::of(program)->plan.kernels[0]);
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
  const VkDescriptorPoolCreateInfo descriptorsInfo{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size};
  const TIRC_OWNED(DescriptorPool) descriptors TIRC_CREATE(raw, vkCreateDescriptorPool, &descriptorsInfo);
  const VkDescriptorSetAllocateInfo setInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorPool = descriptors.get(),
                                            .descriptorSetCount = 1,
                                            .pSetLayouts = &pipeline.setLayout.get()};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(vk.vkAllocateDescriptorSets(raw.handle, &setInfo, &set), "vkAllocateDescriptorSets");
  const std::shared_ptr<vulkan::Buffer> buffer = context.allocate(256, "A");
  const VkDescriptorBufferInfo range{buffer->handle, 0, 256};
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set,
                                   .descriptorCount = 1,
                                   .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                   .pBufferInfo = &range};
  vk.vkUpdateDescriptorSets(raw.handle, 1, &write, 0, nullptr);
  const VkCommandPoolCreateInfo poolInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                         .queueFamilyIndex = raw.adapter.queueFamily};
  const TIRC_OWNED(CommandPool) pool TIRC_CREATE(raw, vkCreateCommandPool, &poolInfo);
  const VkCommandBufferAllocateInfo commandsInfo{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool.get(), .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  check(vk.vkAllocateCommandBuffers(raw.handle, &commandsInfo, &commands), "vkAllocateCommandBuffers");

  const auto nanosecondsFor = [&](const auto& record) {
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(TIRC_INSTANCE_FUNCTION(*raw.adapter.instance, vkResetCommandPool)(raw.handle, pool.get(), 0),
          "vkResetCommandPool");
    check(vk.vkBeginCommandBuffer(commands, &begin), "vkBeginCommandBuffer");
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kDispatches; ++i)
      record();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    check(vk.vkEndCommandBuffer(commands), "vkEndCommandBuffer");
    return time.count() / kDispatches;
  };
  double ours = INFINITY;
  double byHand = INFINITY;
  for (int round = 0; round <= rounds; ++round) {
    ours = std::min(ours, nanosecondsFor([&] { recordCall(call, commands); }));
    byHand =
        std::min(byHand, nanosecondsFor([&] {
                   const int32_t k = 7;
                   vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
                   vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout.get(), 0, 1,
                                              &set, 0, nullptr);
                   vk.vkCmdPushConstants(commands, pipeline.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof k, &k);
                   vk.vkCmdDispatch(commands, 1, 1, 1);
                 }));
  }
  if (rounds > 0)
    fmt::print("{}: a dispatch takes {:.1f} ns to record, and {:.1f} ns by hand: {:.2f}x\n", device.target().name, ours,
               byHand, ours / byHand);
}

} // namespace tirc::bench
