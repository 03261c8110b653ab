#include "Compiler/Compile.h"

#include "CodeGen/Cpu/Emit.h"
#include "CodeGen/Spirv/Emit.h"
#include "CodeGen/Spirv/Validate.h"
#include "Compiler/HostCode.h"
#include "Compiler/HostRemarks.h"
#include "Compiler/OperandShapes.h"
#include "Compiler/SizeLimits.h"
#include "IR/CallGraph.h"
#include "IR/Printer.h"
#include "IR/Rewriter.h"
#include "IR/Verifier.h"
#include "IR/Walk.h"
#include "Program/CpuCode.h"
#include "Program/KernelModule.h"
#include "Schedule/Schedule.h"
#include "Support/Hardware.h"
#include "Support/SizedResults.h"
#include "Support/System.h"

#include <algorithm>

namespace tirc {
namespace {

/// A warp's shuffles have a lowering for any target. A subgroup's operations do not.
void allowSubgroupOperations(Stmt code, FeatureSet& features) {
  const auto allow = [&](Expr e) {
    if (e->op == Op::SubgroupShuffle || e->op == Op::SubgroupBallot)
      features.set(e->op == Op::SubgroupShuffle ? Feature::SubgroupShuffle : Feature::SubgroupBallot);
    else if (familyOf(e->op) == OpFamily::Collective && e->args.size() == 1 && e->op != Op::WarpLane)
      features.set(Feature::SubgroupArithmetic);
  };
  forEachExpr(code, allow, kHasCollective);
}

Target targetFor(const Module& module, const CompileOptions& options) {
  if (options.target)
    return *options.target;
  Target target = Target::parse("desktop");
  // Only the source's types and its own subgroup operations may bring in an optional feature.
  for (const Feature feature :
       {Feature::SubgroupArithmetic, Feature::SubgroupShuffle, Feature::SubgroupBallot, Feature::IntegerDot})
    target.features.set(feature, false);
  for (const Function& function : module.functions) {
    target.maxThreads = target.maxThreadsX = target.maxThreadsY = std::max(target.maxThreads, function.maxThreads);
    target.maxSharedBytes = std::max(target.maxSharedBytes, function.maxSharedBytes);
    allowSubgroupOperations(function.body, target.features);
    if (function.subgroupSize != 0) {
      target.subgroupSize = function.subgroupSize;
      target.features = target.features | Target::parse("desktop").features;
    }
  }
  return target;
}

bool fixSize(Builder& b, Function& function, std::string_view name, int64_t value) {
  const auto size = std::ranges::find(function.sizes, name, &ExprNode::name);
  if (size == function.sizes.end())
    return false;
  const Expr constant = b.integer(value, (*size)->type);
  if (value < 0 || !isConstant(constant, value))
    fail("{} is not a valid value for size '{}', which is {}", value, name, constant->type.name());
  Rewriter rewriter(b);
  rewriter.replace(*size, constant);
  for (Parameter& parameter : function.parameters)
    parameter.buffer = parameter.buffer != nullptr ? rewriter.redeclare(parameter.buffer) : nullptr;
  function.body = rewriter.rewrite(function.body);
  function.sizes.erase(size);
  return true;
}

void markWeight(Module& module, std::string_view name) {
  bool isFound = false;
  for (Function& function : module.functions)
    for (Parameter& parameter : function.parameters)
      if (!function.globalSymbol.empty() && parameter.buffer != nullptr && parameter.buffer->name == name)
        isFound = parameter.isWeight = true;
  if (!isFound)
    fail("there is no tensor parameter named '{}' to treat as a weight", name);
}

void validate(const Program& program) {
  const std::optional<std::string> fault = spirv::findFault(program.code);
  if (!fault)
    return;
  for (const KernelInterface& kernel : program.plan.kernels)
    if (spirv::findFault(extractKernel(program, kernel, {})))
      internalError(fmt::format("kernel '{}' is not valid SPIR-V: {}", kernel.name, *fault));
  internalError(fmt::format("the module is not valid SPIR-V: {}", *fault));
}

template <typename F> auto withSource(const Module& module, const F& work) {
  try {
    return work();
  } catch (Error& error) {
    module.source->annotate(error);
    throw;
  }
}

/// Tells a listener of passes, on a clock that stands still while it listens.
class Announcer {
public:
  Announcer(const std::function<void(const PassEvent&)>& listener, const Module& module, size_t count)
      : listener_(listener), module_(module), count_(count) {}

  void tell(const Pass& pass, size_t position, std::string_view function, bool isEnd) {
    if (!listener_)
      return;
    const Clock::time_point now = Clock::now();
    Clock::time_point& start = starts_[function.empty() ? 0 : 1];
    start = isEnd ? start : now - listening_;
    listener_(
        {isEnd, pass.name, function, position, count_, now - listening_ - start, [this] { return print(module_); }});
    listening_ += Clock::now() - now;
  }

private:
  using Clock = std::chrono::steady_clock;

  const std::function<void(const PassEvent&)>& listener_;
  const Module& module_;
  size_t count_;
  std::array<Clock::time_point, 2> starts_;
  Clock::duration listening_{};
};

bool aimsAtCpu(const CompileOptions& options) { return options.target && options.target->hardware == Hardware::Cpu; }

Plan compileForCpu(const Module& chosen, CompileOptions options, ConstantPool& constants) {
  // The back end has what it has, whatever fields were set.
  Target& target = options.target.emplace(Target::parse("cpu"));
  for (const Function& function : chosen.functions)
    target.maxThreads = target.maxThreadsX = target.maxThreadsY =
        std::clamp<int64_t>(function.maxThreads, target.maxThreads, cpu::kMostLanes);
  OperandShapes shapes;
  const Module lowered = runPasses(chosen, pipelineFor(options), options, &shapes);
  Plan plan{chosen.source->name, translateHostCode(chosen, lowered, constants), cpu::emitKernels(lowered)};
  plan.imports = chosen.source->importNames();
  shapes.describe(plan.kernels);
  return plan;
}

/// Nothing is written that has not been validated, so a target loses what the validator does not know.
CompileOptions limitedToValidator(CompileOptions options, const Module& module) {
  if (!options.target || !options.target->has(Feature::CooperativeMatrix) || spirv::canValidateMatrices())
    return options;
  options.target->features.set(Feature::CooperativeMatrix, false);
  const auto affected =
      std::ranges::find_if(module.functions, [](const Function& each) { return each.body->has(kHasSmallType); });
  if (options.remark && affected != module.functions.end())
    options.remark(affected->location, "the target's cooperative matrices are not used, since this tirc was built with "
                                       "a SPIRV-Tools that is too old to validate them");
  return options;
}

/// The two are scheduled apart, but a call must be allowed on every device or on none.
void keepCommonOverwrites(Plan& plan, Plan& cpuPlan) {
  for (Entry& entry : plan.entries) {
    const auto twin = std::ranges::find_if(cpuPlan.entries, [&](const Entry& each) {
      return !each.isInternal && each.signature.name == entry.signature.name;
    });
    if (entry.isInternal || twin == cpuPlan.entries.end() || !entry.signature.noAlias || !twin->signature.noAlias)
      continue;
    for (size_t i = 0; i < entry.signature.parameters.size(); ++i) {
      std::vector<uint32_t>& own = entry.signature.parameters[i].mayOverwrite;
      std::vector<uint32_t>& theirs = twin->signature.parameters[i].mayOverwrite;
      std::erase_if(own, [&](uint32_t input) { return std::ranges::count(theirs, input) == 0; });
      theirs = own;
    }
  }
}

} // namespace

Module runPasses(const Module& module, std::span<const Pass* const> passes, const CompileOptions& options,
                 OperandShapes* shapes) {
  return withSource(module, [&] {
    checkSourceInstructions(module);
    SafePoints safePoints(options.yield);
    Builder b(&safePoints);
    Module result = module;
    result.arenas.push_back(b.arena());
    const Target target = targetFor(module, options);
    PassContext context{b, target, options.fastMath, options.tuning, options.remark};
    context.warning = options.warning;
    constexpr size_t kWorthThreads = 6;
    const bool isShared = module.functions.size() >= kWorthThreads && !options.listener && !options.yield;
    std::vector<Builder> helpers(
        isShared ? std::min(options.threads != 0 ? options.threads : usableCores(), module.functions.size()) - 1 : 0);
    for (const Builder& helper : helpers)
      result.arenas.push_back(helper.arena());
    context.helpers = helpers;
    Announcer announcer(options.listener, result, passes.size());
    for (const Pass* const& pass : passes) {
      const auto position = static_cast<size_t>(&pass - passes.data());
      if (options.listener)
        context.onFunction = [&](const Function& function, bool isEnd) {
          announcer.tell(*pass, position, function.name, isEnd);
        };
      if (shapes != nullptr)
        shapes->noteBefore(pass->name, result);
      safePoints.reach();
      announcer.tell(*pass, position, {}, false);
      pass->run(result, context);
      announcer.tell(*pass, position, {}, true);
      checkKernelGrowth(result);
      if (options.verifiesEachPass)
        verify(result);
    }
    safePoints.reach();
    return result;
  });
}

std::vector<const Pass*> passesNamed(const std::vector<std::string>& names, const CompileOptions& options) {
  std::vector<const Pass*> passes;
  for (const std::string& name : names)
    std::ranges::copy(name == "all" ? pipelineFor(options) : std::vector{&passNamed(name)}, std::back_inserter(passes));
  return passes;
}

std::vector<const Pass*> passesBefore(std::string_view name, const CompileOptions& options) {
  std::vector<const Pass*> passes = pipelineFor(options);
  passes.erase(std::ranges::find(passes, name, &Pass::name), passes.end());
  return passes;
}

std::string explainSchedule(const Module& module, const CompileOptions& options) {
  const Module prepared = runPasses(module, passesBefore("schedule", options), options);
  return withSource(prepared, [&] {
    SafePoints safePoints(options.yield);
    Builder b(&safePoints);
    const Target target = targetFor(module, options);
    PassContext context{b, target, options.fastMath, options.tuning, options.remark};
    context.warning = options.warning;
    std::string text;
    for (const Function& function : prepared.functions)
      text += explainSchedule(function, context);
    return text;
  });
}

Module specialize(const Module& module, const CompileOptions& options) {
  return withSource(module, [&] {
    Builder b;
    Module result = module;
    result.arenas.push_back(b.arena());
    if (!options.entry.empty() || module.functions.size() == 1) {
      const Function& entry = findEntry(module, options.entry);
      result = keepReachable(result, {entry.name});
      for (Function& function : result.functions)
        if (function.name != entry.name || function.globalSymbol.empty())
          function.globalSymbol = function.name == entry.name ? function.name : "";
    }
    for (const Function& function : result.functions)
      if (!function.external.empty() && function.external != kAllocateResult &&
          std::ranges::count(options.hostFunctions, function.external) == 0)
        fail(function.location,
             "this call of the packed function '{}' needs TVM's runtime; in TVM, legalize the operator to a TIR "
             "function instead, or register a host function of that name",
             function.external);
    const bool isModel = hasGraphs(result);
    for (const auto& [name, value] : options.sizes) {
      bool isFound = false;
      // A graph states the sizes of what it calls.
      for (Function& function : result.functions)
        isFound |= (function.isGraph || !isModel) && fixSize(b, function, name, value);
      if (!isFound)
        fail("there is no symbolic size named '{}'", name);
    }
    for (const std::string& name : options.weights)
      markWeight(result, name);
    checkParameterSizes(result);
    return result;
  });
}

std::vector<const Pass*> pipelineFor(const CompileOptions& options) {
  return loweringPipeline(options.optimizes, aimsAtCpu(options));
}

Program compile(const Module& source, const CompileOptions& wanted) {
  const CompileOptions options = limitedToValidator(wanted, source);
  const Module chosen = specialize(source, options);
  return withSource(source, [&] {
    const bool isCpuOnly = aimsAtCpu(options);
    OperandShapes shapes;
    const Module lowered =
        isCpuOnly ? Module{.source = source.source} : runPasses(chosen, pipelineFor(options), options, &shapes);
    const Target target = targetFor(chosen, options);
    Program program = spirv::emitKernels(lowered, target, options.withDebugInfo, options.fastMath);
    shapes.describe(program.plan.kernels);
    if (!program.plan.kernels.empty())
      program.plan.hardware = kHardwareNames[static_cast<size_t>(target.hardware)];
    ConstantPool constants;
    program.plan.sourceName = source.source->name;
    program.plan.imports = source.source->importNames();
    program.plan.entries = translateHostCode(chosen, lowered, constants);
    for (const Entry& entry : program.plan.entries)
      if (const std::optional<HostPart> part = options.remark ? findHostPart(program.plan, entry) : std::nullopt)
        options.remark(part->location, part->text);
    SafePoints(options.yield).reach();
    validate(program);
    if (isCpuOnly) {
      program.cpuPlan = compileForCpu(chosen, options, constants);
    } else if (options.withCpuCode || program.plan.hasHostEntries()) {
      CompileOptions forCpu = options;
      forCpu.target = Target::parse("cpu");
      forCpu.remark = nullptr;
      forCpu.warning = nullptr;
      forCpu.tuning = nullptr;
      try {
        program.cpuPlan = compileForCpu(chosen, forCpu, constants);
      } catch (const Error& error) {
        if (error.kind == Error::Kind::Cancelled)
          throw;
        if (options.remark)
          options.remark(error.location, fmt::format("the program has no CPU code: {}", error.what()));
      }
    }
    keepCommonOverwrites(program.plan, program.cpuPlan);
    program.constants = std::move(constants.bytes);
    return program;
  });
}

} // namespace tirc
