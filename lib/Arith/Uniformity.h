#pragma once

#include "IR/Stmt.h"

namespace tirc {

/// Which values may differ between the threads of one workgroup.
class Uniformity {
public:
  /// Compares only the threads that differ on `axes`, a mask.
  explicit Uniformity(Stmt kernelBody, uint8_t axes = UINT8_MAX);

  [[nodiscard]] bool isDivergent(Expr e) const;
  /// Whether threads that enter a loop together may leave it at different times.
  [[nodiscard]] bool hasDivergentTrips(Stmt loop) const { return divergentLoops_.contains(loop); }
  /// For a variable, or a buffer's storage, made after the analysis.
  void markDivergent(Expr var) { divergent_.insert(var); }

private:
  /// Gives whether `s` has a break or continue that only some threads take.
  bool scan(Stmt s, bool underDivergence, bool sinceLoopStart);
  void markLocalsDivergent(Stmt body);

  uint8_t axes_;
  VarSet divergent_;
  std::unordered_set<Stmt> divergentLoops_;
};

} // namespace tirc
