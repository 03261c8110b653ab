#include "Conform/Trial.h"

#include "Compiler/Compile.h"
#include "Compiler/HostCode.h"
#include "Conform/Text.h"
#include "IR/CallGraph.h"
#include "Parse/Parser.h"
#include "Program/Capabilities.h"
#include "Reference/Reference.h"
#include "Runtime/Invocation.h"
#include "Runtime/Vulkan/Context.h"
#include "Support/Limits.h"

namespace tirc::conform {
namespace {

Bindings copyOf(Bindings bindings) {
  for (std::shared_ptr<HostTensor>& tensor : bindings.tensors)
    tensor = tensor ? std::make_shared<HostTensor>(*tensor) : nullptr;
  return bindings;
}

int64_t numberAfter(const Case& given, std::string_view key, int64_t fallback) {
  const std::vector<std::string> words = given.directive(key);
  return words.empty() ? fallback : Scalar::ofFloat(kInt32, numberIn(words[0])).asInt();
}

/// A case that compiles only with 64-bit features that the target lacks is unsupported; any other refusal is a failure.
Program compileFor(const Module& module, const Target& target) {
  try {
    return compile(module, {.target = target, .threads = 1});
  } catch (const Error& error) {
    Target richer = target;
    for (const Feature feature : {Feature::Int64, Feature::Float64, Feature::Int64Atomics})
      richer.features.set(feature);
    if (richer.features == target.features)
      throw;
    compile(module, {.target = richer, .threads = 1});
    throw Trial::Unsupported{error.what()};
  }
}

Outcome runTwin(const Trial& trial) {
  const Program twin = wrapShader(trial.own.twin, trial.signature,
                                  {static_cast<uint32_t>(numberAfter(trial.own, "twin groups", 1)), 1, 1});
  for (const Feature feature : twin.plan.features().list())
    if (!trial.device->target.has(feature))
      return {Status::Unsupported, fmt::format("the device lacks {}", nameOf(feature))};
  return trial.judge(trial.run(trial.device, twin));
}

} // namespace

Subject::Subject(std::optional<vulkan::Adapter> adapter, std::optional<Target> preset)
    : adapter_(std::move(adapter)), preset_(std::move(preset)), cpu_(std::make_shared<OpenDevice>(nullptr, 2)) {}

std::shared_ptr<OpenDevice> Subject::device(int64_t subgroupSize) {
  if (!adapter_)
    return subgroupSize == 0 ? cpu_ : nullptr;
  if (subgroupSize != 0 && (subgroupSize < adapter_->leastSubgroupSize || subgroupSize > adapter_->mostSubgroupSize))
    return nullptr;
  vulkan::Adapter pinned = *adapter_;
  pinned.target.subgroupSize = subgroupSize != 0 ? subgroupSize : pinned.target.subgroupSize;
  std::shared_ptr<OpenDevice>& known = devices_[pinned.target.subgroupSize];
  return known = known ? known : std::make_shared<OpenDevice>(std::make_shared<vulkan::Context>(pinned));
}

Target Subject::target(const OpenDevice& on) const {
  return preset_ && on.vulkan ? preset_->limitedTo(on.target) : on.target;
}

Trial::Trial(const Case& given, Subject& subject) : own(given) {
  const int64_t subgroupSize = numberAfter(given, "subgroup size", 0);
  device = subject.device(subgroupSize);
  if (!device)
    throw Unsupported{fmt::format("the device has no subgroups of {}", subgroupSize)};
  Target target = subject.target(*device);
  target.subgroupSize = subgroupSize != 0 ? subgroupSize : target.subgroupSize;
  module = parse(given.sourceFor(target), given.name + ".tir");
  module = specialize(module, {.entry = findEntry(module, "").name});
  program = compileFor(module, target);
  for (const std::string& name : given.directive("needs")) {
    const std::optional<Feature> feature = featureNamed(name);
    if (!feature)
      fail("there is no feature named '{}'", name);
    // The compiler works around a missing feature, and then the case would test nothing of it.
    if (!program.plan.features().has(*feature))
      throw Unsupported{fmt::format("the target lacks {} for these types and sizes", name)};
  }
  if (subject.seedFault && device->vulkan)
    subject.seedFault(program);
  const Function& entry = findEntry(module, "");
  signature = signatureOf(module, entry);
  inputs = given.inputs(signature);
  expected = copyOf(inputs);
  reference::run(module, entry, inOrder(signature, expected));
}

Bindings Trial::run(const std::shared_ptr<OpenDevice>& on, const Program& code) const {
  Bindings actual = copyOf(inputs);
  Invocation(std::make_shared<LoadedProgram>(on, std::make_shared<const Program>(code)), "", actual).run();
  return actual;
}

Outcome runCase(const Case& given, Subject& subject, Code code) {
  try {
    const Trial trial(given, subject);
    if (code == Code::Twin)
      return runTwin(trial);
    Outcome outcome = trial.judge(trial.run(trial.device, trial.program));
    if (given.isGenerated && trial.device->vulkan && !outcome.isFailure()) {
      outcome = trial.judge(trial.run(subject.cpu(), compileFor(trial.module, subject.cpu()->target)));
      outcome.message.insert(0, outcome.isFailure() ? "on the CPU, " : "");
      outcome.blame = outcome.isFailure() ? "tirc: its CPU back end disagrees with the reference executor" : "";
    }
    return outcome;
  } catch (const Trial::Unsupported& unsupported) {
    return {Status::Unsupported, unsupported.reason};
  } catch (const Error& error) {
    // Whether an index needs 64 bits may be known only at launch.
    if (std::string_view(error.what()).ends_with(kIndexTooWide))
      return {Status::Unsupported, error.what()};
    std::string text = error.render();
    text.resize(text.find_last_not_of('\n') + 1);
    return {error.kind == Error::Kind::DeviceLost ? Status::DeviceLost : Status::Failed, text};
  }
}

Program wrapShader(std::string_view spirv, const Signature& signature, std::array<uint32_t, 3> groups) {
  Program program{Words(spirv.size() / 4)};
  std::memcpy(program.code.data(), spirv.data(), 4 * program.code.size());
  KernelInterface& kernel = program.plan.kernels.emplace_back(KernelInterface{.name = "main", .hasLoops = true});
  for (const Instruction& instruction : instructionsOf(program.code)) {
    for (const CapabilityInfo& info : kCapabilities)
      if (instruction.op() == spv::Op::OpCapability && instruction.operand(0) == static_cast<uint32_t>(info.capability))
        kernel.features.set(info.feature);
    if (instruction.op() == spv::Op::OpExecutionMode)
      kernel.workgroup = {instruction.operand(2), instruction.operand(3), instruction.operand(4)};
  }
  HostStep launch{.kind = HostStep::Kind::Launch};
  for (const EntryParameter& parameter : signature.parameters) {
    if (!parameter.isTensor)
      fail("a shader from elsewhere takes only tensors, and '{}' is a number", parameter.name);
    kernel.buffers.push_back({parameter.name, parameter.slot, true, parameter.isWritten});
    launch.buffers.push_back(parameter.slot);
  }
  for (const uint32_t count : groups)
    launch.exprs.push_back({Op::Const, kInt32, count});
  program.plan.entries.push_back({signature, {launch}});
  return program;
}

} // namespace tirc::conform
