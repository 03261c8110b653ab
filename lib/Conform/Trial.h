#pragma once

#include "Conform/Compare.h"
#include "IR/Module.h"
#include "Runtime/LoadedProgram.h"
#include "Runtime/Vulkan/Adapter.h"

namespace tirc::conform {

/// The device under test.
class Subject {
public:
  /// With no adapter, the CPU. A `preset` is cut down to what the device has.
  Subject(std::optional<vulkan::Adapter> adapter, std::optional<Target> preset);

  /// With subgroups pinned to a size, or as they come for 0. Null if the device does not offer that size.
  std::shared_ptr<OpenDevice> device(int64_t subgroupSize = 0);
  [[nodiscard]] Target target(const OpenDevice& on) const;
  [[nodiscard]] const std::shared_ptr<OpenDevice>& cpu() const { return cpu_; }

  /// Changes each program for Vulkan before it runs, to show that the suite can fail.
  std::function<void(Program&)> seedFault;

private:
  std::optional<vulkan::Adapter> adapter_;
  std::optional<Target> preset_;
  std::shared_ptr<OpenDevice> cpu_;
  std::map<int64_t, std::shared_ptr<OpenDevice>> devices_;
};

/// A case that is ready to run, with what the reference executor makes of it.
struct Trial {
  /// Throws Unsupported if the device lacks what the case needs, and Error if the case is faulty or does not compile.
  Trial(const Case& given, Subject& subject);

  struct Unsupported {
    std::string reason;
  };

  [[nodiscard]] Bindings run(const std::shared_ptr<OpenDevice>& on, const Program& code) const;
  [[nodiscard]] Outcome judge(const Bindings& actual) const { return tolerance().judge(signature, actual, expected); }
  [[nodiscard]] Tolerance tolerance() const { return {own, inputs}; }

  const Case& own;
  std::shared_ptr<OpenDevice> device;
  Module module;
  Signature signature;
  Program program;
  Bindings inputs;
  Bindings expected;
};

enum class Code : uint8_t { Own, Twin };

/// Runs a case in this process.
Outcome runCase(const Case& given, Subject& subject, Code code = Code::Own);

/// A module from elsewhere, in a plan that launches its "main" once on the tensors of `signature`.
Program wrapShader(std::string_view spirv, const Signature& signature, std::array<uint32_t, 3> groups);

} // namespace tirc::conform
