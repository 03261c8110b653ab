#include "IR/CallGraph.h"

#include "IR/Walk.h"
#include "Support/Limits.h"

#include <ranges>

namespace tirc {

std::vector<size_t> calleesFirst(const Module& module) {
  constexpr int kUnseen = 0;
  constexpr int kOpen = -1;
  const FunctionTable table(module);
  std::vector<int> heights(module.functions.size(), kUnseen);
  std::vector<size_t> order;
  const auto visit = [&](const auto& self, size_t index, int depth) -> void {
    heights[index] = kOpen;
    std::vector<std::pair<const Function*, Location>> calls;
    forEachCallee(module.functions[index].body, [&](std::string_view name, Stmt at) {
      if (const Function* callee = table.find(name))
        calls.emplace_back(callee, at->location);
    });
    int height = 1;
    for (const auto& [callee, where] : calls) {
      const auto next = static_cast<size_t>(callee - module.functions.data());
      if (heights[next] == kOpen)
        fail(where, "this call of '{}' is recursive, and Vulkan has no recursion", callee->name);
      if (depth + heights[next] >= kMaxNesting)
        fail(where, "calls are nested too deep: the limit is {}", kMaxNesting);
      if (heights[next] == kUnseen)
        self(self, next, depth + 1);
      height = std::max(height, heights[next] + 1);
    }
    heights[index] = height;
    order.push_back(index);
  };
  for (size_t i = 0; i < heights.size(); ++i)
    if (heights[i] == kUnseen)
      visit(visit, i, 0);
  return order;
}

Module keepReachable(const Module& module, std::unordered_set<std::string_view> roots) {
  const std::vector<size_t> order = calleesFirst(module);
  for (const size_t index : std::views::reverse(order))
    if (roots.contains(module.functions[index].name))
      forEachCallee(module.functions[index].body, [&](std::string_view name, Stmt) { roots.insert(name); });
  Module result = module;
  std::erase_if(result.functions, [&](const Function& function) { return !roots.contains(function.name); });
  return result;
}

const Function& findEntry(const Module& module, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Function& function : module.functions)
    if (!function.globalSymbol.empty() || module.functions.size() == 1)
      names.push_back(function.name);
  const bool hasOneGraph = std::ranges::count_if(module.functions, &Function::isGraph) == 1;
  const std::string_view usual =
      hasOneGraph ? std::string_view(std::ranges::find_if(module.functions, &Function::isGraph)->name) : "main";
  const std::string_view fallback = names.size() == 1 ? names[0] : usual;
  const std::string_view wanted = name.empty() ? fallback : name;
  for (const auto field : {&Function::globalSymbol, &Function::name})
    if (const auto found = std::ranges::find(module.functions, wanted, field); found != module.functions.end())
      return *found;
  if (name.empty())
    fail("there is no function named 'main'; choose one with --entry, such as '{}'", module.functions.front().name);
  fail("there is no function named '{}'{}", name, suggestion(name, names));
}

} // namespace tirc
