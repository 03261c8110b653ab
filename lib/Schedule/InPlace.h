#pragma once

// Finds the inputs that an output may be the same tensor as.
//
// The scheduler takes a function's tensors to be apart. A caller may still pass one tensor as an input and as an output
// if no read of the input can see a write of the output, since the input then behaves as a copy would. That must hold
// twice: in the source, so that its sequential meaning is the same, and in the stages after their rewrites, which may
// move a read into a later stage.
//
//   for i: Y[i] = X[i] + 1                         Y may be X
//   for i: Y[i] = X[i] + X[i + 1]                  it may not: another iteration writes what this one reads
//   for i: Y[i] = X[i] + 1; Z[i] = X[i] * 2        Z may be X, and Y may not
//
// The passes that follow keep this true, since they only move loads earlier and stores later. What a driver or the CPU
// would do besides is the runtime's to prevent: see Runtime/Vulkan/Patches/Aliasing.h.

#include "IR/Builder.h"
#include "IR/Module.h"
#include "Schedule/Stages/StageGraph.h"

namespace tirc::scheduling {

/// The storage of two of a function's parameters.
struct InPlacePair {
  Expr input;
  Expr output;
};

class InPlaceProof {
public:
  /// Starts from the pairs that the function allows as it stands. One that is marked noalias has none.
  InPlaceProof(Builder& builder, const Function& function);

  /// Drops the pairs that one of the function's stage graphs does not allow. Its stages must be in groups.
  void check(const StageGraph& graph);
  /// Sets each parameter's `mayOverwrite`.
  void noteIn(std::vector<Parameter>& parameters) const;

private:
  Builder& b;
  const Function& function_;
  std::vector<InPlacePair> pairs_;
};

} // namespace tirc::scheduling
