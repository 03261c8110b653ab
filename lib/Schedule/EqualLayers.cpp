// Two groups are equal if they are the same loops on tensors of the same shapes, and use the very same scalars. Groups
// of one stage graph all know the same of those scalars, so a schedule that is right for one is right for the other.

#include "Schedule/EqualLayers.h"

#include "IR/Captures.h"
#include "IR/Structure.h"
#include "Schedule/Emit/Emit.h"

#include <map>

namespace tirc::scheduling {
namespace {

/// What a group computes, apart from the tensors that it does so on.
struct LayerKey {
  std::vector<uint64_t> structure;
  std::vector<Expr> scalars;
  /// For each tensor, and then for each stage whether it initializes when it is empty.
  std::vector<int> roles;

  std::strong_ordering operator<=>(const LayerKey&) const = default;
};

struct LayerUse {
  LayerKey key;
  std::vector<Expr> tensors;
};

/// Nothing for a group that is no kernel, or that uses a variable of the host.
std::optional<LayerUse> layerUseOf(Builder& b, const StageGraph& graph) {
  const Group& group = graph.groups[0];
  if (group.isForHost())
    return std::nullopt;
  std::vector<Stmt> code{loopsAround(b, group.rows, emitSerialPhases(b, group))};
  // The stages also name the temporaries that fusion did away with, which a split reduction brings back.
  for (const Stage& stage : graph.stages)
    code.push_back(loopsAround(b, joined(stage.parallel, stage.reduced), stage.effects));
  const Function loops{.body = b.seq(code)};
  Captures captures(loops.body);
  if (std::ranges::any_of(captures.buffers, [](const Buffer* buffer) { return buffer->scope != Scope::Global; }))
    return std::nullopt;
  LayerUse use{{structureOf(loops), std::move(captures.scalars)}, std::move(captures.pointers)};
  for (const Expr data : use.tensors)
    use.key.roles.push_back(graph.roles.contains(data) ? static_cast<int>(graph.roles.at(data)) : -1);
  for (const Stage& stage : graph.stages)
    use.key.roles.push_back(stage.initializesWhenEmpty ? 1 : 0);
  return use;
}

} // namespace

EqualLayers::EqualLayers(Builder& builder, const Module& module) : b(builder) {
  for (const Function& function : module.functions) {
    names_.reserve(function.name);
    names_.reserve(function.globalSymbol);
  }
}

Stmt EqualLayers::schedule(const Function& host, std::vector<StageGraph> groups,
                           const std::function<Stmt(StageGraph)>& scheduleOne) {
  struct Layer {
    int uses = 0;
    /// The first use's call, and its tensors.
    Stmt call = nullptr;
    std::vector<Expr> tensors;
  };
  std::map<LayerKey, Layer> layers;
  std::vector<std::pair<Layer*, std::vector<Expr>>> uses(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    if (std::optional<LayerUse> use = layerUseOf(b, groups[i])) {
      uses[i] = {&layers[std::move(use->key)], std::move(use->tensors)};
      ++uses[i].first->uses;
    }
  }
  std::vector<Stmt> code;
  for (size_t i = 0; i < groups.size(); ++i) {
    auto& [layer, tensors] = uses[i];
    b.location = groups[i].stages[0].location;
    if (layer == nullptr || layer->uses == 1) {
      code.push_back(scheduleOne(std::move(groups[i])));
    } else if (layer->call != nullptr) {
      code.push_back(b.stmt(StmtKind::Evaluate, {substitute(b, layer->call->value(), layer->tensors, tensors)}));
    } else {
      layer->call = code.emplace_back(outline(host, scheduleOne(std::move(groups[i]))));
      layer->tensors = std::move(tensors);
    }
  }
  return b.seq(code);
}

Stmt EqualLayers::outline(const Function& host, Stmt code) {
  const Captures captures(code);
  const std::vector<Expr> arguments = captures.variables();
  Function& layer = functions.emplace_back(Function{.name = names_.fresh("layer"),
                                                    .location = b.location,
                                                    .body = captures.withViews(b, code),
                                                    .maxThreads = host.maxThreads,
                                                    .maxSharedBytes = host.maxSharedBytes,
                                                    .noAlias = true,
                                                    .isGraph = true});
  for (const Expr var : arguments)
    layer.parameters.push_back({var});
  return b.stmt(StmtKind::Evaluate, {b.call(layer.name, kVoid, arguments)});
}

} // namespace tirc::scheduling
