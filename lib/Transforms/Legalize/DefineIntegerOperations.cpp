// Rewrites the integer operations that SPIR-V lacks or leaves undefined in terms of those that it defines.
//
// Expects scalars, with small types widened. Afterwards a division is `Div` or an unsigned `Mod` whose divisor is safe,
// and shift counts are in range. So is each float that is cast to an integer, except with fast math, or on
// the CPU, whose casts saturate. A guard on a divisor or a count is left out where bounds show that it is not needed.
//
//   (x << n) // 8     ->     (x << (n & 31)) >> 3

#include "Arith/FactRewriter.h"
#include "Transforms/Legalize/Bits.h"
#include "Transforms/Passes.h"

#include <bit>
#include <cmath>

namespace tirc {
namespace {

class Definer : public FactRewriter {
public:
  explicit Definer(PassContext& context)
      : FactRewriter(context.b, kHasIntegerEdgeCase),
        keepsCasts_(context.fastMath || context.target.hardware == Hardware::Cpu),
        hasDot_(context.target.has(Feature::IntegerDot)), hasMulHi_(context.target.hardware != Hardware::Cpu) {}

private:
  /// The host works out a launch's extents, and nothing may stand between a kernel's axes.
  Stmt visit(Stmt s) override {
    return s->isThreadLoop() ? b.withChildren(s, {rewriteLoopBody(s->body(), s->var(), s->extent())}) : descend(s);
  }

  Expr share(Expr value) {
    if (value->size <= 8 && !value->has(kIsStateful))
      return value;
    const Expr var = bind(value);
    facts.defineLet(var, value);
    return var;
  }

  Expr divide(Expr e) {
    const bool isQuotient = e->op == Op::Div || e->op == Op::FloorDiv;
    const bool floors = e->op == Op::FloorDiv || e->op == Op::FloorMod;
    Expr a = e->args[0];
    Expr d = e->args[1];
    const Interval divisor = facts.bounds(d);
    const bool isUnsigned = !e->type.isSigned() || (divisor.lo >= 0 && facts.bounds(a).lo >= 0);
    if (divisor.isPoint() && isPowerOfTwo(divisor.lo) && (isUnsigned || floors))
      return isQuotient ? b.binary(Op::Shr, a, std::countr_zero(static_cast<uint64_t>(divisor.lo)))
                        : b.binary(Op::BitAnd, a, divisor.lo - 1);
    if (isUnsigned) {
      const DataType type = unsignedLike(e->type);
      d = b.reinterpret(type, d);
      return b.reinterpret(e->type, b.apply(isQuotient ? Op::Div : Op::Mod,
                                            {b.reinterpret(type, a), divisor.lo > 0 ? d : b.binary(Op::Max, d, 1)}));
    }
    a = share(a);
    d = share(d);
    Expr quotient = b.apply(Op::Div, {a, d});
    if (divisor.overlaps({-1, 0})) {
      const Expr isTrap = b.binary(Op::Le, b.reinterpret(unsignedLike(e->type), b.add(d, 1)), 1);
      quotient = b.select(isTrap, b.mul(a, d), b.apply(Op::Div, {a, b.select(isTrap, b.integer(1, e->type), d)}));
    }
    if (e->op == Op::Div)
      return quotient;
    quotient = share(quotient);
    const Expr rest = share(b.sub(a, b.mul(quotient, d)));
    if (!floors)
      return rest;
    const Expr zero = b.integer(0, e->type);
    const Expr isOver = divisor.lo >= 0
                            ? b.lt(rest, zero)
                            : b.both(b.binary(Op::Ne, rest, zero), b.lt(b.binary(Op::BitXor, rest, d), zero));
    return isQuotient ? b.sub(quotient, b.cast(e->type, isOver)) : b.add(rest, b.select(isOver, d, zero));
  }

  Expr multiplyBytes(Expr e) {
    const bool isMixed = e->op == Op::MixedByteDot;
    const std::array words{b.cast(isMixed ? kUInt32 : e->type, share(e->args[0])),
                           b.cast(isMixed ? kInt32 : e->type, share(e->args[1]))};
    const auto byteOf = [&](Expr word, int at) {
      return b.cast(e->type, b.binary(Op::Shr, b.binary(Op::Shl, word, 24 - at), 24));
    };
    Expr sum = b.integer(0, e->type);
    for (int at = 0; at < 32; at += 8)
      sum = b.add(sum, b.mul(byteOf(words[0], at), byteOf(words[1], at)));
    return sum;
  }

  /// Long multiplication in digits of half the width, whose products fit the whole.
  Expr highHalfOfProduct(Expr e) {
    const DataType type = unsignedLike(e->type);
    const int digitBits = type.bits / 2;
    const auto low = [&](Expr x) { return b.binary(Op::BitAnd, x, (int64_t{1} << digitBits) - 1); };
    const auto high = [&](Expr x) { return b.binary(Op::Shr, x, digitBits); };
    const Expr x = bind(b.reinterpret(type, e->args[0]));
    const Expr y = bind(b.reinterpret(type, e->args[1]));
    // Neither of these sums can overflow.
    const Expr first = bind(b.add(b.mul(high(x), low(y)), high(b.mul(low(x), low(y)))));
    const Expr second = b.add(b.mul(low(x), high(y)), low(first));
    const Expr product = b.reinterpret(e->type, b.add(b.add(b.mul(high(x), high(y)), high(first)), high(second)));
    if (!e->type.isSigned())
      return product;
    // Read as unsigned, a negative operand adds the other one to the high half.
    const auto excess = [&](Expr operand, Expr other) {
      const Expr sign = b.binary(Op::Shr, b.reinterpret(e->type, operand), type.bits - 1);
      return b.binary(Op::BitAnd, sign, b.reinterpret(e->type, other));
    };
    return b.sub(b.sub(product, excess(x, y)), excess(y, x));
  }

  /// Saturates, with NaN as 0.
  Expr truncate(Expr value, DataType to) {
    const Expr x = bind(value->type.bits < 32 ? b.cast(kFloat32, value) : value);
    const Expr least = b.real(lowestOf(to).asFloat(), x->type);
    const Expr beyond = b.real(std::ldexp(1.0, to.isSigned() ? to.bits - 1 : to.bits), x->type);
    const Expr fits = b.both(b.binary(Op::Le, least, x), b.lt(x, beyond));
    const Expr outside =
        b.select(b.lt(x, least), b.constant(lowestOf(to)), b.cast(to, b.select(fits, x, b.real(0, x->type))));
    return b.select(b.binary(Op::Le, beyond, x), b.constant(highestOf(to)), outside);
  }

  /// Vulkan counts bits in 32-bit words only.
  Expr countWideBits(Expr e) {
    const Expr value = bind(e->args[0]);
    const Expr low = b.apply(e->op, {halfOf(b, value, 0)});
    const Expr high = bind(b.apply(e->op, {halfOf(b, value, 1)}));
    return b.cast(e->type, e->op == Op::Popcount ? b.add(low, high) : b.select(b.eq(high, 32), b.add(low, 32), high));
  }

  Expr visit(Expr e) override {
    e = rewriteParts(e);
    if (!e->type.isInteger() || e->type.isVector())
      return e;
    if (isDivision(e->op))
      return divide(e);
    if ((e->op == Op::Shl || e->op == Op::Shr) && !facts.bounds(e->args[1]).within({0, e->type.bits - 1}))
      return b.apply(e->op, {e->args[0], b.binary(Op::BitAnd, e->args[1], e->type.bits - 1)});
    if (e->op == Op::Cast && e->args[0]->type.isFloat() && !keepsCasts_)
      return truncate(e->args[0], e->type);
    if (e->op == Op::MulHi && (e->type.bits == 64 || !hasMulHi_))
      return highHalfOfProduct(e);
    if ((e->op == Op::ByteDot || e->op == Op::MixedByteDot) && !hasDot_)
      return multiplyBytes(e);
    return (e->op == Op::Popcount || e->op == Op::Clz) && e->type.bits == 64 ? countWideBits(e) : e;
  }

  bool keepsCasts_;
  bool hasDot_;
  bool hasMulHi_; ///< Of 32-bit words.
};

} // namespace

void defineIntegerOperations(Function& kernel, PassContext& context) {
  Definer definer(context);
  std::vector<Stmt> code;
  for (const Stmt s : statementsOf(kernel.body)) {
    code.push_back(definer.rewrite(s));
    // An assumption is never evaluated, so it must not leave bindings ahead of the kernel's axes.
    if (s->kind == StmtKind::Assume && code.back()->kind != StmtKind::Assume)
      code.back() = s;
    for (const Stmt made : statementsOf(code.back()))
      definer.facts.learnFrom(made);
  }
  kernel.body = context.b.seq(code);
}

} // namespace tirc
