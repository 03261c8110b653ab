// Which products and softmaxes become one stage, and that each of its plans gives what the source gives.

#include "CodeGen/Spirv/Validate.h"
#include "Harness/Case.h"
#include "IR/Printer.h"
#include "Support/Subgroups.h"

#include <cmath>

namespace tirc::test {
namespace {

constexpr std::string_view kHidden = R"(T.float32("-inf"))";
constexpr std::string_view kLowest = R"(T.min_value("float32"))";

// Positions among the arguments.
constexpr size_t kValues = 2;
constexpr size_t kOutput = 4;

/// Two groups of two heads. The data is never negative, so no sum cancels.
struct Source {
  std::string queries = "19";
  std::string keys = "37";
  std::string head = "8";
  std::string type = "float32";
  std::string score = "S[h, i, j] * 0.25";
  std::string least = std::string(kLowest);
  std::string summed = "T.exp(X[h, i, j] - M[h, i])";
  std::string weight = "T.exp(X[h, i, j] - M[h, i]) / L[h, i]";
  std::string beforeOutput;
  std::string arguments = "n=19 m=37";

  [[nodiscard]] std::string text() const {
    return fmt::format(R"(# args: {9}
# range: 0 2
@T.prim_func
def main(Q: T.Buffer((4, {0}, {2}), "{3}"), K: T.Buffer((2, {1}, {2}), "{3}"), V: T.Buffer((2, {1}, {2}), "{3}"), Sizes: T.Buffer((n, m), "int32"), O: T.Buffer((4, {0}, {2}), "{3}")):
  n = T.int32()
  m = T.int32()
  S = T.alloc_buffer((4, {0}, {1}), "float32")
  X = T.alloc_buffer((4, {0}, {1}), "float32")
  P = T.alloc_buffer((4, {0}, {1}), "{3}")
  M = T.alloc_buffer((4, {0}), "float32")
  L = T.alloc_buffer((4, {0}), "float32")
  Seen = T.alloc_buffer((4, {0}), "bool")
  Total = T.alloc_buffer((4, {0}, {2}), "float32")
  for h, i, j in T.grid(4, {0}, {1}):
    S[h, i, j] = 0.0
    for d in range({2}):
      S[h, i, j] += T.Cast("float32", Q[h, i, d]) * T.Cast("float32", K[h // 2, j, d])
  for h, i, j in T.grid(4, {0}, {1}):
    X[h, i, j] = {4}
  for h, i in T.grid(4, {0}):
    M[h, i] = {5}
    for j in range({1}):
      M[h, i] = T.max(M[h, i], X[h, i, j])
  for h, i in T.grid(4, {0}):
    L[h, i] = 0.0
    for j in range({1}):
      L[h, i] += {6}
  {8}
  for h, i, j in T.grid(4, {0}, {1}):
    P[h, i, j] = T.Cast("{3}", {7})
  for h, i, e in T.grid(4, {0}, {2}):
    Total[h, i, e] = 0.0
    for j in range({1}):
      Total[h, i, e] += T.Cast("float32", P[h, i, j]) * T.Cast("float32", V[h // 2, j, e])
  for h, i, e in T.grid(4, {0}, {2}):
    O[h, i, e] = T.Cast("{3}", Total[h, i, e])
)",
                       queries, keys, head, type, score, least, summed, weight, beforeOutput, arguments);
  }

  [[nodiscard]] std::string stages(std::string_view target = "desktop") const {
    return explainSchedule(parsed(text()), aimedAt(target));
  }
  [[nodiscard]] bool isFused() const { return contains(stages(), "softmax of"); }
};

std::string masked(std::string_view seen, std::string_view hidden) {
  return fmt::format("T.Select({}, S[h, i, j] * 0.25, {})", seen, hidden);
}

/// As PyTorch writes it, with `join` as "or".
Source zeroingEmptyRows(std::string_view join) {
  return {.score = masked("j < i", kHidden),
          .weight = "T.Select(Seen[h, i], T.exp(X[h, i, j] - M[h, i]) / L[h, i], T.float32(0))",
          .beforeOutput = fmt::format("for h, i in T.grid(4, 19):\n    Seen[h, i] = {}\n    for j in range(37):\n"
                                      "      Seen[h, i] = Seen[h, i] {} X[h, i, j] != {}",
                                      join == "or" ? "False" : "True", join, kHidden)};
}

void checkFusedEverywhere(const Source& source) {
  INFO(source.text());
  CHECK(source.isFused());
  Case(source.text()).checkEverywhere();
}

} // namespace

TEST_CASE("attention is one kernel with no temporaries, on every kind of device", "[Schedule]") {
  const Module module = parsed(Source{.queries = "1024", .keys = "1024", .head = "64"}.text());
  for (const char* target : {"desktop", "mobile", "minimal", "desktop,hardware=software,subgroup_size=8", "cpu"}) {
    const Program program = compile(module, aimedAt(target));
    const Plan& plan = program.plan.entries.empty() ? program.cpuPlan : program.plan;
    CHECK(plan.kernels.size() == 1);
    CHECK(plan.entry("").peakBytes().value == 0);
  }
  checkFusedEverywhere({});
}

TEST_CASE("the heads of a group share their keys", "[Schedule]") {
  CHECK_CONTAINS(Source{.queries = "1"}.stages(), "rows: threads 2, runs 1");
  checkFusedEverywhere({.queries = "1", .head = "5"});
}

TEST_CASE("attention takes lengths that are known only at the call", "[Schedule]") {
  for (const char* sizes : {"n=1 m=70", "n=18 m=3", "n=2 m=0"})
    checkFusedEverywhere({.queries = "n", .keys = "m", .head = "4", .arguments = sizes});
}

TEST_CASE("one query's long cache is split among workgroups", "[Schedule]") {
  const Source source{
      .queries = "1", .keys = "m", .head = "4", .score = masked("j < 530", kHidden), .arguments = "n=1 m=600"};
  CHECK(compile(parsed(source.text()), aimedAt("desktop")).plan.kernels.size() == 3);
  checkFusedEverywhere(source);
}

TEST_CASE("a mask bounds the keys that a row goes through", "[Schedule]") {
  const auto isBounded = [](const std::string& score) {
    return contains(Source{.score = score}.stages(), "sees keys");
  };
  CHECK_CONTAINS(Source{.score = masked("j <= i", kHidden)}.stages(), "sees keys from 0 up to i + 1");
  CHECK(isBounded(masked("i - 4 < j and j <= i", kLowest)));
  CHECK(isBounded(fmt::format("S[h, i, j] + T.Select(j > i, {}, T.float32(0))", kHidden)));
  CHECK(isBounded(masked("T.Select(j <= i, T.float32(1), T.float32(0)) != 0.0", kHidden)));
  CHECK(!isBounded(masked("j <= i or j == 30", kHidden)));
  CHECK(!isBounded(masked("j <= i", "T.float32(-5)")));
  CHECK(!isBounded("S[h, i, j] + T.Select(j > i, T.float32(-1e9), T.float32(0))"));
}

TEST_CASE("the tiles that a mask hides are not read", "[Schedule]") {
  Case causal(Source{.keys = "300", .head = "4", .score = masked("j <= i", kLowest)}.text());
  HostTensor& values = *std::get<Tensor>(causal.arguments[kValues]);
  values.set(values.size() - 1, Scalar::ofFloat(kFloat32, NAN));
  for (const Arguments& results :
       {runOnCpu(causal.module, causal.arguments), runOnVulkan(causal.module, causal.arguments),
        runOnVulkan(causal.module, causal.arguments, aimedAt("desktop"))})
    checkSameResults({results[kOutput]}, {causal.expected[kOutput]});
}

TEST_CASE("a wholly masked row gives what the source gives", "[Schedule]") {
  const auto firstRowOf = [](const Source& source) {
    checkFusedEverywhere(source);
    return valuesOf(Case(source.text()).expected[kOutput])[0];
  };
  CHECK(std::isnan(firstRowOf({.score = masked("j < i", kHidden)})));
  CHECK(firstRowOf({.queries = "9", .keys = "150", .head = "2", .score = masked("j < i", kLowest)}) > 0);
  CHECK(std::isnan(firstRowOf({.score = masked("j < i", kLowest), .least = "T.float32(-1e30)"})));
  CHECK(firstRowOf(zeroingEmptyRows("or")) == 0);
}

TEST_CASE("what is nearly attention is not fused", "[Schedule]") {
  CHECK(!Source{.score = "S[h, i, j] + S[h, i, 0]"}.isFused());
  CHECK(!Source{.score = "T.if_then_else(j < 30, S[h, i, j + 7], T.float32(0))"}.isFused());
  CHECK(!Source{.summed = "T.exp(X[h, i, j] - M[h, 0])"}.isFused());
  CHECK(!Source{.summed = "T.exp(X[h, i, j])"}.isFused());
  CHECK(!Source{.weight = "T.exp(X[h, i, j] - M[h, i]) / L[0, i]"}.isFused());
  CHECK(!Source{.weight = "T.exp(X[h, i, j] - M[h, i]) / (L[h, i] + 1.0)"}.isFused());
  CHECK(!Source{.beforeOutput = "for d in range(8): K[0, 0, d] = 0.0"}.isFused());
  CHECK(!Source{.beforeOutput = R"(for i in range(19): Sizes[i, 0] = T.Cast("int32", L[0, i]))"}.isFused());
  CHECK(!zeroingEmptyRows("and").isFused());
  CHECK(!Source{.head = "512"}.isFused());
}

TEST_CASE("attention is found across a graph's functions and reshapes", "[Schedule]") {
  const Case graph(R"(# args: b=2 n=5
# range: 0 2
@I.ir_module
class Module:
  @T.prim_func(private=True)
  def scores[b, n](Q: T.Buffer((b, n, 4), "float32"), S: T.Buffer((b, n, n), "float32")):
    for h, i, j in T.grid(b, n, n):
      S[h, i, j] = 0.0
      for d in range(4):
        S[h, i, j] += Q[h, i, d] * Q[h, j, d]
  @T.prim_func(private=True)
  def softmax[r, n](X: T.Buffer((r, n), "float32"), P: T.Buffer((r, n), "float32")):
    M = T.alloc_buffer((r,), "float32")
    L = T.alloc_buffer((r,), "float32")
    for i in range(r):
      M[i] = T.min_value("float32")
      for j in range(n):
        M[i] = T.max(M[i], X[i, j])
    for i in range(r):
      L[i] = 0.0
      for j in range(n):
        L[i] += T.exp(X[i, j] - M[i])
    for i, j in T.grid(r, n):
      P[i, j] = T.exp(X[i, j] - M[i]) / L[i]
  @T.prim_func(private=True)
  def mix[b, n](P: T.Buffer((b, n, n), "float32"), V: T.Buffer((b, n, 4), "float32"), O: T.Buffer((b, n, 4), "float32")):
    for h, i, e in T.grid(b, n, 4):
      O[h, i, e] = 0.0
      for j in range(n):
        O[h, i, e] += P[h, i, j] * V[h, j, e]
  @R.function
  def main[b, n](x: R.Tensor((b, n, 4), "float32")):
    s = R.call_tir(Module.scores, (x,), R.Tensor((b, n, n), "float32"))
    rows = R.reshape(s, R.shape([b * n, n]))
    p = R.call_tir(Module.softmax, (rows,), R.Tensor((b * n, n), "float32"))
    heads = R.reshape(p, R.shape([b, n, n]))
    return R.call_tir(Module.mix, (heads, x), R.Tensor((b, n, 4), "float32"))
)");
  CHECK_CONTAINS(explainSchedule(graph.module, aimedAt("desktop")), "softmax of");
  graph.checkOnCpu();
  graph.checkOnVulkan({});
}

TEST_CASE("float16 attention uses the device's cooperative matrices", "[Schedule]") {
  const Source source{.head = "24", .type = "float16", .score = masked("j <= i + 9", kHidden)};
  checkFusedEverywhere(source);
  const Case halves(source.text());
  CompileOptions options{.target = adapter().target};
  options.target->hardware = Hardware::Desktop;
  halves.checkOnVulkan(options);
  const bool isOffered = matrixShapeFor(*options.target, {16, 16, 16, kFloat16, kFloat32}).has_value();
  CHECK(compile(halves.module, options).plan.features().has(Feature::CooperativeMatrix) == isOffered);
  constexpr std::string_view kWithMatrices = "desktop,subgroup_size=32,memory_model=true,cooperative_matrix=true,"
                                             "matrix_shapes=16x16x16:float16:float32";
  CHECK(compile(halves.module, aimedAt(kWithMatrices)).plan.features().has(Feature::CooperativeMatrix) ==
        spirv::canValidateMatrices());
}

} // namespace tirc::test
