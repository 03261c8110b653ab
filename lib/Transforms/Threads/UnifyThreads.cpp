// Binds each hardware axis once, at the top of its kernel, with the largest extent that the kernel gives it. This is
// the form that KernelNest reads, and that later passes mean by unified threads.
//
// Expects kernels and their launches. A shorter binding becomes a test, and a store outside any binding of an axis is
// made by the first thread along it. Leaves the workgroup's size constant: a symbolic one becomes the most that it can
// be, which the host checks. Virtual threads stay.
//
//   for i in threads(64): A[i] = 1     ->     for tx in threads(64):
//   for j in threads(32): B[j] = 2                A[tx] = 1
//                                                 if tx < 32: B[tx] = 2

#include "Arith/FactRewriter.h"
#include "IR/Kernel.h"
#include "IR/Tile.h"
#include "IR/Walk.h"
#include "Transforms/HostDevice/LaunchShape.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

struct UnifiedAxis {
  Expr var = nullptr;
  Expr extent = nullptr;
  Expr boundExtent = nullptr; ///< Of the enclosing binding; null outside any.
};

using Axes = std::array<UnifiedAxis, kHardwareAxes>;

class Unifier : public Rewriter {
public:
  Unifier(Builder& builder, Axes& axes) : Rewriter(builder), axes_(axes) {}

private:
  using Rewriter::visit;

  Stmt visit(Stmt s) override {
    if (s->isThreadLoop() && s->loop.axis != Axis::Virtual)
      return rebind(s);
    if (s->kind == StmtKind::Alloc && s->buffer->scope == Scope::Global)
      fail(s->location, "'{}' is a global buffer allocated in device code; give it the scope \"local\" or \"shared\"",
           s->buffer->name);
    const Stmt rebuilt = rewriteParts(s);
    const Buffer* stored = s->kind == StmtKind::Store ? s->buffer : nullptr;
    if (isTileOperation(s))
      stored = s->value()->args[0]->buffer;
    const bool storesForOthers = stored != nullptr && stored->scope != Scope::Local;
    if (!storesForOthers && std::ranges::none_of(s->exprs, [](Expr e) { return e->has(kHasAtomic | kHasPrint); }))
      return rebuilt;
    const Expr isFirst = firstAlongUnboundAxes(storesForOthers && stored->scope == Scope::Shared);
    if (!isConstant(isFirst, 1) && s->kind != StmtKind::Store && s->kind != StmtKind::Evaluate)
      fail(s->location, "the result of an atomic outside a thread binding cannot be handed to the threads; store it in "
                        "a shared buffer under the binding");
    return b.ifThen(isFirst, rebuilt);
  }

  /// Code outside the binding of an axis takes effect once, not once for each thread along it.
  Expr firstAlongUnboundAxes(bool withinWorkgroup) {
    Expr condition = b.boolean(true);
    for (size_t i = withinWorkgroup ? indexOf(Axis::ThreadX) : 0; i < kHardwareAxes; ++i)
      if (axes_[i].var != nullptr && axes_[i].boundExtent == nullptr && !isConstant(axes_[i].extent, 1))
        condition = b.both(condition, b.isZero(axes_[i].var));
    return condition;
  }

  Stmt rebind(Stmt loop) {
    UnifiedAxis& axis = axes_[indexOf(loop->loop.axis)];
    const Expr extent = b.cast(axis.var->type, rewrite(loop->extent()));
    const Expr outer = std::exchange(axis.boundExtent, extent);
    if (outer != nullptr && constantOf(extent).value_or(0) > constantOf(outer).value_or(kInt64Max))
      fail(loop->location, "{} is bound with {} threads inside a binding with only {}",
           kAxisNames[indexOf(loop->loop.axis)], extent->bits, outer->bits);
    if (loop->body()->has(kHasLoopExit))
      fail(loop->location, "'break' and 'continue' cannot leave a thread binding");
    replace(loop->var(), b.cast(loop->var()->type, axis.var));
    Stmt body = rewrite(loop->body());
    axis.boundExtent = outer;
    if (loop->loop.unrollSteps != 0)
      body = b.forLoop(b.var("once", kInt32), b.integer(1), body, {.unrollSteps = loop->loop.unrollSteps});
    return equal(extent, axis.extent) ? body : b.ifThen(b.lt(axis.var, extent), body);
  }

  Axes& axes_;
};

/// A workgroup's size is fixed when it is compiled. A symbolic one becomes the most that it can be.
void fixWorkgroupSize(Builder& b, Axes& axes, Facts& facts, int64_t maxThreads) {
  int64_t room = maxThreads;
  for (const Axis axis : kThreadAxes)
    if (const Expr extent = axes[indexOf(axis)].extent)
      room /= std::max<int64_t>(constantOf(extent).value_or(1), 1);
  for (const Axis axis : kThreadAxes) {
    Expr& extent = axes[indexOf(axis)].extent;
    if (extent == nullptr || constantOf(extent).value_or(0) > 0)
      continue;
    const int64_t size = std::clamp<int64_t>(facts.bounds(extent).hi, 1, std::max<int64_t>(room, 1));
    extent = b.integer(size, extent->type);
    room /= size;
  }
}

LaunchEdit unify(Function& kernel, PassContext& context) {
  Builder& b = context.b;
  const LaunchShape shape(b, kernel);
  Axes axes;
  for (size_t i = 0; i < kHardwareAxes; ++i)
    axes[i].extent = shape.extents[i];
  Facts facts;
  std::vector<Stmt> prologue;
  const Stmts statements = statementsOf(kernel.body);
  for (size_t i = 0; i < statements.size() && statements[i]->kind == StmtKind::Assume; ++i) {
    prologue.push_back(statements[i]);
    facts.learnFrom(statements[i]);
  }
  fixWorkgroupSize(b, axes, facts,
                   std::min(context.target.maxThreads, kernel.maxThreads > 0 ? kernel.maxThreads : kInt64Max));
  constexpr std::array<std::string_view, kHardwareAxes> kNames{"bx", "by", "bz", "tx", "ty", "tz"};
  for (size_t i = 0; i < kHardwareAxes; ++i)
    axes[i].var = axes[i].extent != nullptr ? b.var(kNames[i], axes[i].extent->type) : nullptr;

  Stmt body = Unifier(b, axes).rewrite(b.seq(statements.subspan(prologue.size())));
  // From the innermost out. With x innermost, sums of indices end in the term that differs between neighbours.
  kernel.launchAxes.clear();
  for (const Axis axis : {Axis::ThreadX, Axis::ThreadY, Axis::ThreadZ, Axis::BlockX, Axis::BlockY, Axis::BlockZ}) {
    if (const UnifiedAxis& unified = axes[indexOf(axis)]; unified.var != nullptr) {
      body = b.forLoop(unified.var, unified.extent, body, LoopInfo::thread(axis));
      kernel.launchAxes.insert(kernel.launchAxes.begin(), axis);
    }
  }
  prologue.push_back(body);
  kernel.body = b.seq(prologue);

  return [&b, &kernel, axes, wanted = shape.extents](Stmt launch) {
    const std::vector<Expr> parameters = parameterVars(kernel);
    const Exprs arguments = launch->exprs.first(parameters.size());
    std::vector<Expr> exprs(arguments.begin(), arguments.end());
    std::vector<Stmt> code;
    for (const Axis axis : kernel.launchAxes) {
      const size_t i = indexOf(axis);
      exprs.push_back(substitute(b, axes[i].extent, parameters, arguments));
      if (axes[i].extent != wanted[i])
        code.push_back(b.assertion(
            b.binary(Op::Le, substitute(b, wanted[i], parameters, arguments), axes[i].extent),
            fmt::format("the extent of {} exceeds the limit of {} threads", kAxisNames[i], axes[i].extent->bits)));
    }
    code.push_back(b.withExprs(launch, exprs));
    return b.seq(code);
  };
}

} // namespace

void unifyThreads(Module& module, PassContext& context) {
  editKernels(module, context.b, [&](Function& kernel) { return unify(kernel, context); });
}

} // namespace tirc
