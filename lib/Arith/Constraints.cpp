// Eliminates unknowns as the Omega test does: from equations exactly, by Euclid's algorithm, and from inequalities by
// Fourier-Motzkin elimination, rounding each bound to an integer. A row whose numbers grow too large is dropped, which
// only weakens the system.

#include "Arith/Constraints.h"

#include "Arith/Interval.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace tirc {
namespace {

/// Each elimination can square the number of inequalities. Past this many, those that are sums of the most are dropped.
constexpr size_t kMostInequalities = 128;
/// The sum of two numbers below this cannot overflow.
constexpr uint64_t kEntryLimit = uint64_t{1} << 62U;

/// A coefficient for each column, and then the constant.
using Row = std::vector<int64_t>;

struct Inequality {
  Row row;
  /// A bit for each of the first inequalities that it is a sum of. Several may share a bit.
  uint64_t origins = 0;

  std::strong_ordering operator<=>(const Inequality&) const = default;
};

std::optional<int64_t> weightedSum(int64_t a, int64_t timesA, int64_t b, int64_t timesB) {
  const int64_t left = saturatingMul(a, timesA);
  const int64_t right = saturatingMul(b, timesB);
  if (magnitude(left) >= kEntryLimit || magnitude(right) >= kEntryLimit || magnitude(left + right) >= kEntryLimit)
    return std::nullopt;
  return left + right;
}

/// All zeros, which says nothing, if it overflows.
Row weightedSum(const Row& a, int64_t timesA, const Row& b, int64_t timesB) {
  Row sum(a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == 0 && b[i] == 0)
      continue;
    const std::optional<int64_t> entry = weightedSum(a[i], timesA, b[i], timesB);
    if (!entry)
      return Row(a.size());
    sum[i] = *entry;
  }
  return sum;
}

int64_t commonFactorOf(const Row& row) {
  int64_t factor = 0;
  for (size_t i = 0; i + 1 < row.size() && factor != 1; ++i)
    factor = row[i] == 0 ? factor : std::gcd(factor, row[i]);
  return factor;
}

void divideRow(Row& row, int64_t factor) {
  for (size_t i = 0; i < row.size() && factor > 1; ++i)
    row[i] = floorDiv(row[i], factor);
}

class Eliminator {
public:
  Eliminator(const Constraints& system, const std::function<bool(const Polynomial::Monomial&)>& isKept) {
    std::map<Polynomial::Monomial, size_t> columns;
    for (const auto* list : {&system.zeros, &system.nonNegatives})
      for (const Polynomial& value : *list)
        for (const auto& [monomial, coefficient] : value.terms())
          if (!monomial.empty() && columns.try_emplace(monomial, monomials_.size()).second) {
            if (!isKept(monomial))
              toEliminate_.push_back(monomials_.size());
            monomials_.push_back(monomial);
          }
    columns.emplace(Polynomial::Monomial(), monomials_.size());
    monomials_.emplace_back();
    const auto rowOf = [&](const Polynomial& value) {
      Row row(monomials_.size());
      for (const auto& [monomial, coefficient] : value.terms())
        row[columns.at(monomial)] = coefficient;
      return row;
    };
    std::ranges::transform(system.zeros, std::back_inserter(equations_), rowOf);
    for (const Polynomial& value : system.nonNegatives)
      inequalities_.push_back({rowOf(value)});
  }

  /// False if there is no solution.
  bool run() {
    while (!equations_.empty())
      if (!reduceLastEquation())
        return false;
    for (size_t i = 0; i < inequalities_.size(); ++i)
      inequalities_[i].origins = uint64_t{1} << (i % 64);
    while (tighten()) {
      const std::optional<size_t> column = cheapestColumn();
      if (!column)
        return true;
      eliminate(*column);
    }
    return false;
  }

  [[nodiscard]] std::vector<Polynomial> inequalities() const {
    std::vector<Polynomial> values;
    for (const auto& [row, origins] : inequalities_) {
      Polynomial value;
      for (size_t i = 0; i < row.size(); ++i)
        value = value + Polynomial::term(monomials_[i], row[i]);
      if (value.isValid())
        values.push_back(std::move(value));
    }
    return values;
  }

private:
  template <typename F> void forEachRow(const F& visit) {
    std::ranges::for_each(equations_, visit);
    std::ranges::for_each(inequalities_, visit, &Inequality::row);
  }

  /// Solves it for one unknown, or else makes its coefficients smaller. False if it has no solution.
  bool reduceLastEquation() {
    Row equation = std::move(equations_.back());
    equations_.pop_back();
    const int64_t factor = commonFactorOf(equation);
    if (factor == 0 || equation.back() % factor != 0)
      return equation.back() == 0;
    divideRow(equation, factor);

    std::vector<size_t> present = toEliminate_;
    std::erase_if(present, [&](size_t column) { return equation[column] == 0; });
    std::ranges::stable_sort(present, {}, [&](size_t column) { return magnitude(equation[column]); });
    if (!present.empty() && magnitude(equation[present[0]]) == 1) {
      const size_t pivot = present[0];
      forEachRow([&](Row& row) {
        if (row[pivot] != 0)
          row = weightedSum(row, 1, equation, -row[pivot] * equation[pivot]);
      });
    } else if (present.size() > 1) {
      const int64_t times = equation[present[1]] / equation[present[0]];
      equations_.push_back(std::move(equation));
      shear(present[0], present[1], times);
    } else {
      inequalities_.push_back({weightedSum(equation, -1, equation, 0)});
      inequalities_.push_back({std::move(equation)});
    }
    return true;
  }

  /// Takes `x + times * y` as an unknown in the place of `x`, which keeps the integer solutions as they are.
  void shear(size_t x, size_t y, int64_t times) {
    forEachRow([&](Row& row) {
      if (const std::optional<int64_t> entry = weightedSum(row[y], 1, row[x], -times))
        row[y] = *entry;
      else
        row = Row(row.size());
    });
  }

  /// Rounds each bound, and keeps the strongest of those that are parallel. False if one cannot hold.
  bool tighten() {
    std::vector<Inequality> kept;
    for (Inequality& inequality : inequalities_) {
      const int64_t factor = commonFactorOf(inequality.row);
      if (factor == 0 && inequality.row.back() < 0)
        return false;
      divideRow(inequality.row, factor);
      if (factor != 0)
        kept.push_back(std::move(inequality));
    }
    std::ranges::sort(kept);
    inequalities_.clear();
    for (Inequality& each : kept) {
      // The strongest comes first. It stands for the others, so Kohler's rule must spare it wherever it would one of
      // them.
      if (!inequalities_.empty() && std::equal(each.row.begin(), each.row.end() - 1, inequalities_.back().row.begin()))
        inequalities_.back().origins &= each.origins;
      else
        inequalities_.push_back(std::move(each));
    }
    if (inequalities_.size() > kMostInequalities) {
      std::ranges::stable_sort(inequalities_, {}, [](const Inequality& each) { return std::popcount(each.origins); });
      inequalities_.resize(kMostInequalities);
    }
    return true;
  }

  /// One whose elimination loses nothing if there is one, and then the one that makes the fewest new rows.
  [[nodiscard]] std::optional<size_t> cheapestColumn() const {
    std::optional<size_t> best;
    std::pair<bool, int64_t> leastCost;
    for (const size_t column : toEliminate_) {
      int64_t lowers = 0;
      int64_t uppers = 0;
      Interval coefficients = Interval::point(0);
      for (const auto& [row, origins] : inequalities_) {
        if (row[column] == 0)
          continue;
        ++(row[column] > 0 ? lowers : uppers);
        coefficients = coefficients.hull(Interval::point(row[column]));
      }
      const bool losesPrecision = coefficients.lo < -1 && coefficients.hi > 1;
      const std::pair cost(losesPrecision, lowers * uppers - lowers - uppers);
      if (lowers + uppers != 0 && (!best || cost < leastCost)) {
        best = column;
        leastCost = cost;
      }
    }
    return best;
  }

  void eliminate(size_t column) {
    std::vector<Inequality> lowers;
    std::vector<Inequality> uppers;
    for (Inequality& inequality : std::exchange(inequalities_, {})) {
      std::vector<Inequality>& bounds = inequality.row[column] > 0 ? lowers : uppers;
      (inequality.row[column] == 0 ? inequalities_ : bounds).push_back(std::move(inequality));
    }
    // Kohler's rule: after n eliminations, a sum of more than n + 1 of the first inequalities follows from the others.
    ++eliminated_;
    for (const Inequality& lower : lowers) {
      for (const Inequality& upper : uppers) {
        const uint64_t origins = lower.origins | upper.origins;
        if (std::popcount(origins) <= eliminated_ + 1)
          inequalities_.push_back({weightedSum(lower.row, -upper.row[column], upper.row, lower.row[column]), origins});
      }
    }
  }

  std::vector<Polynomial::Monomial> monomials_; ///< By column.
  std::vector<size_t> toEliminate_;
  std::vector<Row> equations_;
  std::vector<Inequality> inequalities_;
  int eliminated_ = 0;
};

} // namespace

void Constraints::add(const Constraints& other) {
  const auto append = [](std::vector<Polynomial>& to, const std::vector<Polynomial>& from) {
    for (const Polynomial& value : from)
      if (value.isValid() && std::ranges::find(to, value) == to.end())
        to.push_back(value);
  };
  append(zeros, other.zeros);
  append(nonNegatives, other.nonNegatives);
}

std::optional<std::vector<Polynomial>> project(const Constraints& system,
                                               const std::function<bool(const Polynomial::Monomial&)>& isKept) {
  Eliminator eliminator(system, isKept);
  return eliminator.run() ? std::optional(eliminator.inequalities()) : std::nullopt;
}

bool mayHold(const Constraints& system) {
  return Eliminator(system, [](const Polynomial::Monomial&) { return false; }).run();
}

} // namespace tirc
