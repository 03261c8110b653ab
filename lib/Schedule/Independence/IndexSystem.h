#pragma once

// What is known of the integers in one or two iterations of a nest, and the search for its solutions.
//
// A *symbol* is an unknown that is the same in every iteration, such as a scalar parameter. Any other *varies*, and has
// a twin that stands for it in a second iteration. A product of the two kinds, as `y * pitch`, has a symbolic *stride*.

#include "Arith/Constraints.h"
#include "Arith/Interval.h"
#include "IR/Expr.h"

namespace tirc::scheduling {

/// Appends those of `from` that `to` does not have yet.
template <typename T> void appendNew(std::vector<T>& to, const std::vector<T>& from) {
  for (const T& item : from)
    if (std::ranges::find(to, item) == to.end())
      to.push_back(item);
}

/// At least one of these holds.
using Alternatives = std::vector<Constraints>;

struct IndexSystem {
  Constraints constraints;
  std::vector<Alternatives> choices;
  /// Equations `dividend - divisor * quotient - remainder` whose divisor is symbolic.
  std::vector<Polynomial> divisions;
  /// Where the first is 0, so is the second.
  std::vector<std::pair<Polynomial, Polynomial>> implications;
  /// None is negative.
  std::vector<Polynomial> strides;

  void add(const IndexSystem& other);
  /// Replaces each polynomial with what `map` gives for it.
  void transform(const std::function<Polynomial(const Polynomial&)>& map);
  std::strong_ordering operator<=>(const IndexSystem&) const = default;
};

/// Values of the symbols that the host knows: those at which each of these polynomials is at least 0.
using Hazard = std::vector<Polynomial>;

/// Numbers the unknowns of one nest, and solves systems in them.
class IndexSolver {
public:
  /// `steps` is how many systems it may look at in all. After that, it proves nothing.
  explicit IndexSolver(int64_t steps) : stepsLeft_(steps) {}

  Polynomial addVarying(Interval range);
  Polynomial addSymbol(Expr value, Interval range, bool isOnHost);
  /// For what holds of the symbols in every iteration.
  void assume(const Constraints& constraints) { assumed_.add(constraints); }

  [[nodiscard]] bool varies(const Polynomial& value) const;
  [[nodiscard]] bool hasStride(const Polynomial& value) const;
  [[nodiscard]] bool isOnHost(const Polynomial::Monomial& monomial) const;
  [[nodiscard]] Interval rangeOf(const Polynomial& value) const;
  /// What a symbol stands for.
  [[nodiscard]] Expr symbol(uint32_t number) const { return unknownAt(number).value; }
  /// The same value in the second iteration.
  [[nodiscard]] Polynomial twinOf(const Polynomial& value) const;

  /// False only if it is proved to have no solution.
  bool mayBeSolved(const IndexSystem& system);
  /// The system has solutions only within these. Nothing if the host's scalars cannot rule a solution out.
  std::optional<std::vector<Hazard>> hazardsOf(const IndexSystem& system);
  /// Whether the symbols can lie outside all of `hazards` with each of `extents` large. A test that holds only for
  /// short loops is not worth a kernel.
  bool mayBeAvoided(const std::vector<Hazard>& hazards, const std::vector<Polynomial>& extents);

private:
  struct Unknown {
    Expr value; ///< Null if it varies.
    Interval range;
    bool isOnHost;
  };
  /// Gets each case that may have a solution, and says whether to go on to the others.
  using CaseVisitor = std::function<bool(const Constraints&)>;

  /// An unknown has an even number, and its twin the next.
  [[nodiscard]] const Unknown& unknownAt(uint32_t number) const { return unknowns_[number / 2]; }
  [[nodiscard]] bool varies(const Polynomial::Monomial& monomial) const;
  [[nodiscard]] bool spansBothIterations(const Polynomial& value) const;

  bool forEachCase(IndexSystem system, const CaseVisitor& visit);
  bool explore(IndexSystem system, int depth, const CaseVisitor& visit);
  bool solveFor(IndexSystem& system, const Polynomial& equation) const;
  void solveLinearEquations(IndexSystem& system) const;
  std::optional<Alternatives> splitAtStride(IndexSystem& system) const;
  [[nodiscard]] Constraints withBoundsOfProducts(const IndexSystem& system) const;
  [[nodiscard]] Hazard withoutWhatIsImplied(Hazard hazard) const;

  std::vector<Unknown> unknowns_;
  Constraints assumed_;
  int64_t stepsLeft_;
};

} // namespace tirc::scheduling
