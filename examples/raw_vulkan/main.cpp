// Dispatches saxpy from a .spv and its JSON plan, with no tirc library: raw_vulkan saxpy.spv saxpy.json

#include "../engine/Engine.h"

#include <nlohmann/json.hpp>

#include <bit>
#include <cstdio>
#include <fstream>
#include <map>

namespace {

std::vector<uint32_t> readWords(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  std::vector<uint32_t> words(bytes.size() / 4);
  bytes.copy(reinterpret_cast<char*>(words.data()), 4 * words.size());
  return words;
}

/// The buffers are bound from 0 in the plan's order, and the scalars are push constants at the plan's offsets.
void dispatch(const Engine& engine, const std::vector<uint32_t>& code, const nlohmann::json& kernel,
              const std::map<std::string, VkDeviceSize>& offsets, const std::map<std::string, uint32_t>& scalars,
              uint32_t threads) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  std::vector<VkDescriptorBufferInfo> ranges;
  for (const auto& buffer : kernel["buffers"]) {
    bindings.push_back({buffer["binding"], VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
    ranges.push_back({engine.buffer, offsets.at(buffer["name"]), 1024});
  }
  std::vector<uint32_t> constants(kernel["scalar_bytes"].get<size_t>() / 4);
  for (const auto& scalar : kernel["scalars"])
    constants[scalar["offset"].get<size_t>() / 4] = scalars.at(scalar["name"]);
  const auto count = static_cast<uint32_t>(bindings.size());

  VkDevice device = engine.device;
  VkDescriptorSetLayout setLayout;
  const VkDescriptorSetLayoutCreateInfo setInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                .bindingCount = count,
                                                .pBindings = bindings.data()};
  check(vkCreateDescriptorSetLayout(device, &setInfo, nullptr, &setLayout));
  VkPipelineLayout layout;
  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, kernel["scalar_bytes"]};
  const VkPipelineLayoutCreateInfo layoutInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                              .setLayoutCount = 1,
                                              .pSetLayouts = &setLayout,
                                              .pushConstantRangeCount = 1,
                                              .pPushConstantRanges = &pushed};
  check(vkCreatePipelineLayout(device, &layoutInfo, nullptr, &layout));
  VkShaderModule module;
  const VkShaderModuleCreateInfo moduleInfo{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = 4 * code.size(), .pCode = code.data()};
  check(vkCreateShaderModule(device, &moduleInfo, nullptr, &module));
  VkPipeline pipeline;
  const std::string name = kernel["name"];
  const VkComputePipelineCreateInfo pipelineInfo{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                                 .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                           .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                           .module = module,
                                                           .pName = name.c_str()},
                                                 .layout = layout};
  check(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &pipelineInfo, nullptr, &pipeline));

  VkDescriptorPool pool;
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count};
  const VkDescriptorPoolCreateInfo poolInfo{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size};
  check(vkCreateDescriptorPool(device, &poolInfo, nullptr, &pool));
  VkDescriptorSet set;
  const VkDescriptorSetAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                               .descriptorPool = pool,
                                               .descriptorSetCount = 1,
                                               .pSetLayouts = &setLayout};
  check(vkAllocateDescriptorSets(device, &allocation, &set));
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set,
                                   .descriptorCount = count,
                                   .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                   .pBufferInfo = ranges.data()};
  vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);

  const uint32_t workgroup = kernel["workgroup"][0];
  engine.beginFrame();
  vkCmdBindPipeline(engine.commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdBindDescriptorSets(engine.commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
  vkCmdPushConstants(engine.commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed.size, constants.data());
  vkCmdDispatch(engine.commands, (threads + workgroup - 1) / workgroup, 1, 1);
  engine.endFrame();

  vkDestroyDescriptorPool(device, pool, nullptr);
  vkDestroyPipeline(device, pipeline, nullptr);
  vkDestroyShaderModule(device, module, nullptr);
  vkDestroyPipelineLayout(device, layout, nullptr);
  vkDestroyDescriptorSetLayout(device, setLayout, nullptr);
}

} // namespace

int main(int argc, char** argv) try {
  if (argc != 3)
    throw std::runtime_error("usage: raw_vulkan saxpy.spv saxpy.json");
  constexpr uint32_t kLength = 200;
  constexpr size_t kY = 256;
  Engine engine;
  engine.createDevice();
  for (uint32_t i = 0; i < kLength; ++i) {
    engine.floats[i] = static_cast<float>(i);
    engine.floats[kY + i] = 1;
  }
  dispatch(engine, readWords(argv[1]), nlohmann::json::parse(std::ifstream(argv[2]))["kernels"][0],
           {{"x", 0}, {"y", kY * sizeof(float)}},
           {{"a", std::bit_cast<uint32_t>(2.0F)}, {"n", kLength}, {"first_bx", 0}}, kLength);
  std::printf("Y[199] = %g\n", engine.floats[kY + 199]);
  return engine.floats[kY + 199] == 399 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
