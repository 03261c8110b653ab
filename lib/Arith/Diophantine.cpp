#include "Arith/Diophantine.h"

#include <numeric>
#include <utility>

namespace tirc {
namespace {

constexpr int kSearchSteps = 4096;
constexpr int64_t kLargest = int64_t{1} << 61;

/// Tries the largest coefficient first, which leaves few choices when the unknowns are digits of one number.
struct Search {
  std::vector<Unknown> unknowns;
  std::vector<Interval> reach;   ///< Of the sum from each unknown on.
  std::vector<int64_t> divisors; ///< Of the same.
  size_t lastMarked = 0;
  int steps = kSearchSteps;

  bool solve(size_t at, int64_t total, bool needsMarked) {
    if (needsMarked && at > lastMarked)
      return false;
    if (at == unknowns.size() || divisors[at] == 0) {
      const auto canMove = [](const Unknown& u) { return u.isMarked && (u.range.lo != 0 || u.range.hi != 0); };
      return total == 0 &&
             (!needsMarked || std::any_of(unknowns.begin() + static_cast<ptrdiff_t>(at), unknowns.end(), canMove));
    }
    if (total % divisors[at] != 0)
      return false;
    const auto [coefficient, range, isMarked] = unknowns[at];
    const Interval choices =
        range.meet({ceilDiv(total - reach[at + 1].hi, coefficient), floorDiv(total - reach[at + 1].lo, coefficient)});
    for (int64_t value = choices.lo; value <= choices.hi; ++value)
      if (--steps < 0 || solve(at + 1, total - value * coefficient, needsMarked && (!isMarked || value == 0)))
        return true;
    return false;
  }
};

} // namespace

bool maySumTo(std::vector<Unknown> unknowns, int64_t total) {
  for (Unknown& unknown : unknowns) {
    if (magnitude(unknown.coefficient) > kLargest)
      return true;
    if (unknown.coefficient < 0)
      unknown = {-unknown.coefficient, unknown.range * -1, unknown.isMarked};
  }
  std::ranges::stable_sort(unknowns, std::greater(), &Unknown::coefficient);
  const size_t count = unknowns.size();
  Search search{std::move(unknowns), std::vector(count + 1, Interval::point(0)), std::vector<int64_t>(count + 1)};
  bool needsMarked = false;
  for (size_t i = count; i-- > 0;) {
    const Unknown& unknown = search.unknowns[i];
    search.reach[i] = search.reach[i + 1] + unknown.range * unknown.coefficient;
    search.divisors[i] = std::gcd(search.divisors[i + 1], unknown.coefficient);
    if (!search.reach[i].within({-kLargest, kLargest}))
      return true;
    if (unknown.isMarked && !std::exchange(needsMarked, true))
      search.lastMarked = i;
  }
  return magnitude(total) > kLargest || search.solve(0, total, needsMarked);
}

} // namespace tirc
