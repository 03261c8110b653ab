#include "Runtime/LoadedProgram.h"
#include "Support/Diagnostic.h"

#include "Runtime/Vulkan/Kernels.h"
#include "Runtime/Vulkan/Patches/Aliasing.h"

#include <algorithm>
#include <utility>

namespace tirc {

LoadedProgram::LoadedProgram(std::shared_ptr<OpenDevice> where, std::shared_ptr<const Program> compiled, Pipelines when)
    : device(std::move(where)), program(std::move(compiled)) {
  const bool hasVulkanCode = !program->plan.entries.empty();
  if (!device->vulkan && hasVulkanCode && program->cpuPlan.entries.empty())
    fail("the program has no CPU code");
  if (device->vulkan && !hasVulkanCode && !program->cpuPlan.entries.empty())
    fail("the program was compiled for the CPU alone");
  if (device->vulkan) {
    auto kernels = std::make_unique<vulkan::Kernels>(device->vulkan, *program, device->processor);
    if (when == Pipelines::Now)
      kernels->makeAll();
    accelerator = std::move(kernels);
    for (const Entry& entry : program->plan.entries)
      if (when == Pipelines::Now && !entry.isForHost)
        uploadConstants(entry.body);
  }
  if (!device->vulkan || program->plan.hasHostEntries())
    for (const KernelInterface& kernel : program->cpuPlan.kernels)
      cpuKernels.push_back(std::make_unique<cpu::Kernel>(kernel, device->allowsNativeCode));
}

void LoadedProgram::define(std::string name, HostFunction function) const {
  const std::scoped_lock lock(mutex_);
  hostFunctions_[std::move(name)] = std::move(function);
}

void LoadedProgram::setPrintHandler(LineHandler handler) const {
  const std::scoped_lock lock(mutex_);
  printHandler_ = std::move(handler);
}

LineHandler LoadedProgram::printHandler() const {
  const std::scoped_lock lock(mutex_);
  return printHandler_;
}

HostFunction LoadedProgram::hostFunction(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = hostFunctions_.find(name);
  if (found == hostFunctions_.end())
    fail("the program calls the packed function '{}', and no host function of that name is registered", name);
  return found->second;
}

std::span<const std::byte> LoadedProgram::constantAt(uint64_t start, size_t bytes) const {
  const std::string& all = program->constants;
  if (start % kConstantAlignment != 0 || all.size() % kConstantAlignment != 0 || start > all.size() ||
      bytes > all.size() - start)
    fail("the program is damaged: it uses a constant that does not exist");
  return std::as_bytes(std::span(all)).subspan(start, bytes);
}

/// So that no call has to submit them, least of all one that is only being recorded.
void LoadedProgram::uploadConstants(const std::vector<HostStep>& steps) const {
  for (const HostStep& step : steps) {
    uploadConstants(step.body);
    uploadConstants(step.otherwise);
    if (step.kind != HostStep::Kind::Constant || step.exprs[0].op != Op::Const || step.exprs[1].op != Op::Const)
      continue;
    const int64_t bytes = elementCount(std::array{evaluate(step.exprs[0], {}).asInt()}) * step.type.bytes();
    // One that is too large is an error only if a kernel uses it.
    if (std::cmp_less_equal(bytes, device->vulkan->largestBuffer()))
      static_cast<void>(constantOnDevice(constantAt(step.exprs[1].value, static_cast<size_t>(bytes))));
  }
}

BufferHandle LoadedProgram::constantOnDevice(std::span<const std::byte> contents) const {
  const std::scoped_lock lock(mutex_);
  BufferHandle& known = constants_[{contents.data(), contents.size()}];
  if (!known) {
    const BufferHandle buffer = accelerator->allocate(contents.size(), "a constant");
    buffer->write(contents);
    known = buffer;
  }
  return known;
}

Accelerator& LoadedProgram::acceleratorInPlace() const {
  const std::scoped_lock lock(mutex_);
  if (!acceleratorInPlace_) {
    programInPlace_ = {vulkan::withAliasedBuffers(program->code), program->plan};
    acceleratorInPlace_ = std::make_unique<vulkan::Kernels>(device->vulkan, programInPlace_, device->processor);
  }
  return *acceleratorInPlace_;
}

bool LoadedProgram::runsOnCpu(std::string_view entry) const {
  return !accelerator || (!program->cpuPlan.entries.empty() && program->plan.entry(entry).isForHost);
}

} // namespace tirc
