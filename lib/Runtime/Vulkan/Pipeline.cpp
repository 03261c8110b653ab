#include "Runtime/Vulkan/Pipeline.h"

#include "Program/KernelModule.h"
#include "Runtime/Requirements.h"
#include "Runtime/Vulkan/Image.h"
#include "Runtime/Vulkan/Patches/Addresses.h"
#include "Runtime/Vulkan/Patches/LoopCanary.h"
#include "Runtime/Vulkan/Patches/MemoryModel.h"
#include "Support/Diagnostic.h"

#include <bit>

namespace tirc::vulkan {
namespace {

void checkImageLimits(const KernelInterface& kernel, std::span<const VkDescriptorType> types, const Adapter& adapter) {
  const auto within = [&](int64_t needed, uint32_t limit, std::string_view what) {
    if (needed > limit)
      fail("kernel '{}' needs {} {}, which exceeds the limit of {} on {}", kernel.name, needed, what, limit,
           adapter.target.name);
  };
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  const int64_t samplers = std::ranges::count(types, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER);
  within(std::ranges::count(types, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE), limits.maxPerStageDescriptorStorageImages,
         "storage images");
  within(std::ranges::count(types, VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE) + samplers,
         limits.maxPerStageDescriptorSampledImages, "sampled images");
  within(samplers, limits.maxPerStageDescriptorSamplers, "samplers");
}

} // namespace

Pipeline::Pipeline(const Device& device, VkPipelineCache cache, const Program& program, const KernelInterface& kernel,
                   std::span<const uint32_t> addressed)
    : name(kernel.name), hasCanary(device.adapter.mayCutLoopsShort && kernel.hasLoops), device_(device), cache_(cache),
      program_(program), kernel_(kernel) {
  Target room = device.adapter.target;
  room.maxBuffers -= hasCanary ? 1 : 0;
  checkFits(kernel, room);

  std::vector<VkDescriptorSetLayoutBinding> bindings(kernel.bindingCount() + (hasCanary ? 1 : 0));
  descriptorTypes.assign(bindings.size(), VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);
  samplers.resize(kernel.imageCount());
  for (uint32_t i = 0; i < bindings.size(); ++i) {
    bindings[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    const std::optional<KernelImage> image = i < kernel.buffers.size() ? kernel.buffers[i].image : std::nullopt;
    if (image)
      descriptorTypes[i] = bindings[i].descriptorType = descriptorTypeOf(*image);
    if (image && image->hasSampler()) {
      samplers[i] = samplerFor(device, *image);
      bindings[i].pImmutableSamplers = &samplers[i].get();
    }
  }
  checkImageLimits(kernel, descriptorTypes, device.adapter);
  const VkDescriptorSetLayoutCreateInfo setInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                .bindingCount = static_cast<uint32_t>(bindings.size()),
                                                .pBindings = bindings.data()};
  setLayout = TIRC_CREATE(device, vkCreateDescriptorSetLayout, &setInfo);
  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, kernel.scalarBytes};
  const VkPipelineLayoutCreateInfo layoutInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                              .setLayoutCount = 1,
                                              .pSetLayouts = &setLayout.get(),
                                              .pushConstantRangeCount =
                                                  kernel.scalarBytes != 0 && !kernel.scalarBinding ? 1U : 0U,
                                              .pPushConstantRanges = &constants};
  layout = TIRC_CREATE(device, vkCreatePipelineLayout, &layoutInfo);

  Words code = extractKernel(program, kernel, device.adapter.target.floatControls);
  if (device.adapter.forbidsDeviceScope)
    code = withoutDeviceScope(code);
  if (!addressed.empty())
    code = withAddresses(code, addressed);
  if (hasCanary)
    code = withLoopCanary(code, kernel.bindingCount());
  const VkShaderModuleCreateInfo moduleInfo{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = 4 * code.size(), .pCode = code.data()};
  const TIRC_OWNED(ShaderModule) module TIRC_CREATE(device, vkCreateShaderModule, &moduleInfo);
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = kernel.subgroupSize};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .flags = device.adapter.captureFlags,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module.get(),
                                             .pName = kernel.name.c_str()},
                                   .layout = layout.get()};
  if (kernel.subgroupSize != 0) {
    info.stage.pNext = device.adapter.namesSubgroupSize ? &subgroups : nullptr;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  handle = {device,
            fmt::format("vkCreateComputePipelines for kernel '{}'", kernel.name),
            device.vk.vkCreateComputePipelines,
            cache,
            1U,
            &info};
  device.name(VK_OBJECT_TYPE_PIPELINE, std::bit_cast<uint64_t>(handle.get()), kernel.name);
}

const Pipeline& Pipeline::addressing(const std::vector<uint32_t>& bindings) const {
  if (bindings.empty())
    return *this;
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<const Pipeline>& variant = variants_[bindings];
  if (!variant)
    variant = std::make_unique<const Pipeline>(device_, cache_, program_, kernel_, bindings);
  return *variant;
}

} // namespace tirc::vulkan
