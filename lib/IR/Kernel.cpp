#include "IR/Kernel.h"

#include "IR/Rewriter.h"
#include "Support/Integers.h"

#include <ranges>

namespace tirc {

KernelNest::KernelNest(const Function& kernel) : body(kernel.body) {
  if (!kernel.launchAxes.empty()) {
    const Stmts statements = statementsOf(kernel.body);
    if (!statements.empty()) {
      prologue.assign(statements.begin(), statements.end() - 1);
      body = statements.back();
    }
  }
  bool isUnified = std::ranges::none_of(prologue, [](Stmt s) { return s->has(kHasThreadLoop); });
  for (const Axis axis : kernel.launchAxes) {
    isUnified = isUnified && body->isThreadLoop() && body->loop.axis == axis &&
                (isBlockAxis(axis) || constantOf(body->extent()));
    if (!isUnified)
      fail(kernel.location, "kernel '{}' does not bind each thread axis once, at its top; run 'unify-threads' first",
           kernel.name);
    loops.push_back(body);
    body = body->body();
  }
}

Expr KernelNest::var(Axis axis) const {
  const auto found = std::ranges::find(loops, axis, [](Stmt loop) { return loop->loop.axis; });
  return found == loops.end() ? nullptr : (*found)->var();
}

int64_t KernelNest::size(Axis axis) const {
  const auto found = std::ranges::find(loops, axis, [](Stmt loop) { return loop->loop.axis; });
  return found == loops.end() ? 1 : (*found)->extent()->scalar().asInt();
}

int64_t KernelNest::threadCount() const {
  return saturatingMul(saturatingMul(size(Axis::ThreadX), size(Axis::ThreadY)), size(Axis::ThreadZ));
}

Expr KernelNest::threadIndex(Builder& b, uint8_t axes) const {
  Expr index = b.integer(0);
  for (const Axis axis : std::views::reverse(kThreadAxes))
    if ((axes & maskOf(axis)) != 0 && size(axis) > 1)
      index = b.add(b.mul(index, size(axis)), b.cast(kInt32, var(axis)));
  return index;
}

Stmt KernelNest::around(Builder& b, Stmt code) const {
  for (const Stmt loop : std::views::reverse(loops))
    code = b.withChildren(loop, {code});
  return b.seq({b.seq(prologue), code});
}

std::vector<Expr> parameterVars(const Function& function) {
  std::vector<Expr> vars;
  vars.reserve(function.parameters.size());
  for (const Parameter& parameter : function.parameters)
    vars.push_back(parameter.var);
  return vars;
}

void editKernels(Module& module, Builder& b, const std::function<LaunchEdit(Function&)>& edit) {
  std::unordered_map<std::string_view, LaunchEdit> edits;
  for (Function& function : module.functions) {
    b.location = function.location;
    if (function.isKernel)
      if (LaunchEdit change = edit(function))
        edits.emplace(function.name, std::move(change));
  }
  if (edits.empty())
    return;
  const auto apply = [&](Stmt s) {
    const auto found = s->kind == StmtKind::Launch ? edits.find(s->text) : edits.end();
    return found == edits.end() ? s : found->second(s);
  };
  for (Function& function : module.functions)
    function.body = mapStmts(b, function.body, apply, kHasLaunch);
}

LaunchEdit castingArguments(Builder& b, const Function& kernel) {
  return [&b, vars = parameterVars(kernel)](Stmt launch) {
    std::vector<Expr> exprs(launch->exprs.begin(), launch->exprs.end());
    for (size_t i = 0; i < vars.size(); ++i)
      exprs[i] = b.cast(vars[i]->type, exprs[i]);
    return b.withExprs(launch, exprs);
  };
}

} // namespace tirc
