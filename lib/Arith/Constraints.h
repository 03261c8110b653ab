#pragma once

// Systems of equations and inequalities over the integers, and their projection onto some of their unknowns.

#include "Arith/Polynomial.h"

#include <optional>

namespace tirc {

/// Conditions that all hold. An invalid polynomial says nothing.
struct Constraints {
  std::vector<Polynomial> zeros;
  std::vector<Polynomial> nonNegatives;

  static Constraints zero(Polynomial value) { return {.zeros = {std::move(value)}}; }
  static Constraints nonNegative(Polynomial value) { return {.nonNegatives = {std::move(value)}}; }

  /// Adds those that it does not have yet.
  void add(const Constraints& other);
  std::strong_ordering operator<=>(const Constraints&) const = default;
};

/// Inequalities in the kept monomials alone, each at least 0, that every solution meets. Nothing if it is proved that
/// there is no solution. Each monomial counts as an unknown of its own, and the work is bounded, so the result may
/// allow more than the system does, but never less.
std::optional<std::vector<Polynomial>> project(const Constraints& system,
                                               const std::function<bool(const Polynomial::Monomial&)>& isKept);

/// False only if it is proved that no integers meet the constraints.
bool mayHold(const Constraints& system);

} // namespace tirc
