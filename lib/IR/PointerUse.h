#pragma once

#include "IR/Module.h"

namespace tirc {

/// What a function, with all that it calls, does with one of its pointer parameters.
struct PointerUse {
  /// Of the views on it. Void if there are none, or if they disagree.
  DataType type;
  bool hasViews = false;
  /// Covered by a view of constant size.
  int64_t leastBytes = 0;
  bool reads = false;
  bool writes = false;
};

/// For each function by name, one for each parameter. The module must outlive the result.
std::unordered_map<std::string_view, std::vector<PointerUse>> findPointerUses(const Module& module);

} // namespace tirc
