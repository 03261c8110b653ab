#pragma once

#include "IR/Builder.h"

namespace tirc {

struct Term {
  Expr atom; ///< Stands for its value as a mathematical integer, whatever its type.
  int64_t coefficient;
};

/// A sum of multiples of expressions that are not sums themselves. Its arithmetic wraps at 64 bits.
struct Linear {
  std::vector<Term> terms;
  int64_t constant = 0;

  static Linear of(Expr atom) { return {{{atom, 1}}}; }

  void add(Expr atom, int64_t coefficient);
  void add(const Linear& other, int64_t factor = 1);
  [[nodiscard]] Linear minus(const Linear& other) const;
  [[nodiscard]] int64_t coefficientOf(Expr atom) const;
  [[nodiscard]] bool isConstant() const { return terms.empty(); }
  /// Whether the two differ by a constant at most.
  [[nodiscard]] bool hasTermsOf(const Linear& other) const;
  /// Whether `divisor` divides every coefficient.
  [[nodiscard]] bool termsAreMultiplesOf(int64_t divisor) const;

  /// The terms in order, then the constant.
  Expr build(Builder& b, DataType type) const;
};

/// An atom read as `source // divisor % modulus`. Any atom is a digit of itself.
struct Digit {
  Expr source;
  int64_t divisor = 1;
  int64_t modulus = 0; ///< 0 for none.

  static Digit of(Expr atom);
};

} // namespace tirc
