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
  if (!device->vulkan || program->plan.hasHostEntries())
    for (const KernelInterface& kernel : program->cpuPlan.kernels)
      cpuKernels.push_back(std::make_unique<cpu::Kernel>(kernel));
}

void LoadedProgram::define(std::string name, HostFunction function) const {
  const std::scoped_lock lock(mutex_);
  hostFunctions_[std::move(name)] = std::move(function);
}

HostFunction LoadedProgram::hostFunction(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = hostFunctions_.find(name);
  if (found == hostFunctions_.end())
    fail("the program calls the packed function '{}', and no host function of that name is registered", name);
  return found->second;
}

BufferHandle LoadedProgram::constantOnDevice(std::span<const std::byte> contents) const {
  const std::scoped_lock lock(mutex_);
  BufferHandle& known = constants_[{contents.data(), contents.size()}];
  if (!known) {
    const BufferHandle buffer = accelerator->allocate(contents.size(), "a constant");
    buffer->write(contents.data());
    known = buffer;
  }
  return known;
}

bool LoadedProgram::runsOnCpu(std::string_view entry) const {
  return !accelerator || (!program->cpuPlan.entries.empty() && program->plan.entry(entry).isForHost);
}

} // namespace tirc
