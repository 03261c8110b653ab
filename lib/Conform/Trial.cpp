#include "Conform/Trial.h"

#include "Compiler/Compile.h"
#include "Compiler/HostCode.h"
#include "Conform/Text.h"
#include "IR/CallGraph.h"
#include "Parse/Parser.h"
#include "Reference/Reference.h"
#include "Runtime/Invocation.h"
#include "Runtime/Vulkan/Context.h"
#include "Support/Limits.h"
#include "Support/Subgroups.h"

#include <fmt/ranges.h>

namespace tirc::conform {
namespace {

Bindings copyOf(Bindings bindings) {
  for (std::shared_ptr<HostTensor>& tensor : bindings.tensors)
    tensor = tensor ? std::make_shared<HostTensor>(*tensor) : nullptr;
  return bindings;
}

/// A case that compiles only with 64-bit or subgroup features that the target lacks is unsupported; any other refusal
/// is a failure.
Program compileFor(const Module& module, const Target& target) {
  try {
    return compile(module, {.target = target, .threads = 1});
  } catch (const Error& error) {
    Target richer = target;
    for (const Feature feature : {Feature::Int64, Feature::Float64, Feature::Int64Atomics, Feature::SubgroupArithmetic})
      richer.features.set(feature);
    if (richer.features == target.features)
      throw;
    compile(module, {.target = richer, .threads = 1});
    throw Trial::Unsupported{error.what()};
  }
}

/// With the blame that follows from it for a case that fails.
Outcome runTwin(const Trial& trial) {
  const std::optional<Program> twin = twinProgram(trial.own, trial.signature, trial.target);
  if (!twin || trial.lowered)
    return {Status::Unsupported, "it has no GLSL twin that the device can run"};
  Outcome outcome = trial.judge(trial.run(trial.device, *twin));
  outcome.blame = "tirc, most likely: the GLSL twin passes";
  std::vector<std::string_view> untried;
  for (const Feature feature : trial.program.plan.features().list())
    if (!twin->plan.features().has(feature))
      untried.push_back(nameOf(feature));
  if (!untried.empty())
    outcome.blame += fmt::format(", though it does not use {}", fmt::join(untried, " or "));
  return outcome;
}

} // namespace

Subject::Subject(const std::optional<vulkan::Adapter>& adapter, const std::optional<Target>& preset)
    : cpu(std::make_shared<OpenDevice>(nullptr, 2)),
      device(adapter ? std::make_shared<OpenDevice>(std::make_shared<vulkan::Context>(*adapter)) : cpu),
      target(adapter && preset ? preset->limitedTo(device->target) : device->target) {}

Subject Subject::simulating(const Target& preset) {
  if (preset.hardware == Hardware::Cpu)
    fail("the reference executor runs code that is lowered for Vulkan, and not for the CPU");
  Subject subject(std::nullopt, std::nullopt);
  subject.target = preset;
  subject.isSimulated = true;
  return subject;
}

Trial::Trial(const Case& given, Subject& subject) : device(subject.device), target(subject.target) {
  if (const std::vector<std::string> size = given.directive("subgroup size"); !size.empty()) {
    target.subgroupSize = integerIn(size[0]);
    if (!offersSubgroupSize(subject.isSimulated ? subject.target : device->target, target.subgroupSize))
      throw Unsupported{fmt::format("the device has no subgroups of {}", target.subgroupSize)};
  }
  own = given.fittedTo(target);
  module = parse(own.source, given.name + ".tir");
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
  if (subject.isSimulated)
    lowered = runPasses(module, loweringPipeline(true), {.target = target, .threads = 1});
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
  if (lowered)
    reference::run(*lowered, findEntry(*lowered, ""), inOrder(signature, actual));
  else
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
      outcome = trial.judge(trial.run(subject.cpu, compileFor(trial.module, subject.cpu->target)));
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

} // namespace tirc::conform
