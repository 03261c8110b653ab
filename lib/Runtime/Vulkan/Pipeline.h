#pragma once

#include "Program/Program.h"
#include "Runtime/Vulkan/Device.h"

#include <map>
#include <mutex>

namespace tirc::vulkan {

/// Any number of threads may use it.
struct Pipeline {
  /// The first four must outlive it. At the `addressed` bindings it takes buffers' addresses: see Addresses.h.
  Pipeline(const Device& device, VkPipelineCache cache, const Program& program, const KernelInterface& kernel,
           std::span<const uint32_t> addressed = {});

  /// That of the same kernel with these bindings addressed. It is made the first time.
  [[nodiscard]] const Pipeline& addressing(const std::vector<uint32_t>& bindings) const;

  std::string_view name;

  /// It takes the loop canary's buffer as one more binding.
  bool hasCanary;
  std::vector<VkDescriptorType> descriptorTypes; ///< By binding.
  std::vector<TIRC_OWNED(Sampler)> samplers;     ///< By binding. They are part of the set's layout.
  TIRC_OWNED(DescriptorSetLayout) setLayout;
  TIRC_OWNED(PipelineLayout) layout;
  TIRC_OWNED(Pipeline) handle;

private:
  const Device& device_;
  VkPipelineCache cache_;
  const Program& program_;
  const KernelInterface& kernel_;
  mutable std::mutex mutex_;
  mutable std::map<std::vector<uint32_t>, std::unique_ptr<const Pipeline>> variants_;
};

} // namespace tirc::vulkan
