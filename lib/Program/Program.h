#pragma once

#include "Program/Instructions.h"
#include "Program/Plan.h"
#include <functional>

namespace tirc {

/// A compiled program. It is not changed once made, so any number of threads may use it.
struct Program {
  /// A SPIR-V module with one entry point for each of the plan's kernels. It does not hold the plan.
  Words code;
  Plan plan;
  /// The same entries with kernels made for the CPU. Either plan may have no entries.
  Plan cpuPlan;
  /// What the plans' Constant steps point into.
  std::string constants;

  /// The module, with the plans and a checksum in its debug strings.
  [[nodiscard]] Words encode(bool withConstants = true) const;
  /// `readConstants` is called if the module was encoded without its constants.
  static Program decode(std::string_view bytes, const std::function<std::string()>& readConstants = nullptr);
  static bool looksCompiled(std::string_view bytes);
};

inline std::string bytesOf(const Words& words) {
  return {reinterpret_cast<const char*>(words.data()), 4 * words.size()};
}

} // namespace tirc
