// The Simplifier's rules for quotients and remainders.

#include "Arith/Simplifier.h"

#include <numeric>

namespace tirc {
namespace {

/// `sum == high * unit + low`.
struct Split {
  Linear high;
  Linear low;
  int64_t unit;
};

Split splitAt(const Linear& sum, int64_t unit) {
  Split split{{.constant = floorDiv(sum.constant, unit)}, {.constant = floorMod(sum.constant, unit)}, unit};
  for (const Term& term : sum.terms) {
    if (term.coefficient % unit == 0)
      split.high.terms.push_back({term.atom, term.coefficient / unit});
    else
      split.low.terms.push_back(term);
  }
  return split;
}

/// A split whose low part is known to lie in [0, unit).
std::optional<Split> cleanSplitAt(const Linear& sum, int64_t unit, Facts& facts) {
  Split split = splitAt(sum, unit);
  const Interval low = facts.bounds(split.low);
  const int64_t carry = floorDiv(low.lo, unit);
  if (!low.isBounded() || carry != floorDiv(low.hi, unit))
    return std::nullopt;
  split.high.constant += carry;
  split.low.constant -= carry * unit;
  return split;
}

/// The clean split at the largest factor of `divisor` that has one.
std::optional<Split> cleanSplitAtFactor(const Linear& sum, int64_t divisor, Facts& facts) {
  std::optional<Split> best;
  for (const Term& term : sum.terms) {
    const int64_t unit = std::gcd(truncMod(term.coefficient, divisor), divisor);
    if (unit > (best ? best->unit : 1) && unit < divisor)
      if (std::optional<Split> split = cleanSplitAt(sum, unit, facts))
        best = std::move(split);
  }
  return best;
}

Expr loneAtom(const Linear& sum, DataType type) {
  const bool isLone = sum.terms.size() == 1 && sum.constant == 0 && sum.terms[0].coefficient == 1;
  return isLone && sum.terms[0].atom->type == type ? sum.terms[0].atom : nullptr;
}

} // namespace

/// `sum` must fit `type`.
Linear Simplifier::quotient(const Linear& sum, int64_t divisor, DataType type) {
  if (const std::optional<Split> clean = cleanSplitAt(sum, divisor, facts))
    return clean->high;
  Split split = splitAt(sum, divisor);
  if (!facts.bounds(split.low).fits(type))
    return Linear::of(b.floorDiv(build(sum, type), divisor));
  if (const auto part = cleanSplitAtFactor(split.low, divisor, facts); part && facts.bounds(part->high).fits(type)) {
    split.high.add(quotient(part->high, divisor / part->unit, type));
    return split.high;
  }
  Expr result = nullptr;
  if (const Expr atom = loneAtom(split.low, type)) {
    const Digit digit = Digit::of(atom);
    const int64_t combined = saturatingMul(digit.divisor, divisor);
    if (digit.source != atom && digit.modulus % divisor == 0 && Interval::point(combined).fits(type)) {
      result = b.floorDiv(digit.source, combined);
      result = digit.modulus == 0 ? result : b.floorMod(result, digit.modulus / divisor);
    }
  }
  split.high.add(result != nullptr ? result : b.floorDiv(build(split.low, type), divisor), 1);
  return split.high;
}

Linear Simplifier::remainder(const Linear& sum, int64_t divisor, DataType type) {
  if (const std::optional<Split> clean = cleanSplitAt(sum, divisor, facts))
    return clean->low;
  const Linear low = splitAt(sum, divisor).low;
  if (!facts.bounds(low).fits(type))
    return Linear::of(b.floorMod(build(sum, type), divisor));
  if (auto part = cleanSplitAtFactor(low, divisor, facts); part && facts.bounds(part->high).fits(type)) {
    part->low.add(remainder(part->high, divisor / part->unit, type), part->unit);
    return part->low;
  }
  const Expr atom = loneAtom(low, type);
  const bool isNested = atom != nullptr && atom->op == Op::FloorMod && Digit::of(atom).modulus > 0 &&
                        Digit::of(atom).modulus % divisor == 0;
  return Linear::of(b.floorMod(isNested ? atom->args[0] : build(low, type), divisor));
}

Expr Simplifier::simplifyDivision(Expr e) {
  const Expr dividend = e->args[0];
  const Interval divisor = facts.bounds(e->args[1]);
  const bool isQuotient = e->op == Op::Div || e->op == Op::FloorDiv;
  const bool isNonNegative = facts.bounds(dividend).lo >= 0;
  if (divisor.lo < 0 || (!isNonNegative && (e->op == Op::Div || e->op == Op::Mod || !e->type.isSigned())))
    return e;
  if (!divisor.isPoint() || divisor.lo == 0) {
    if (isNonNegative && facts.difference(dividend, e->args[1]).hi < 0)
      return isQuotient ? b.integer(0, e->type) : dividend;
    return b.apply(isQuotient ? Op::FloorDiv : Op::FloorMod, e->args);
  }
  const Linear sum = facts.exactLinear(dividend);
  return build(isQuotient ? quotient(sum, divisor.lo, e->type) : remainder(sum, divisor.lo, e->type), e->type);
}

/// Turns one `x // c * c + x % c`, or two neighbouring digits of `x`, back into one term.
bool Simplifier::joinDigits(Linear& sum, DataType type) {
  for (const auto [lowAtom, coefficient] : sum.terms) {
    if (lowAtom->op != Op::FloorMod || lowAtom->type != type)
      continue;
    const Digit low = Digit::of(lowAtom);
    for (const auto [highAtom, highCoefficient] : sum.terms) {
      Expr joined = nullptr;
      if (low.modulus == 0) {
        const auto isQuotient = [&](Expr e) { return e->op == Op::FloorDiv && equal(e->args, lowAtom->args); };
        const auto isScaled = [&](size_t i) {
          return isQuotient(highAtom->args[i]) && equal(highAtom->args[1 - i], lowAtom->args[1]);
        };
        if (highAtom->op == Op::Mul && highCoefficient == coefficient && (isScaled(0) || isScaled(1)))
          joined = lowAtom->args[0];
      } else if (const Digit high = Digit::of(highAtom); highCoefficient == wrappingMul(coefficient, low.modulus) &&
                                                         high.divisor == saturatingMul(low.divisor, low.modulus) &&
                                                         low.modulus > 1 && equal(high.source, low.source)) {
        const int64_t modulus = saturatingMul(low.modulus, high.modulus);
        if (Interval::point(modulus).fits(type))
          joined = modulus == 0 ? lowAtom->args[0] : b.floorMod(lowAtom->args[0], modulus);
      }
      if (joined == nullptr)
        continue;
      sum.add(lowAtom, wrappingMul(coefficient, -1));
      sum.add(highAtom, wrappingMul(highCoefficient, -1));
      sum.add(facts.linear(joined), coefficient);
      return true;
    }
  }
  return false;
}

} // namespace tirc
