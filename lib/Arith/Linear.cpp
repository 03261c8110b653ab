#include "Arith/Linear.h"

#include "Support/Integers.h"

#include <algorithm>

namespace tirc {

void Linear::add(Expr atom, int64_t coefficient) {
  const auto found = std::ranges::find_if(terms, [&](const Term& term) { return equal(term.atom, atom); });
  if (found == terms.end()) {
    constexpr size_t kUsualTerms = 6;
    terms.reserve(kUsualTerms);
    if (coefficient != 0)
      terms.push_back({atom, coefficient});
    return;
  }
  found->coefficient = wrappingAdd(found->coefficient, coefficient);
  if (found->coefficient == 0)
    terms.erase(found);
}

void Linear::add(const Linear& other, int64_t factor) {
  for (const Term& term : other.terms)
    add(term.atom, wrappingMul(term.coefficient, factor));
  constant = wrappingAdd(constant, wrappingMul(other.constant, factor));
}

Linear Linear::minus(const Linear& other) const {
  Linear difference = *this;
  difference.add(other, -1);
  return difference;
}

int64_t Linear::coefficientOf(Expr atom) const {
  for (const Term& term : terms)
    if (equal(term.atom, atom))
      return term.coefficient;
  return 0;
}

bool Linear::hasTermsOf(const Linear& other) const {
  return terms.size() == other.terms.size() && std::ranges::all_of(terms, [&](const Term& term) {
           return other.coefficientOf(term.atom) == term.coefficient;
         });
}

bool Linear::termsAreMultiplesOf(int64_t divisor) const {
  return std::ranges::all_of(terms, [&](const Term& term) { return truncMod(term.coefficient, divisor) == 0; });
}

Expr Linear::build(Builder& b, DataType type) const {
  Expr sum = nullptr;
  const auto append = [&](Expr atom, int64_t coefficient) {
    const bool subtracts = sum != nullptr && coefficient < 0;
    const int64_t factor = subtracts ? wrappingMul(coefficient, -1) : coefficient;
    Expr part = atom == nullptr ? b.integer(factor, type) : b.cast(type, atom);
    if (atom != nullptr && factor != 1)
      part = b.mul(part, factor);
    sum = sum == nullptr ? part : b.apply(subtracts ? Op::Sub : Op::Add, {sum, part});
  };
  const bool startsWithConstant = terms.empty() || (terms[0].coefficient < 0 && constant > 0);
  if (startsWithConstant)
    append(nullptr, constant);
  for (const Term& term : terms)
    append(term.atom, term.coefficient);
  if (!startsWithConstant && constant != 0)
    append(nullptr, constant);
  return sum;
}

Digit Digit::of(Expr atom) {
  Digit digit{atom};
  const auto peel = [&](Op op, int64_t& into) {
    if (digit.source->op == op && constantOf(digit.source->args[1]).value_or(0) > 0) {
      into = digit.source->args[1]->scalar().asInt();
      digit.source = digit.source->args[0];
    }
  };
  peel(Op::FloorMod, digit.modulus);
  peel(Op::FloorDiv, digit.divisor);
  return digit;
}

} // namespace tirc
