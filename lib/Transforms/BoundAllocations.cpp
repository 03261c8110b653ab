#include "IR/Declarations.h"
#include "IR/Kernel.h"
#include "IR/Rewriter.h"
#include "Transforms/Passes.h"
#include "Transforms/SharedMemory.h"

namespace tirc {
namespace {

constexpr int64_t kLocalBytes = 16384;
/// Left for the reductions and shuffles that are lowered later.
constexpr int64_t kScratchBytesForAThread = 8;

/// SPIR-V fixes an array's length. One whose size comes from the parameters gets a share of the room that there is,
/// and the host checks each launch against that.
LaunchEdit bound(Function& kernel, PassContext& context) {
  Builder& b = context.b;
  int64_t sharedRoom = sharedLimit(kernel, context.target);
  int64_t sharedCount = 0;
  bool isAnyOpen = false;
  const auto survey = [&](Stmt s) {
    if (s->kind != StmtKind::Alloc)
      return;
    const bool isOpen = !constantSize(s->buffer);
    isAnyOpen |= isOpen;
    if (s->buffer->scope == Scope::Shared)
      isOpen ? ++sharedCount : sharedRoom -= footprintOf(s->buffer, 4);
  };
  forEachStmt(kernel.body, survey, kHasAlloc);
  if (!isAnyOpen)
    return nullptr;
  if (kernel.body->has(kHasAllreduce | kHasCollective))
    sharedRoom -= kScratchBytesForAThread * KernelNest(kernel).threadCount();

  const std::vector<Expr> parameters = parameterVars(kernel);
  std::vector<Stmt> checks;
  kernel.body = mapDeclarations(b, kernel.body, [&](const Buffer* buffer, bool allocates) {
    if (!allocates || constantSize(buffer))
      return buffer;
    const Expr size = b.cast(kInt64, b.product(buffer->shape));
    if (buffer->shape.size() != 1 || !size->isSpeculatable() ||
        anyVar(size, [&](Expr var) { return std::ranges::count(parameters, var) == 0; }))
      fail(b.location, "the size of '{}' must be known when its kernel is launched", buffer->name);
    const int64_t bytes = buffer->scope == Scope::Shared ? sharedRoom / sharedCount / 16 * 16 : kLocalBytes;
    const int64_t most = std::max<int64_t>(bytes / std::max(buffer->type.bytes(), 4), 1);
    checks.push_back(b.assertion(b.binary(Op::Le, size, most),
                                 fmt::format("the size of '{}' exceeds the limit of {} elements", buffer->name, most)));
    const Expr length = b.integer(most);
    return b.buffer({buffer->name, buffer->data, buffer->type, buffer->scope, {&length, 1}});
  });
  return [&b, parameters, check = b.seq(checks)](Stmt launch) {
    return b.seq({substitute(b, check, parameters, launch->exprs.first(parameters.size())), launch});
  };
}

} // namespace

void boundAllocations(Module& module, PassContext& context) {
  editKernels(module, context.b, [&](Function& kernel) { return bound(kernel, context); });
}

} // namespace tirc
