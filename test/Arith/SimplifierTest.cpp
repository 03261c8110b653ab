#include "Arith/Simplifier.h"
#include "Arith/Diophantine.h"
#include "Harness/Harness.h"
#include "IR/Printer.h"

#include <random>

namespace tirc::test {
namespace {

/// With i below 8, j below 4, and n anything.
std::string simplified(std::string_view expression) {
  const std::string text =
      print(afterPasses(parsed(function(R"(R: T.Buffer((1,), "int32"), n: T.int32)",
                                        fmt::format("for i, j in T.grid(8, 4):\n  R[0] = {}", expression))),
                        {"simplify"}));
  const size_t start = text.find("R[0] = ") + 7;
  return text.substr(start, text.find('\n', start) - start);
}

class RandomExpressions {
public:
  RandomExpressions(Builder& builder, uint32_t seed) : b(builder), random_(seed) {}

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % static_cast<uint64_t>(most - least + 1));
  }

  Expr make(DataType type, int depth) {
    constexpr std::array kOps{Op::Add,      Op::Add,      Op::Sub, Op::Mul,  Op::Mul,       Op::FloorDiv, Op::FloorMod,
                              Op::FloorDiv, Op::FloorMod, Op::Div, Op::Mod,  Op::Min,       Op::Max,      Op::BitAnd,
                              Op::BitOr,    Op::Shl,      Op::Shr, Op::Cast, Op::IfThenElse};
    if (depth == 0)
      return b.cast(type, pick(vars));
    const Op op = pick(kOps);
    if (op == Op::Cast)
      return b.cast(type, make(pick(kTypes), depth - 1));
    const Expr left = make(type, depth - 1);
    const Expr constant = b.integer(pick(std::array<int64_t, 10>{1, 2, 3, 4, 8, 12, 16, -4, 100, 1 << 30}), type);
    const Expr right = between(0, isDivision(op) || op == Op::Mul ? 4 : 1) != 0 ? constant : make(type, depth - 1);
    if (op != Op::IfThenElse)
      return b.apply(op, {left, right});
    const Expr condition = b.apply(pick(std::array{Op::Lt, Op::Le, Op::Eq, Op::Ne}), {left, right});
    const Expr chosen = b.apply(pick(std::array{Op::Min, Op::FloorDiv, Op::FloorMod}), {left, right});
    return b.ifThenElse(condition, chosen, b.apply(Op::Max, {left, b.add(right, between(-1, 1))}));
  }

  template <typename List> typename List::value_type pick(const List& list) { return list[random_() % list.size()]; }

  static constexpr std::array kTypes{kInt8, kUInt8, kInt32, kInt32, kUInt32, kInt64, kUInt64};
  std::vector<Expr> vars;

private:
  Builder& b;
  std::mt19937_64 random_;
};

} // namespace

TEST_CASE("index arithmetic is simplified using loop bounds", "[Arith]") {
  CHECK(simplified("(i * 4 + j) // 4") == "i");
  CHECK(simplified("(i * 4 + j) % 4") == "j");
  CHECK(simplified("(i * 4 + j) // 8") == "i // 2");
  CHECK(simplified("n // 6 * 6 + n % 6") == "n");
  CHECK(simplified("j + 3 + i * 2 - j * 2 + n") == "n + i * 2 - j + 3");
  CHECK(simplified("T.min(i, 8) + T.Select(j < 4, 1, n)") == "i + 1");
  CHECK(simplified("T.if_then_else(i < n, T.min(i, n), 0)") == "T.if_then_else(i < n, i, 0)");
}

TEST_CASE("a rule that wrapping would break is not applied", "[Arith]") {
  CHECK(simplified("n * 4 // 4") == "n * 4 // 4");
  CHECK_CONTAINS(simplified("T.Select(n < n + 1, 1, 0)"), "n < n + 1");
}

TEST_CASE("simplifying keeps the value, and bounds hold it", "[Arith]") {
  for (uint32_t seed = 0; seed < 4000; ++seed) {
    Builder b;
    RandomExpressions random(b, seed);
    Simplifier simplifier(b);
    std::vector<Interval> ranges;
    for (const char* name : {"x", "y", "z"}) {
      random.vars.push_back(b.var(name, kInt32));
      ranges.push_back(
          random.pick(std::array<Interval, 5>{{{0, 3}, {0, 7}, {0, 40}, {-9, 9}, {INT32_MIN, INT32_MAX}}}));
      simplifier.facts.declare(random.vars.back());
      simplifier.facts.restrict(random.vars.back(), ranges.back());
    }
    const Expr original = random.make(random.pick(RandomExpressions::kTypes), 1 + static_cast<int>(seed % 4));
    const Expr simple = simplifier.rewrite(original);
    const Interval bounds = simplifier.facts.bounds(original);
    bool agrees = true;
    for (int trial = 0; trial < 12; ++trial) {
      std::vector<Expr> values;
      for (const Interval range : ranges)
        values.push_back(b.integer(random.pick(std::array{range.lo, range.hi, random.between(range.lo, range.hi)})));
      // It stays unfolded if it divides by zero.
      if (const Expr exact = substitute(b, original, random.vars, values); exact->op == Op::Const)
        agrees &= equal(substitute(b, simple, random.vars, values), exact) &&
                  Interval::point(exact->scalar().asInt()).within(bounds);
    }
    if (!agrees)
      FAIL("seed " << seed << ": " << print(original) << " became " << print(simple) << ", from " << bounds.lo << " to "
                   << bounds.hi);
  }
  SUCCEED();
}

TEST_CASE("bounded equations are solved exactly when they are small", "[Arith]") {
  CHECK(!maySumTo({{4, {-7, 7}, true}, {1, {-3, 3}}}, 0));
  CHECK(maySumTo({{4, {-7, 7}, true}, {1, {-4, 4}}}, 0));
  CHECK(!maySumTo({{2, {0, 100}}, {4, {0, 100}}}, 7));
  CHECK(maySumTo({{0, {-1, 1}, true}, {3, {0, 5}}}, 9));
}

} // namespace tirc::test
