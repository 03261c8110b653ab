#pragma once

#include "Program/Program.h"
#include "Runtime/OpenDevice.h"

namespace tirc {

/// A program whose kernels are ready on one device. Any number of threads may use it.
struct LoadedProgram {
  enum class Pipelines : uint8_t { Now, WhenFirstUsed };

  /// Refuses a program that has no code for the device.
  LoadedProgram(std::shared_ptr<OpenDevice> where, std::shared_ptr<const Program> compiled,
                Pipelines when = Pipelines::WhenFirstUsed);

  /// Whether the entry runs from the CPU's plan.
  [[nodiscard]] bool runsOnCpu(std::string_view entry) const;
  [[nodiscard]] const Plan& planFor(std::string_view entry) const {
    return runsOnCpu(entry) ? program->cpuPlan : program->plan;
  }
  [[nodiscard]] const Signature& signature(std::string_view entry) const {
    return planFor(entry).entry(entry).signature;
  }

  const std::shared_ptr<OpenDevice> device;
  const std::shared_ptr<const Program> program;
  std::unique_ptr<Accelerator> accelerator; ///< Null on the CPU.
  std::vector<std::unique_ptr<const cpu::Kernel>> cpuKernels;
};

} // namespace tirc
