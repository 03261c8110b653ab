#pragma once

#include "Program/Arguments.h"
#include "Program/Program.h"
#include "Runtime/OpenDevice.h"
#include "Runtime/PreparedWeights.h"
#include "Support/Diagnostic.h"
#include <map>
#include <mutex>

namespace tirc {

using RuntimeArgument = ArgumentOf<TensorData>;
using HostFunction = std::function<void(std::span<const RuntimeArgument>)>;

/// A program whose kernels are ready on one device. Any number of threads may use it.
struct LoadedProgram {
  /// When pipelines are made, and constants are uploaded.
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

  void define(std::string name, HostFunction function) const;
  [[nodiscard]] HostFunction hostFunction(const std::string& name) const;
  void setPrintHandler(LineHandler handler) const;
  [[nodiscard]] LineHandler printHandler() const;
  /// Refuses a range that the program's constants do not have.
  [[nodiscard]] std::span<const std::byte> constantAt(uint64_t start, size_t bytes) const;
  /// Some of the program's constants on the device. They are uploaded the first time.
  [[nodiscard]] BufferHandle constantOnDevice(std::span<const std::byte> contents) const;
  /// In place of `accelerator`, for a call that passes one tensor as an input and an output. Each of its pipelines is
  /// made when it is first used.
  [[nodiscard]] Accelerator& acceleratorInPlace() const;

  const std::shared_ptr<OpenDevice> device;
  const std::shared_ptr<const Program> program;
  std::unique_ptr<Accelerator> accelerator; ///< Null on the CPU.
  std::vector<std::unique_ptr<const cpu::Kernel>> cpuKernels;
  mutable PreparedWeights preparedWeights;

private:
  void uploadConstants(const std::vector<HostStep>& steps) const;

  mutable std::mutex mutex_;
  mutable std::map<std::string, HostFunction> hostFunctions_;
  mutable LineHandler printHandler_;
  mutable std::map<std::pair<const std::byte*, size_t>, BufferHandle> constants_;
  mutable Program programInPlace_;
  mutable std::unique_ptr<Accelerator> acceleratorInPlace_;
};

} // namespace tirc
