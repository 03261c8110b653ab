#pragma once

// A rewrite turns a stage graph into another that computes the same. It learns of the device only from the policy.

#include "Schedule/Policy/Policy.h"
#include "Schedule/Stages/StageGraph.h"

namespace tirc::scheduling {

#define TIRC_REWRITE(name, function, scope, summary) void function(StageGraph& graph, DeviceContext& context);
#include "Schedule/Rewrites/Rewrites.def"
#undef TIRC_REWRITE

enum class RewriteScope : uint8_t {
  WholeGraph,
  /// It runs after fusion, on the stages of one group at one class of sizes. If it changes them, it clears the groups.
  EachGroup,
};

struct Rewrite {
  std::string_view name;
  void (*run)(StageGraph&, DeviceContext&);
  RewriteScope scope;
};

inline constexpr auto kRewrites = std::array{
#define TIRC_REWRITE(name, function, scope, summary) Rewrite{name, function, RewriteScope::scope},
#include "Schedule/Rewrites/Rewrites.def"
#undef TIRC_REWRITE
};

/// Stages further apart than this are not compared, which keeps a rewrite's work linear.
inline constexpr size_t kReach = 64;

/// Makes each stage a group by itself.
void groupSeparately(StageGraph& graph, Context& context);

} // namespace tirc::scheduling
