#pragma once

#include "Runtime/Vulkan/Device.h"

namespace tirc::vulkan {

struct Pipeline {
  Pipeline(const Device& device, const Program& program, const KernelInterface& kernel);

  /// It takes the loop canary's buffer as one more binding.
  bool hasCanary;
  TIRC_OWNED(DescriptorSetLayout) setLayout;
  TIRC_OWNED(PipelineLayout) layout;
  TIRC_OWNED(Pipeline) handle;
};

} // namespace tirc::vulkan
