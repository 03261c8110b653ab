// Prepares a kernel for the CPU, where a workgroup runs in lockstep as one subgroup.
//
// Expects unified threads and converged barriers. Of the subgroup operations it leaves only reductions over the active
// threads of the whole workgroup. Smaller subgroups, if the kernel counts on them, reduce in turns, and a shuffle or a
// prefix sum goes through shared memory. In subgroups of 16:
//
//   B[t] = subgroup_lane()     ->     B[t] = t % 16

#include "IR/Kernel.h"
#include "IR/Rewriter.h"
#include "Support/Integers.h"
#include "Transforms/Legalize/Exits.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

/// On the CPU the one collective is a reduction over the active threads of a whole workgroup.
class SubgroupLowerer : public Rewriter {
public:
  SubgroupLowerer(Builder& builder, const KernelNest& nest, int64_t size)
      : Rewriter(builder, kHasCollective), threads_(nest.threadCount()), size_(size),
        thread_(b.cast(kInt32, nest.threadIndex(b))) {}

private:
  using Rewriter::visit;

  Expr reduce(Op op, Expr value) {
    if (size_ >= threads_)
      return b.apply(op, {value});
    const Expr own = bind(value);
    const Buffer* total = b.newVariable("total", own->type);
    const Expr subgroup = b.var("subgroup", kInt32);
    emit(declareVariable(b, total, own));
    emit(b.forLoop(subgroup, b.integer(ceilDiv(threads_, size_)),
                   b.ifThen(b.eq(b.floorDiv(thread_, size_), subgroup), b.store(total, {}, b.apply(op, {own})))));
    return bind(b.load(total, {}));
  }

  Expr shuffle(Expr value, Expr lane) {
    const Buffer* lanes = b.newBuffer("lanes", value->type, Scope::Shared, {b.integer(roundUp(threads_, size_))});
    emit(b.seq({b.alloc(lanes), b.store(lanes, {thread_}, value)}));
    return bind(
        b.load(lanes, {b.add(b.mul(b.floorDiv(thread_, size_), size_), b.floorMod(b.cast(kInt32, lane), size_))}));
  }

  /// Every thread runs this. Each step adds the sum that ends twice as far back as the last step's did.
  Expr prefixSum(Expr value, bool isInclusive) {
    const Expr zero = b.integer(0, value->type);
    const int64_t reach = std::min(size_, threads_);
    // The sums start this far in, so that no load needs a guard.
    const Expr own = b.add(thread_, reach);
    const Buffer* sums = b.newBuffer("sums", value->type, Scope::Shared, {b.integer(reach + threads_)});
    const auto sumAt = [&](int64_t distance) {
      return b.select(b.lt(b.floorMod(thread_, size_), distance), zero, b.load(sums, {b.sub(own, distance)}));
    };
    emit(b.seq({b.alloc(sums), b.store(sums, {own}, value)}));
    for (int64_t distance = 1; distance < reach; distance *= 2)
      emit(b.store(sums, {own}, b.add(sumAt(distance), b.load(sums, {own}))));
    return bind(isInclusive ? b.load(sums, {own}) : sumAt(1));
  }

  Expr visit(Expr e) override {
    e = rewriteParts(e);
    switch (e->op) {
    case Op::SubgroupId: return b.floorDiv(thread_, size_);
    case Op::SubgroupLane: return b.floorMod(thread_, size_);
    case Op::SubgroupCount: return b.integer(ceilDiv(threads_, size_));
    case Op::SubgroupElect: return b.eq(reduce(Op::SubgroupMin, thread_), thread_);
    case Op::SubgroupShuffle: return shuffle(e->args[0], e->args[1]);
    case Op::SubgroupInclusiveAdd:
    case Op::SubgroupExclusiveAdd: return prefixSum(e->args[0], e->op == Op::SubgroupInclusiveAdd);
    case Op::SubgroupAdd:
    case Op::SubgroupMul:
    case Op::SubgroupMin:
    case Op::SubgroupMax: return reduce(e->op, e->args[0]);
    default: return e;
    }
  }

  int64_t threads_;
  int64_t size_;
  Expr thread_;
};

} // namespace

void lowerSubgroups(Function& kernel, PassContext& context) {
  const KernelNest nest(kernel);
  const int64_t size = kernel.subgroupSize != 0 ? kernel.subgroupSize : nest.threadCount();
  kernel.body = nest.around(context.b, SubgroupLowerer(context.b, nest, size).rewrite(nest.body));
  kernel.subgroupSize = nest.threadCount();
  kernel.hasExplicitBarriers = false;
}

} // namespace tirc
