#pragma once

// Polynomials with integer coefficients, for the index arithmetic that Linear cannot hold: strides that are products of
// symbolic sizes.

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

namespace tirc {

/// A polynomial over mathematical integers, in unknowns that the user numbers. Nothing wraps: a result whose
/// coefficients, degree or length grow too large is invalid, and so is everything computed from it.
class Polynomial {
public:
  /// A product of unknowns, highest first. Comparing two gives the lexicographic order of monomials.
  using Monomial = std::vector<uint32_t>;
  /// The leading term comes first, and no coefficient is 0.
  using Terms = std::map<Monomial, int64_t, std::greater<>>;

  Polynomial() = default;
  /// Implicit, so that formulas can be written with plain numbers.
  Polynomial(int64_t constant) { addTerm({}, constant); }
  static Polynomial term(const Monomial& monomial, int64_t coefficient = 1);
  static Polynomial unknown(uint32_t number) { return term({number}); }
  static Polynomial invalid();

  [[nodiscard]] bool isValid() const { return isValid_; }
  [[nodiscard]] bool isZero() const { return isValid_ && terms_.empty(); }
  [[nodiscard]] bool isConstant() const { return isValid_ && (terms_.empty() || terms_.begin()->first.empty()); }
  [[nodiscard]] const Terms& terms() const { return terms_; }
  [[nodiscard]] int64_t constantTerm() const;

  /// The greatest common divisor of its coefficients. 0 if it has none.
  [[nodiscard]] int64_t content() const;
  /// With `value` in the place of one unknown.
  [[nodiscard]] Polynomial substituted(uint32_t number, const Polynomial& value) const;

  /// Whether the leading term is a multiple of the leading term of `divisor`.
  [[nodiscard]] bool leadsWithMultipleOf(const Polynomial& divisor) const;

  struct Division;
  /// Long division. It moves to the quotient each term that is an exact multiple of the divisor's leading term.
  [[nodiscard]] Division dividedBy(const Polynomial& divisor) const;

  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + b * -1; }
  /// For use as a key. Two invalid polynomials may compare equal, so to prove an equation, test `(a - b).isZero()`.
  /// With its type named, the order is made of `<` and `==`, which is all that containers have in libc++ 16.
  std::strong_ordering operator<=>(const Polynomial&) const = default;

private:
  void addTerm(const Monomial& monomial, int64_t coefficient);

  Terms terms_;
  bool isValid_ = true;
};

/// `dividend == quotient * divisor + remainder`, as polynomials. It says nothing of the remainder's range.
struct Polynomial::Division {
  Polynomial quotient;
  Polynomial remainder;
};

} // namespace tirc
