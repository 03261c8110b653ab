#include "Harness/Everywhere.h"

namespace tirc::test {
namespace {

/// Counts its calls in R[3], and gives the count.
constexpr const char* kTick = R"(
@T.inline
def tick(R):
  R[3] = R[3] + 1
  return R[3]
)";

} // namespace

TEST_CASE("a helper's return leaves the helper alone", "[Parse]") {
  const std::string helpers = R"(
@T.inline
def sign(x):
  if x < 0:
    return -1
  elif x == 0:
    return 0
  y = x * 0
  return y + 1
@T.macro
def put_odd(R, i):
  if i % 2 == 0:
    return
  R[i] = 9
@T.inline
def find(A, x):
  for j in range(2):
    for k in range(2):
      if A[j * 2 + k] == x:
        return j * 2 + k
  return -1
@T.inline
def halvings(x):
  n = 0
  while True:
    if x <= 1:
      return n
    x = x // 2
    n += 1
@T.inline
def ordered(x, y):
  if x < y:
    return x, y
  return y, x
@T.inline
def power(x, n):
  if n == 0:
    return 1
  return x * power(x, n - 1)
@T.inline
def half_or_one(x):
  if x < 2:
    return 1
  return x * 0.5
)";
  CHECK(filled(helpers, "for i in range(4):\n  R[i] = sign(A[i] - 2)") == Values{-1, 0, 1, 1});
  CHECK(filled(helpers, "for i in range(4):\n  put_odd(R, i)\n  R[i] += 1") == Values{1, 10, 1, 10});
  CHECK(filled(helpers, "for i in T.thread_binding(4, \"threadIdx.x\"):\n  R[i] = 10 * find(A, 5 - i)") ==
        Values{-10, 30, 20, 10});
  CHECK(filled(helpers, "for i in range(4):\n  R[i] = halvings(A[i] * 2) + A[i]") == Values{2, 4, 5, 7});
  CHECK(filled(helpers, "for i in range(4):\n  a, b = ordered(A[i], 2)\n  R[i] = a * 10 + ordered(b, 3)[1]") ==
        Values{13, 23, 23, 24});
  CHECK(filled(helpers, "for i in range(4):\n  with T.sblock(\"b\"):\n    v = T.axis.S(4, i)\n"
                        "    T.where(halvings(v) == 1)\n    R[v] = 1") == Values{0, 0, 1, 1});
  CHECK(filled(helpers, "R[0] = Module.sign(-A[0])") == Values{-1, 0, 0, 0});
  CHECK(filled(helpers, "for i in range(4):\n  R[i] = power(A[i], 3)") == Values{1, 8, 27, 64});
  CHECK(filled(helpers, "for i in range(4):\n  R[i] = half_or_one(A[i]) * 10") == Values{10, 10, 15, 20});
}

TEST_CASE("a helper runs where it is called, once, and in order", "[Parse]") {
  CHECK(filled(kTick, "for i in range(3):\n  R[i] = tick(R) if i != 1 else -1") == Values{1, -1, 2, 2});
  CHECK(filled(kTick, "R[0] = T.if_then_else(A[0] > 1, tick(R), 7)") == Values{7, 0, 0, 0});
  CHECK(filled(kTick, "R[0] = A[0] > 1 and tick(R) > 0\nR[1] = A[0] > 1 or tick(R) > 0") == Values{0, 1, 0, 1});
  CHECK(filled(kTick, "R[0] = R[3] * 100 + tick(R) * 10 + R[3]") == Values{11, 0, 0, 1});
  // lavapipe 22.3 runs this loop to its limit of iterations, and tirc then fails the call.
  if (!adapter().mayCutLoopsShort)
    CHECK(filled(kTick, "while tick(R) < 3:\n  R[0] += 5") == Values{10, 0, 0, 3});
  CHECK(filled(kTick, "R[tick(R)] += 5") == Values{0, 5, 0, 1});
  CHECK(filled(kTick, "R[0] = 0 < tick(R) < 2") == Values{1, 0, 0, 1});
  CHECK(filled(kTick, "for i in range(tick(R), 3):\n  R[i] = i") == Values{0, 1, 2, 1});
  CHECK(filled(kTick, "R[0] = T.ceildiv(7, tick(R))") == Values{7, 0, 0, 1});
  CHECK(filled(kTick, "R[0:3] = T.vector(R[3], tick(R), tick(R))") == Values{0, 1, 2, 2});
  CHECK(filled(kTick, "R[0:3] = T.Broadcast(tick(R), 3)") == Values{1, 1, 1, 1});
  CHECK(filled(kTick, "pair = [tick(R), 5]\nR[0] = pair[0] + pair[0]") == Values{2, 0, 0, 1});
}

TEST_CASE("a helper takes numbers by value, and has its own names", "[Parse]") {
  const std::string helpers = std::string(kTick) + R"(
@T.inline
def twice(x):
  return x + x
@T.inline
def swap(R, x, y):
  R[0] = y
  R[1] = x
@T.inline
def at_least(x, low=3):
  if x < low:
    x = low
  return x
@T.inline
def count_in(slot):
  T.evaluate(T.atomic_add(T.address_of(slot), 1))
@T.inline
def padded(inside, x):
  return x if inside else 0
)";
  CHECK(filled(helpers, "R[0] = twice(tick(R))") == Values{2, 0, 0, 1});
  CHECK(filled(helpers, "R[0] = 1\nR[1] = 2\nswap(R, R[0], R[1])") == Values{2, 1, 0, 0});
  CHECK(filled(helpers, "for i in range(4):\n  x = A[i]\n  R[i] = at_least(x) * 10 + x") == Values{31, 32, 33, 44});
  CHECK(filled(helpers, "for i in range(4):\n  count_in(R[A[i] % 2])") == Values{2, 2, 0, 0});
  CHECK(filled(helpers, "for i in range(4):\n  R[i] = padded(i > 0, A[i - 1])") == Values{0, 1, 2, 3});
  CHECK(filled("", R"(t = 5
total = 0
@T.inline
def add(x):
  t = x * 2
  total += t
for i in range(4):
  add(A[i])
  t += 1
R[0] = t
R[1] = total)") == Values{9, 20, 0, 0});

  // Each call uses its argument twice, which must not double the code at each level.
  std::string nested = "A[0]";
  for (int level = 0; level < 30; ++level)
    nested = fmt::format("twice({})", nested);
  CHECK(filled(helpers, "R[0] = " + nested) == Values{1 << 30, 0, 0, 0});
}

TEST_CASE("a helper that is no proper function is refused", "[Parse]") {
  const auto refusal = [](const std::string& helper, std::string_view body) {
    return errorOf([&] { filled("@T.inline\ndef f(R, x):\n" + helper, body); });
  };
  CHECK_CONTAINS(refusal("  if x > 1:\n    return 1", "R[0] = f(R, A[0])"), "may reach its end");
  CHECK_CONTAINS(refusal("  if x > 1:\n    return\n  return 2", "R[0] = f(R, A[0])"), "same number of values");
  CHECK_CONTAINS(refusal("  break", "for i in range(4):\n  f(R, i)"), "test.tir:3:3: error: 'break' must stand");
  CHECK_CONTAINS(refusal("  R[0] = 1\n  return x, x", "R[1] = f(R, 1)[0]"), "statement of its own");
  CHECK_CONTAINS(refusal("  return x", "R[0] = f(R, 1, y=2)"), "no parameter named 'y'");
  CHECK_CONTAINS(refusal("  return x", "R[0] = f(R)"), "lacks its argument 'x'");
  CHECK_REFUSED(filled("def f(x):\n  return x", "R[0] = f(1)"), "mark it @T.inline");
}

TEST_CASE("calls in one statement are all made, in Python's order", "[Parse]") {
  CHECK(filled(kTick, "R[tick(R)] = tick(R)") == Values{0, 0, 1, 2});
  CHECK(filled(kTick, "R[R[3]] += tick(R) * 7") == Values{7, 0, 0, 1});
  CHECK(filled(kTick, "R[R[3]] = tick(R) * 7") == Values{0, 7, 0, 1});
  CHECK(filled(kTick, "R[0] = tick(R) > tick(R)\nR[1] = R[3] >= tick(R)") == Values{0, 0, 0, 3});
  CHECK(filled(kTick, "for k in range(R[3], tick(R)):\n  R[k] = 5") == Values{5, 0, 0, 1});
  CHECK(filled(kTick, "R[0] = (tick(R), tick(R))[1]") == Values{2, 0, 0, 2});
  CHECK(filled(kTick, "tick(R), tick(R)") == Values{0, 0, 0, 2});
  CHECK(filled(std::string(kTick) + "@T.inline\ndef digits(high, low):\n  return high * 10 + low",
               "R[0] = digits(low=tick(R), high=tick(R))") == Values{21, 0, 0, 2});
}

TEST_CASE("a helper sees the names around its definition, and not those around its call", "[Parse]") {
  CHECK(filled("", R"(base = A[1]
@T.inline
def above(x):
  return base + x
@T.inline
def scaled(base):
  return above(1) * base
R[0] = scaled(10))") == Values{30, 0, 0, 0});
  CHECK(filled("STEP = 2\n@T.inline\ndef after(x, step=STEP):\n  return x + step", "STEP = 50\nR[0] = after(STEP)") ==
        Values{52, 0, 0, 0});
  CHECK(filled("@T.inline\ndef before(action, x):\n  action()\n  return x", R"(@T.inline
def mark():
  R[1] = 9
R[0] = before(mark, R[1]))") == Values{0, 9, 0, 0});
  CHECK(filled("", R"(last = 0
@T.inline
def keep(x):
  nonlocal last
  last = x
keep(A[2])
R[0] = last)") == Values{3, 0, 0, 0});
}

} // namespace tirc::test
