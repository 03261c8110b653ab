#include "Compiler/Compile.h"

#include "Compiler/HostCode.h"
#include "IR/CallGraph.h"
#include "IR/Rewriter.h"
#include "Program/KernelModule.h"
#include "SPIRV/Emit.h"
#include "SPIRV/Validate.h"

#include <algorithm>

namespace tirc {
namespace {

Target targetFor(const Module& module, const CompileOptions& options) {
  if (options.target)
    return *options.target;
  Target target = Target::parse("desktop");
  // Only the source's types may bring in an optional feature.
  for (const Feature feature : {Feature::SubgroupArithmetic, Feature::SubgroupShuffle, Feature::IntegerDot})
    target.features.set(feature, false);
  for (const Function& function : module.functions) {
    target.maxThreads = target.maxThreadsX = target.maxThreadsY = std::max(target.maxThreads, function.maxThreads);
    target.maxSharedBytes = std::max(target.maxSharedBytes, function.maxSharedBytes);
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

} // namespace

Module runPasses(const Module& module, std::span<const Pass* const> passes, const CompileOptions& options) {
  return withSource(module, [&] {
    Builder b;
    Module result = module;
    result.arenas.push_back(b.arena());
    const Target target = targetFor(module, options);
    PassContext context{b, target, options.fastMath, options.tuning, options.remark};
    for (const Pass* pass : passes) {
      const auto start = std::chrono::steady_clock::now();
      pass->run(result, context);
      if (options.afterPass)
        options.afterPass(*pass, result, std::chrono::steady_clock::now() - start);
    }
    return result;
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
    for (const auto& [name, value] : options.sizes) {
      bool isFound = false;
      for (Function& function : result.functions)
        isFound |= fixSize(b, function, name, value);
      if (!isFound)
        fail("there is no symbolic size named '{}'", name);
    }
    return result;
  });
}

Program compile(const Module& source, const CompileOptions& options) {
  const Module chosen = specialize(source, options);
  const Module lowered = runPasses(chosen, loweringPipeline(options.optimizes), options);
  return withSource(source, [&] {
    Program program = spirv::emitKernels(lowered, targetFor(chosen, options), options.withDebugInfo);
    program.plan.sourceName = source.source->name;
    program.plan.entries = translateHostCode(chosen, lowered);
    validate(program);
    return program;
  });
}

} // namespace tirc
