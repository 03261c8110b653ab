#include "Compiler/PassTable.h"

#include "Compiler/Parallel.h"
#include "Compiler/SizeLimits.h"
#include "Graph/Passes.h"
#include "Schedule/Schedule.h"
#include "Transforms/Passes.h"

#include <algorithm>

namespace tirc {
namespace {

enum class Over : uint8_t { All, AllInOrder, Kernels };

template <auto Run, Over kWhich = Over::All> void eachFunction(Module& module, PassContext& context) {
  std::vector<Function*> chosen;
  for (Function& function : module.functions)
    if (function.isKernel || kWhich != Over::Kernels)
      chosen.push_back(&function);
  if (kWhich != Over::AllInOrder && !context.helpers.empty())
    return runInParallel(Run, chosen, context);
  for (Function* function : chosen) {
    context.b.location = function->location;
    if (context.onFunction)
      context.onFunction(*function, false);
    Run(*function, context);
    if (context.onFunction)
      context.onFunction(*function, true);
  }
}

void expandMathWithinLimit(Function& kernel, PassContext& context) {
  checkFormulas(kernel, context);
  expandMath(kernel, context);
}

template <auto Run> constexpr auto kEachKernel = eachFunction<Run, Over::Kernels>;
constexpr bool kOptional = true;

constexpr auto kPasses = std::to_array<Pass>({
    {"realize-vdevice", "Give each of a graph's tensors a device, and turn hints into copies", realizeVDevice},
    {"elide-copies", "Turn a graph's reshapes and copies into views", elideCopies, kOptional},
    {"lift-expressions", "Make statements of calls, atomics, shuffles and let expressions",
     eachFunction<liftExpressions>},
    {"inline-subroutines", "Replace each call with the function's body", inlineModule},
    {"split-short-vectors", "Split the short vectors of plain loops into their lanes", eachFunction<splitShortVectors>},
    {"cancel-divisions", "Remove the divisions by symbolic sizes that undo a product", eachFunction<cancelDivisions>,
     kOptional},
    {"guard-selected-loads", "Turn a Select whose arms may load out of range into if_then_else",
     eachFunction<guardSelectedLoads>},
    {"claim-host-functions", "Treat a function whose target is the host as plain loops, to run on the CPU",
     eachFunction<claimHostFunction>},
    {"gather-channels", "Make one store of those that fill a texel channel by channel", eachFunction<gatherChannels>},
    {"schedule", "Fuse plain loops and bind them to threads", schedule},
#define TIRC_REWRITE(name, function, scope, summary)                                                                   \
  {name, summary, [](Module& module, PassContext& context) { rewriteStages(name, module, context); }},
#include "Schedule/Rewrites/Rewrites.def"
#undef TIRC_REWRITE
    {"lower-thread-reductions", "Turn reduce axes bound to threads into cross-thread reductions",
     eachFunction<lowerThreadReductions>},
    {"lower-blocks", "Replace blocks and their init with plain statements", eachFunction<lowerBlocks>},
    {"annotate-device-regions", "Mark what runs on the device", annotateModule},
    {"keep-on-device", "Move to the device the host code that works on what kernels computed",
     eachFunction<keepOnDevice>},
    {"split-host-device", "Lift each marked region into a function, and call it", splitModule},
    {"lower-device-kernel-launch", "Turn calls from the host to the device into launches", lowerDeviceKernelLaunch},
    {"inline-layers", "Put a repeated layer's launches in the place of each call of it", inlineLayers},
    {"check-temporaries", "Refuse a temporary whose constant shape has too many elements",
     eachFunction<checkTemporaries, Over::AllInOrder>},
    {"hoist-constants", "Pass each kernel the constant buffers that it declares", hoistConstants},
    {"propagate-arguments", "Tell each kernel what its launches promise of its arguments", propagateArguments},
    {"merge-kernels", "Keep one of each set of a graph's kernels that differ only in names", mergeKernels},
    {"lower-assertions", "Make an assertion in a kernel set a flag, which the host tests", lowerAssertions},
    {"unify-threads", "Bind each thread axis once, at the top of its kernel", unifyThreads},
    {"lower-prints", "Make a print in a kernel append to a log, which the host prints", lowerPrints},
    {"simplify", "Simplify integer arithmetic and conditions, using bounds", eachFunction<simplify>},
    {"lower-virtual-threads", "Interleave virtual threads within each real one", kEachKernel<lowerVirtualThreads>},
    {"compact-buffers", "Shrink shared and local buffers to the region in use", kEachKernel<compactBuffers>},
    {"bind-images", "Turn a kernel's accesses to images into image instructions", bindImages},
    {"expand-texels", "Write out the conversions and the samples of images as arithmetic", eachFunction<expandTexels>},
    {"flatten-buffers", "Give every buffer one dimension", eachFunction<flattenBuffers>},
    {"bound-allocations", "Give shared and local buffers of symbolic size a limit, checked at launch",
     boundAllocations},
    {"scalarize-vectors", "Split vector values into their lanes", eachFunction<scalarizeVectors>},
    {"lower-shuffles", "Do warp shuffles within subgroups or through shared memory", kEachKernel<lowerShuffles>},
    {"narrow-indices", "Use 32-bit integers where that is proved, or checked at launch", narrowIndices},
    {"insert-barriers", "Add the barriers that lockstep accesses to memory need, and converge them",
     kEachKernel<insertBarriers>},
    {"converge-barriers", "Make every thread reach every barrier", kEachKernel<convergeBarriers>},
    {"lower-subgroups", "Make each workgroup one subgroup in lockstep, as it is on the CPU",
     kEachKernel<lowerSubgroups>},
    {"lower-allreduce", "Reduce across threads with subgroup operations and shared memory",
     kEachKernel<lowerAllreduce>},
    {"lower-matrices", "Give tile operations to the device's matrix instructions, or else write them as loops",
     eachFunction<lowerMatrices, Over::AllInOrder>},
    {"promote-accumulators", "Keep an element that a loop updates in a variable", kEachKernel<promoteAccumulators>,
     kOptional},
    {"unroll-loops", "Unroll vectorized, hinted and small loops", kEachKernel<unrollLoops>, kOptional},
    {"remove-dead-code", "Remove unused bindings, buffers and stores", eachFunction<removeDeadCode>},
    {"reuse-shared-memory", "Let shared buffers with disjoint lifetimes share space, if they must",
     kEachKernel<reuseSharedMemory>},
    {"speculate-loads", "Guard a load's index instead of branching around it, where branches cost more",
     kEachKernel<speculateLoads>, kOptional},
    {"reuse-loaded-values", "Compute once what is loaded, or made from loads, more than once",
     kEachKernel<reuseLoadedValues>, kOptional},
    {"expand-math", "Replace math functions with formulas that are right at the edges",
     kEachKernel<expandMathWithinLimit>},
    {"refine-floats", "Mend the quotients, roots and conversions that a driver may do loosely",
     kEachKernel<refineFloats>},
    {"lower-atomics", "Replace atomics that the device lacks with compare-exchange loops", kEachKernel<lowerAtomics>},
    {"merge-small-accesses", "Merge neighbouring 8- and 16-bit loads and stores into words",
     kEachKernel<mergeSmallAccesses>, kOptional},
    {"emulate-storage", "Access memory only in types that the device can", kEachKernel<emulateStorage>},
    {"vectorize-accesses", "Merge neighbouring loads and stores into vectors", kEachKernel<vectorizeAccesses>,
     kOptional},
    {"fuse-byte-products", "On a GPU, make one dot product of four unrolled products of bytes",
     kEachKernel<fuseByteProducts>, kOptional},
    {"unpack-fields", "On a GPU, make floats of bit fields with no conversion", kEachKernel<unpackFields>, kOptional},
    {"widen-small-types", "Hold 8- and 16-bit values in 32 bits", widenSmallTypes},
    {"define-integer-operations", "Avoid what SPIR-V leaves undefined in division, shifts and casts",
     kEachKernel<defineIntegerOperations>},
    {"fit-grid", "Launch in slices a grid that may exceed the device's limit", fitGrid},
    {"emulate-int64", "Hold 64-bit integers in two words, on a target that has none", emulateInt64},
    {"hoist-invariants", "Compute ahead of a loop what does not change in it", kEachKernel<hoistInvariants>, kOptional},
    {"cse", "Compute common subexpressions once", kEachKernel<eliminateCommonSubexpressions>, kOptional},
    {"fuse-multiply-adds", "Fuse each product that only a sum uses with that sum", kEachKernel<fuseMultiplyAdds>,
     kOptional},
    {"pair-halves", "On a GPU, do two float16 operations in one instruction", kEachKernel<pairHalves>, kOptional},
    {"exit-loops-at-test", "Leave an endless loop through its test instead of a break", kEachKernel<exitLoopsAtTest>},
    {"launch-indirectly", "Let the device read the workgroups that a kernel has counted", launchIndirectly},
    {"prune-parameters", "Drop the parameters that a kernel does not use", pruneParameters},
    {"prepare-weights", "Set apart the launches that depend on weights and constants alone", prepareWeights, kOptional},
    {"plan-memory", "Let temporaries with disjoint lifetimes share storage", eachFunction<planMemory>},
    {"check-limits", "Refuse a kernel that the target cannot run", kEachKernel<checkLimits>},
});

enum class For : uint8_t { Both, Vulkan, Cpu };

struct PipelineEntry {
  std::string_view pass;
  For backEnd = For::Both;
};

/// The order of the passes, in six phases. Each pass's own file says what it expects and what it leaves.
constexpr auto kPipeline = std::to_array<PipelineEntry>({
    // 1. From a program to scheduled loops.
    // Devices and reshapes are read off a graph's calls, so these two come before the calls are inlined.
    {"realize-vdevice"},
    {"elide-copies"},
    // A body can take a call's place only where the call is a statement. Once inlined, it can fuse with its neighbours.
    {"lift-expressions"},
    {"inline-subroutines"},
    // The scheduler reads an index as a sum of loop variables, which a division would hide.
    {"cancel-divisions"},
    // Ahead of the scheduler, which moves the loads of a Select's arms freely.
    {"guard-selected-loads"},
    // After the guards, since it computes what a vector's lanes share ahead of their statement.
    {"split-short-vectors"},
    {"claim-host-functions", For::Cpu},
    // Ahead of the scheduler, which would give each channel a thread of its own.
    {"gather-channels", For::Vulkan},
    // It runs the rewrites of Schedule/Rewrites/Rewrites.def itself, on stage graphs.
    {"schedule"},
    // Only a block says which axes are reduced, so this comes before blocks go.
    {"lower-thread-reductions"},
    {"lower-blocks"},

    // 2. From one function to host code and kernels.
    {"annotate-device-regions"},
    // The CPU's host code reads memory for free.
    {"keep-on-device", For::Vulkan},
    {"split-host-device"},
    {"lower-device-kernel-launch"},
    // The scheduler left one function for a graph's equal layers, so the passes since then have seen each only once.
    {"inline-layers"},
    // After the scheduler, which may have fused a temporary away.
    {"check-temporaries"},
    {"hoist-constants"},
    // What a kernel may assume is part of it, so merging comes second: merged first, it would keep only what all its
    // launches promise.
    {"propagate-arguments"},
    {"merge-kernels"},
    // Ahead of unify-threads, which then guards the stores to the flags as it does any other.
    {"lower-assertions"},
    {"unify-threads"},
    // After unify-threads, which can guard a print outside a binding, but not the atomic that takes its place.
    {"lower-prints"},

    // 3. From a kernel as written to scalar code on flat buffers.
    // The analyses below read indices as sums of terms, so the code is simplified after each step that rewrites them.
    {"simplify"},
    // A local buffer gains a dimension for its virtual threads, and is then compacted, one dimension at a time. So both
    // come before flattening. Only the sizes that are still symbolic after all three need a bound.
    {"lower-virtual-threads"},
    {"compact-buffers"},
    // An image instruction takes the row and the column, which flattening joins.
    {"bind-images", For::Vulkan},
    {"expand-texels"},
    {"flatten-buffers"},
    {"bound-allocations"},
    // Lanes are numbered within a flat buffer, and a shuffle moves one scalar.
    {"scalarize-vectors"},
    {"lower-shuffles"},
    {"simplify"},
    // After flattening, since it is the whole flat index that must fit 32 bits.
    {"narrow-indices"},
    {"simplify"},

    // 4. From threads in lockstep to explicit synchronization.
    // Every thread must reach a reduction before it is lowered to barriers and subgroup operations. On Vulkan,
    // insert-barriers ends by converging them.
    {"insert-barriers", For::Vulkan},
    {"converge-barriers", For::Cpu},
    {"lower-subgroups", For::Cpu},
    {"lower-allreduce"},

    // 5. Optimizations that need the loops, or what unrolling makes of them.
    // Tile operations have come this far whole. Those that become loops here are then optimized like any others.
    {"lower-matrices"},
    // It looks at whole loops, so it comes before unrolling.
    {"promote-accumulators"},
    {"unroll-loops"},
    {"simplify"},
    {"remove-dead-code"},
    // Once reductions have added their shared buffers, and dead ones are gone, it is known whether the rest fit.
    {"reuse-shared-memory", For::Vulkan},
    {"speculate-loads", For::Vulkan},
    // Ahead of expand-math, so that a repeated call becomes one formula.
    {"reuse-loaded-values"},

    // 6. Down to the operations and types that the back end has.
    // The formulas hold quotients and roots, which refine-floats must see.
    {"expand-math"},
    {"refine-floats", For::Vulkan},
    // An atomic on a small type becomes one on a word, which is all that emulate-storage takes.
    {"lower-atomics"},
    // Ahead of emulate-storage, which then has only the odd elements left to emulate.
    {"merge-small-accesses", For::Vulkan},
    {"emulate-storage"},
    // After emulate-storage, so that it merges the accesses that the device will make.
    {"vectorize-accesses", For::Vulkan},
    // Bytes are fields of words by now.
    {"fuse-byte-products", For::Vulkan},
    {"unpack-fields", For::Vulkan},
    // The passes above write arithmetic on small types, and they and this one write divisions, shifts and casts.
    {"widen-small-types"},
    {"define-integer-operations"},
    // Late, because a sliced block index is a sum with a parameter, of which the analyses above would know less.
    {"fit-grid"},
    {"emulate-int64", For::Vulkan}, // After the last pass that writes 64-bit arithmetic.
    // These two hide index arithmetic behind names, so they follow every pass that reads it.
    {"hoist-invariants", For::Cpu},
    {"cse"},
    // After cse, which shows whether a product has other uses.
    {"fuse-multiply-adds", For::Vulkan},
    // It pairs fused operations too, and the passes above expect scalars.
    {"pair-halves", For::Vulkan},
    // After the passes that write endless loops: barriers, formulas and atomics.
    {"exit-loops-at-test", For::Vulkan},
    // Until here the counts are scalar parameters, whose ranges the passes above know.
    {"launch-indirectly", For::Vulkan},
    // Dead code would keep a parameter in use, and an unused argument would keep a temporary alive.
    {"remove-dead-code"},
    {"prune-parameters"},
    // A prepared weight outlives the call, so it must be set apart before temporaries share storage.
    {"prepare-weights"},
    {"plan-memory"},
    // Last, so that it measures what the back end will get.
    {"check-limits"},
});

} // namespace

std::span<const Pass> allPasses() { return kPasses; }

const Pass& passNamed(std::string_view name) {
  const auto* found = std::ranges::find(kPasses, name, &Pass::name);
  if (found != kPasses.end())
    return *found;
  std::array<std::string_view, kPasses.size()> names;
  std::ranges::transform(kPasses, names.begin(), &Pass::name);
  fail("there is no pass named '{}'{}", name, suggestion(name, names));
}

std::vector<const Pass*> loweringPipeline(bool optimizes, bool isForCpu) {
  std::vector<const Pass*> passes;
  for (const auto& [name, backEnd] : kPipeline)
    if (const Pass& pass = passNamed(name);
        (optimizes || !pass.isOptional) && backEnd != (isForCpu ? For::Vulkan : For::Cpu))
      passes.push_back(&pass);
  return passes;
}

} // namespace tirc
