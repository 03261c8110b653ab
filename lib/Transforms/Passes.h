#pragma once

// Each pass edits a copy of a Module or Function record by pointing it at new nodes, so its input cannot change.
// Compiler/PassTable.cpp describes and orders them. Three more, which take options, are in HostDevice/Conventions.h.

#include "IR/PassContext.h"

namespace tirc {

void liftExpressions(Function& function, PassContext& context);
void splitShortVectors(Function& function, PassContext& context);
void cancelDivisions(Function& function, PassContext& context);
void guardSelectedLoads(Function& function, PassContext& context);
void claimHostFunction(Function& function, PassContext& context);
void gatherChannels(Function& function, PassContext& context);
void lowerThreadReductions(Function& function, PassContext& context);
void lowerBlocks(Function& function, PassContext& context);

void keepOnDevice(Function& function, PassContext& context);
void lowerDeviceKernelLaunch(Module& module, PassContext& context);
void hoistConstants(Module& module, PassContext& context);
void propagateArguments(Module& module, PassContext& context);
void lowerAssertions(Module& module, PassContext& context);
void unifyThreads(Module& module, PassContext& context);
void lowerPrints(Module& module, PassContext& context);

void simplify(Function& function, PassContext& context);
void removeDeadCode(Function& function, PassContext& context);
void lowerVirtualThreads(Function& kernel, PassContext& context);
void compactBuffers(Function& kernel, PassContext& context);
void bindImages(Module& module, PassContext& context);
void expandTexels(Function& function, PassContext& context);
void flattenBuffers(Function& function, PassContext& context);
void boundAllocations(Module& module, PassContext& context);
void scalarizeVectors(Function& function, PassContext& context);
void lowerShuffles(Function& kernel, PassContext& context);
void narrowIndices(Module& module, PassContext& context);

void insertBarriers(Function& kernel, PassContext& context);
void convergeBarriers(Function& kernel, PassContext& context);
void lowerAllreduce(Function& kernel, PassContext& context);
void lowerSubgroups(Function& kernel, PassContext& context);
void lowerMatrices(Function& function, PassContext& context);
void promoteAccumulators(Function& kernel, PassContext& context);
void unrollLoops(Function& kernel, PassContext& context);
void reuseSharedMemory(Function& kernel, PassContext& context);

void speculateLoads(Function& kernel, PassContext& context);
void reuseLoadedValues(Function& kernel, PassContext& context);
void expandMath(Function& kernel, PassContext& context);
void refineFloats(Function& kernel, PassContext& context);
void lowerAtomics(Function& kernel, PassContext& context);
void mergeSmallAccesses(Function& kernel, PassContext& context);
void emulateStorage(Function& kernel, PassContext& context);
void vectorizeAccesses(Function& kernel, PassContext& context);
void fuseByteProducts(Function& kernel, PassContext& context);
void unpackFields(Function& kernel, PassContext& context);
void widenSmallTypes(Module& module, PassContext& context);
void defineIntegerOperations(Function& kernel, PassContext& context);
void hoistInvariants(Function& kernel, PassContext& context);
void eliminateCommonSubexpressions(Function& kernel, PassContext& context);
void fuseMultiplyAdds(Function& kernel, PassContext& context);
void pairHalves(Function& kernel, PassContext& context);
void exitLoopsAtTest(Function& kernel, PassContext& context);
void pruneParameters(Module& module, PassContext& context);
void fitGrid(Module& module, PassContext& context);
void launchIndirectly(Module& module, PassContext& context);
void emulateInt64(Module& module, PassContext& context);
void checkLimits(Function& kernel, PassContext& context);

} // namespace tirc
