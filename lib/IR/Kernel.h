#pragma once

#include "IR/Builder.h"

#include <functional>

namespace tirc {

/// A kernel whose threads are unified: statements about its parameters, then one loop for each launch axis, then
/// the code of one thread.
struct KernelNest {
  /// Refuses a kernel of any other shape.
  explicit KernelNest(const Function& kernel);

  /// The variable of an axis, or null if the kernel is not launched along it.
  [[nodiscard]] Expr var(Axis axis) const;
  /// The extent of a thread axis.
  [[nodiscard]] int64_t size(Axis axis) const;
  [[nodiscard]] int64_t threadCount() const;
  /// A thread's position among those that differ from it on `axes` alone, with x the fastest.
  Expr threadIndex(Builder& b, uint8_t axes = kAllThreadAxes) const;
  /// The kernel's body, with other code for each thread.
  Stmt around(Builder& b, Stmt code) const;

  static constexpr uint8_t kAllThreadAxes = maskOf(Axis::ThreadX) | maskOf(Axis::ThreadY) | maskOf(Axis::ThreadZ);

  std::vector<Stmt> prologue;
  std::vector<Stmt> loops;
  Stmt body;
};

std::vector<Expr> parameterVars(const Function& function);

/// Turns a launch of a kernel as it was into code that launches the kernel as it now is.
using LaunchEdit = std::function<Stmt(Stmt)>;

/// Lets `edit` change each kernel, then applies what it returns, if anything, to that kernel's launches.
void editKernels(Module& module, Builder& b, const std::function<LaunchEdit(Function&)>& edit);

/// The edit for a kernel whose scalar parameters have changed type.
LaunchEdit castingArguments(Builder& b, const Function& kernel);

/// Whether a store through one buffer can change what is read through the other.
inline bool mayAlias(const Function& function, const Buffer* a, const Buffer* b) {
  return a->data == b->data || (!function.noAlias && a->scope == Scope::Global && b->scope == Scope::Global);
}

} // namespace tirc
