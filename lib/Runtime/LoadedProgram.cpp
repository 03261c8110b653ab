#include "Runtime/LoadedProgram.h"
#include "Support/Diagnostic.h"

#include "Runtime/Vulkan/Kernels.h"

#include <algorithm>

namespace tirc {

LoadedProgram::LoadedProgram(std::shared_ptr<OpenDevice> where, std::shared_ptr<const Program> compiled, Pipelines when)
    : device(std::move(where)), program(std::move(compiled)) {
  const bool hasVulkanCode = !program->plan.entries.empty();
  if (!device->vulkan && hasVulkanCode && program->cpuPlan.entries.empty())
    fail("the program has no CPU code");
  if (device->vulkan && !hasVulkanCode && !program->cpuPlan.entries.empty())
    fail("the program was compiled for the CPU alone");
  if (device->vulkan) {
    auto kernels = std::make_unique<vulkan::Kernels>(device->vulkan, *program);
    if (when == Pipelines::Now)
      kernels->makeAll();
    accelerator = std::move(kernels);
  }
  if (!device->vulkan || std::ranges::any_of(program->plan.entries, &Entry::isForHost))
    for (const KernelInterface& kernel : program->cpuPlan.kernels)
      cpuKernels.push_back(std::make_unique<cpu::Kernel>(kernel));
}

bool LoadedProgram::runsOnCpu(std::string_view entry) const {
  return !accelerator || (!program->cpuPlan.entries.empty() && program->plan.entry(entry).isForHost);
}

} // namespace tirc
