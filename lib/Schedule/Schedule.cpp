// Turns plain loops into kernels, in four steps that each have a folder:
//
//   Stages     what the loops compute, as a graph of classified stages
//   Rewrites   another graph that computes the same, ending in groups that each become one kernel
//   Policy     how a group runs on this device, as a plan
//   Emit       that plan as loops bound to threads
//
// Expects subroutines to be inlined. Leaves alone what is already bound to threads, and what must run on the host.

#include "Schedule/Schedule.h"

#include "Schedule/Emit/Emit.h"
#include "Schedule/EqualLayers.h"
#include "Schedule/InPlace.h"
#include "Schedule/Independence/Obstacles.h"
#include "Schedule/Rewrites/Rewrites.h"
#include "Schedule/ScheduleGroup.h"
#include "Schedule/Stages/Segments.h"

namespace tirc {
namespace {

using namespace scheduling;

/// Replaces each stage graph of a function with what `write` gives for it.
template <typename F> void forEachStageGraph(Function& function, PassContext& pass, const F& write) {
  const Target target = withinOwnLimits(pass.target, function);
  const std::unique_ptr<Policy> policy = policyFor(target, pass.fastMath);
  Knobs knobs(pass.tuning, function.name);
  replaceStageGraphs(function, pass, [&](Context& context, StageGraph graph) {
    DeviceContext onDevice{context, *policy, knobs};
    return write(onDevice, std::move(graph));
  });
}

void runGraphRewrites(DeviceContext& context, StageGraph& graph, std::string* log) {
  std::string logged;
  const auto logIfChanged = [&](std::string_view when) {
    if (log == nullptr)
      return;
    if (const std::string before = std::exchange(logged, print(graph)); before != logged)
      *log += fmt::format("# After {}\n{}", when, logged);
  };
  logIfChanged("reading the loops");
  for (const Rewrite& rewrite : kRewrites) {
    if (rewrite.scope == RewriteScope::WholeGraph) {
      rewrite.run(graph, context);
      logIfChanged(rewrite.name);
    }
  }
}

/// The stages' own remarks cannot tell, since they do not know the device.
void remarkOnMissingAtomics(const StageGraph& graph, PassContext& pass) {
  for (const Stage& stage : graph.stages) {
    const Buffer* bins = stage.accumulation ? binsWithoutAtomics(pass.target, *stage.accumulation) : nullptr;
    if (bins != nullptr && pass.remark && pointCount(stage.parallel) < kNarrowBelow)
      pass.remark(stage.location, fmt::format("this loop runs in order: to share it among threads, '{}' needs 64-bit "
                                              "atomics, which the target lacks; give it a 32-bit type",
                                              bins->name));
  }
}

/// `layers` and `log` may be null.
void scheduleFunction(Function& function, PassContext& pass, EqualLayers* layers, std::string* log) {
  InPlaceProof inPlace(pass.b, function);
  forEachStageGraph(function, pass, [&](DeviceContext& context, StageGraph graph) {
    remarkOnMissingAtomics(graph, pass);
    runGraphRewrites(context, graph, log);
    inPlace.check(graph);
    if (log != nullptr)
      *log += "# Plans\n";
    std::vector<Stmt> code = std::move(graph.declarations);
    std::vector<StageGraph> groups = separateGroups(std::move(graph));
    const auto scheduleOne = [&](StageGraph group) {
      return scheduleGroup(context, std::move(group), pass.tuning, log);
    };
    if (layers != nullptr)
      code.push_back(layers->schedule(function, std::move(groups), scheduleOne));
    else
      std::ranges::transform(groups, std::back_inserter(code), scheduleOne);
    return context.b.seq(code);
  });
  inPlace.noteIn(function.parameters);
}

} // namespace

Target withinOwnLimits(Target target, const Function& function) {
  if (function.maxThreads > 0)
    target.maxThreads = std::min(target.maxThreads, function.maxThreads);
  if (function.maxSharedBytes > 0)
    target.maxSharedBytes = std::min(target.maxSharedBytes, function.maxSharedBytes);
  return target;
}

void schedule(Module& module, PassContext& context) {
  EqualLayers layers(context.b, module);
  for (Function& function : module.functions) {
    context.b.location = function.location;
    if (context.onFunction)
      context.onFunction(function, false);
    // Tuning may name a kernel by its place in the function, and the tuner looks for each group there.
    const bool sharesLayers = function.isGraph && context.tuning == nullptr;
    scheduleFunction(function, context, sharesLayers ? &layers : nullptr, nullptr);
    if (context.onFunction)
      context.onFunction(function, true);
  }
  std::ranges::move(layers.functions, std::back_inserter(module.functions));
}

std::string explainSchedule(Function function, PassContext& context) {
  std::string log;
  scheduleFunction(function, context, nullptr, &log);
  return log.empty() ? log : fmt::format("# Function {}\n{}", function.name, log);
}

void rewriteStages(std::string_view name, Module& module, PassContext& context) {
  const Rewrite& rewrite = *std::ranges::find(kRewrites, name, &Rewrite::name);
  const auto rewriteAlone = [&](DeviceContext& onDevice, StageGraph graph) {
    rewrite.run(graph, onDevice);
    if (graph.groups.empty())
      groupSeparately(graph, onDevice);
    Builder& b = onDevice.b;
    std::vector<Stmt> code = std::move(graph.declarations);
    for (const Group& group : graph.groups)
      code.push_back(Cloner(b).rewrite(loopsAround(b, group.rows, emitSerialPhases(b, group))));
    return b.seq(code);
  };
  for (Function& function : module.functions)
    forEachStageGraph(function, context, rewriteAlone);
}

} // namespace tirc
