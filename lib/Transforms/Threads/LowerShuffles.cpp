// Lowers the shuffles of a warp, whose size the source chose. One becomes a subgroup shuffle if the value has 32 bits
// and the target can pin subgroups that hold whole warps. Otherwise the values pass through shared memory. On a target
// with no ballot, it also makes each one a sum of bits.
//
// Expects unified threads and scalars. Leaves barriers that may stand under a condition, for converge-barriers. For 64
// threads, in warps of 32:
//
//   x = warp_shuffle(A[t], 3)     ->     lanes[t] = A[t]
//                                        barrier()
//                                        x = lanes[min(t // 32 * 32 + 3, 63)]
//                                        barrier()

#include "IR/Kernel.h"
#include "IR/Rewriter.h"
#include "Support/Subgroups.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

class ShuffleLowerer : public Rewriter {
public:
  ShuffleLowerer(Function& kernel, const KernelNest& nest, PassContext& context)
      : Rewriter(context.b, kHasCollective), kernel_(kernel), nest_(nest), target_(context.target) {}

private:
  using Rewriter::visit;

  Expr sumOfVotes(Expr vote, Expr word) {
    // The CPU would make one subgroup of the whole workgroup, which may have more lanes than a ballot has bits.
    if (target_.hardware == Hardware::Cpu && kernel_.subgroupSize == 0)
      kernel_.subgroupSize = kLanesInBallotWord;
    const Expr lane = bind(b.apply(Op::SubgroupLane, {}), "lane");
    const Expr counts = b.apply(Op::And, {vote, b.eq(b.floorDiv(lane, kLanesInBallotWord), word)});
    const Expr bit = b.binary(Op::Shl, b.cast(kUInt32, counts), b.cast(kUInt32, b.floorMod(lane, kLanesInBallotWord)));
    return b.apply(Op::SubgroupAdd, {bit});
  }

  Expr visit(Expr e) override {
    e = rewriteParts(e);
    if (e->op == Op::SubgroupBallot && !target_.has(Feature::SubgroupBallot))
      return sumOfVotes(e->args[0], e->args[1]);
    if (e->op != Op::WarpLane && e->op != Op::WarpShuffle)
      return e;
    const int64_t warp = constantOf(e->args.back()).value_or(0);
    if (warp <= 0)
      fail(b.location, "the size of a warp must be a constant");
    const Expr thread = nest_.threadIndex(b);
    if (e->op == Op::WarpLane)
      return b.cast(e->type, b.floorMod(thread, warp));
    const Expr value = e->args[0];
    const Expr source = b.add(b.mul(b.floorDiv(thread, warp), warp), b.floorMod(b.cast(kInt32, e->args[1]), warp));
    const int64_t subgroup = target_.subgroupSize;
    if (target_.has(Feature::SubgroupShuffle) && canPinSubgroups(target_, nest_.threadCount()) &&
        subgroup % warp == 0 && value->type.bits == 32) {
      kernel_.subgroupSize = subgroup;
      return b.apply(Op::SubgroupShuffle, {value, b.floorMod(source, subgroup)});
    }
    const Buffer* lanes = b.newBuffer("lanes", value->type, Scope::Shared, {b.integer(nest_.threadCount())});
    emit(b.seq({b.alloc(lanes), b.store(lanes, {thread}, value), b.barrier()}));
    const Expr result = bind(b.load(lanes, {b.binary(Op::Min, source, nest_.threadCount() - 1)}), "shuffled");
    emit(b.barrier());
    return result;
  }

  Function& kernel_;
  const KernelNest& nest_;
  const Target& target_;
};

} // namespace

void lowerShuffles(Function& kernel, PassContext& context) {
  if (!kernel.body->has(kHasCollective))
    return;
  const KernelNest nest(kernel);
  kernel.body = nest.around(context.b, ShuffleLowerer(kernel, nest, context).rewrite(nest.body));
}

} // namespace tirc
