// What the functions, the vectors and the subgroup operations for shaders give. The expected values follow from GLSL's
// definitions.

#include "Conform/Generator/Generate.h"
#include "Harness/Case.h"
#include "Harness/Everywhere.h"

namespace tirc::test {
namespace {

constexpr const char* kShaderParameters =
    R"(A: T.Buffer((4,), "float32"), M: T.Buffer((4, 4), "float32"), R: T.Buffer((4,), "float32"))";

/// For a body that fills R, where A holds -1.5, 0, 3 and 4, and M holds 1 to 16 row by row.
Values shaded(std::string_view body, const std::string& prelude = "") {
  return resultEverywhere(prelude + "\n" + function(kShaderParameters, body),
                          {tensor(kFloat32, {-1.5, 0, 3, 4}),
                           tensor(kFloat32, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, {4, 4}),
                           tensor(kFloat32, {0, 0, 0, 0})});
}

Values lanesOfShaded(std::string_view value) { return shaded(fmt::format("a = A[0:4]\nR[0:4] = {}", value)); }

std::string shaderRefusal(std::string_view body) {
  return errorOf([&] { parsed(function(kShaderParameters, body)); });
}

/// For 64 threads in subgroups of 8, where thread t has t + 1 and every fourth thread is idle. Gives the second
/// subgroup's results.
Values acrossSubgroup(std::string_view value, std::string_view target) {
  const Module module =
      parsed(function(R"(R: T.Buffer((64,), "int32"))", fmt::format("T.func_attr({{\"tirc.subgroup_size\": 8}})\n"
                                                                    "t = T.launch_thread(\"threadIdx.x\", 64)\n"
                                                                    "if t % 4 != 0:\n  R[t] = {}",
                                                                    value)));
  const Arguments arguments{tensor(kInt32, Values(64, -1))};
  const Arguments expected = runOnReference(module, arguments);
  checkSameResults(runOnReference(parsed(print(module)), arguments), expected);
  checkSameResults(runOnCpu(module, arguments), expected);
  const CompileOptions options = aimedAt(target);
  CHECK(!compile(module, options).code.empty());
  checkSameResults(runOnReference(runPasses(module, pipelineFor(options), options), arguments), expected);
  const Values all = valuesOf(expected[0]);
  return {all.begin() + 8, all.begin() + 16};
}

} // namespace

TEST_CASE("GLSL's common functions work on vectors, with scalars among them", "[Parse]") {
  CHECK(lanesOfShaded("T.clamp(a, -1, 3.5)") == Values{-1, 0, 3, 3.5});
  CHECK(lanesOfShaded("T.clamp(1, a, 3)") == Values{1, 1, 3, 3});
  CHECK(lanesOfShaded("T.mix(2, 6, a)") == Values{-4, 2, 14, 18});
  CHECK(lanesOfShaded("T.mix(a, a.wzyx, 0.5)") == Values{1.25, 1.5, 1.5, 1.25});
  CHECK(lanesOfShaded("T.mix(a, 9, a > 0)") == Values{-1.5, 0, 9, 9});
  CHECK(lanesOfShaded("T.step(3, a)") == Values{0, 0, 1, 1});
  CHECK(lanesOfShaded("T.smoothstep(-1, 3, a)") == Values{0, 0.15625, 1, 1});
  CHECK(lanesOfShaded("T.fract(a - 0.25)") == Values{0.25, 0.75, 0.75, 0.75});
  CHECK(lanesOfShaded("T.sign(a)") == Values{-1, 0, 1, 1});
  CHECK(lanesOfShaded("int(a * 1.5)") == Values{-2, 0, 4, 6});
  CHECK(lanesOfShaded("T.vector(int(-2.9), float(7 // 2), int(True), float(int(a.z)) / 2)") == Values{-2, 3, 1, 1.5});
  // Integers stay integers, so this quotient truncates.
  CHECK(filled("", "R[0:4] = T.truncdiv(T.clamp(A[0:4], 2, 3) * T.sign(A[0:4] - 2), 2)") == Values{-1, 0, 1, 1});
}

TEST_CASE("GLSL's geometric functions work on vectors and on scalars", "[Parse]") {
  CHECK(lanesOfShaded("T.vector(T.dot(a, a), T.length(a.zw), T.length(a.x), T.distance(a.zw, (0, 8)))") ==
        Values{27.25, 5, 1.5, 5});
  CHECK(lanesOfShaded("T.vector(T.cross(a.xzw, (1, 2, 3)), T.dot(a.z, 2))") == Values{1, 8.5, -6, 6});
  CHECK(lanesOfShaded("T.vector(T.normalize(a.ywy), T.normalize(a.x))") == Values{0, 1, 0, -1});
  CHECK(lanesOfShaded("T.reflect(a, (0, 0, 1, 0))") == Values{-1.5, 0, -3, 4});
  // The square of this length is past the largest float16, and this dot product past the largest int8.
  CHECK(lanesOfShaded("T.length(T.float16x2(a.zw * 100))") == Values(4, 500));
  CHECK(lanesOfShaded("T.dot(T.int8x2(a.zw * 10), T.int8x2(a.zw * 10))") == Values(4, 2500));
}

TEST_CASE("a formula makes its operands' calls once, and a long chain of formulas stays short", "[Parse]") {
  const std::string tick = "@T.inline\ndef tick(R):\n  R[3] = R[3] + 1\n  return R[3]";
  CHECK(shaded("R[0] = T.smoothstep(tick(R), 3, tick(R))\nR[1] = T.length(T.vector(0, tick(R)).yx)", tick) ==
        Values{0.5, 3, 0, 3});
  std::string chain = "a.ywy";
  for (int i = 0; i < 40; ++i)
    chain = fmt::format("T.normalize({}).zyx", chain);
  CHECK(lanesOfShaded(fmt::format("T.vector({}, 7)", chain)) == Values{0, 1, 0, 7});
}

TEST_CASE("a Select makes no load of the arm that it discards, however long a formula holds it", "[Parse]") {
  CHECK(
      shaded("for i in range(4):\n"
             "  R[i] = T.Select(i < 2, T.sign(T.dot(T.normalize(T.vector(A[i + 2], A[i + 2], 1)), (1, 1, 1))), 5.0)") ==
      Values{1, 1, 5, 5});
}

TEST_CASE("vectors are built from parts, and taken apart", "[Parse]") {
  CHECK(lanesOfShaded("T.vector(1, a.wz, 0.5)") == Values{1, 4, 3, 0.5});
  CHECK(lanesOfShaded("T.float32x4(a.ra, [2, 3])") == Values{-1.5, 4, 2, 3});
  CHECK(lanesOfShaded("T.vector(a[1:4].zy, a[-1].xx)") == Values{4, 3, 4, 4});
  CHECK(lanesOfShaded("(1, 2, 3, 4).wzyx * a - (1, 1, 1, 0)") == Values{-7, -1, 5, 4});
  CHECK(lanesOfShaded("M[0:4, 1]") == Values{2, 6, 10, 14});
  CHECK(shaded("x, y, z = A[1:4]\nR[:] = (z, y, x, len(A[0:3]))") == Values{4, 3, 0, 3});
  CHECK(shaded("a = A[:] * 2\nfor k in range(4):\n  R[k] = a[3 - k]") == Values{8, 6, 0, -3});
}

TEST_CASE("lanes are assigned by letter and by position", "[Parse]") {
  CHECK(shaded("v = A[:]\nv.xw = v.wx\nv.g += 2\nv[2] *= 3\nR[:] = v") == Values{4, 2, 9, -1.5});
  CHECK(shaded("v = A[:]\nw = v\nv.zyx.x = 7\nv[0:2] = 1\nR[:] = v - w") == Values{2.5, 1, 4, 0});
  CHECK(shaded("v = A[:]\nfor k in range(3):\n  v[k] = v[k + 1]\nR[:] = v") == Values{0, 3, 4, 4});
  CHECK(shaded("R[1:4].zx = A[2:4]") == Values{0, 4, 0, 3});
  CHECK(shaded("M[0:3, 0] = A[1:4]\nM[1:3, 1:3] = M[0:2, 0:2]\nR[:] = M[2, :]") == Values{4, 3, 6, 12});
  CHECK(shaded("if A[0] < 0:\n  v = A[:]\nelse:\n  v = -A[:]\nv.y = 1\nR[:] = v") == Values{-1.5, 1, 3, 4});
  // A helper has a copy of its argument.
  CHECK(shaded("R[:] = flat(A[:]) + A[:]", "@T.inline\ndef flat(v):\n  v.zw = 0\n  return v") == Values{-3, 0, 3, 4});
}

TEST_CASE("a matrix multiplies a vector, or another matrix", "[Parse]") {
  CHECK(lanesOfShaded("M @ a") == Values{23.5, 45.5, 67.5, 89.5});
  CHECK(lanesOfShaded("T.dot(M, A)") == Values{23.5, 45.5, 67.5, 89.5});
  std::string turns = "[(0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1), (1, 0, 0, 0)]";
  for (int doubling = 0; doubling < 3; ++doubling)
    turns = fmt::format("{0} @ {0}", turns);
  CHECK(lanesOfShaded("M @ " + turns + " @ a") == Values{23.5, 45.5, 67.5, 89.5});
  CHECK(lanesOfShaded("a @ M") == Values{77.5, 83, 88.5, 94});
  CHECK(lanesOfShaded("M[:, 0:2] @ a.zw") == Values{11, 39, 67, 95});
  CHECK(lanesOfShaded("T.vector([(0, 1), (2, 0)] @ M[0:2, 0:2] @ a.zw, a.zw @ a.zw, 0)") == Values{39, 22, 25, 0});
}

TEST_CASE("a vector that does not suit its use is refused where it stands", "[Parse]") {
  CHECK_CONTAINS(shaderRefusal("R[0] = A[0:3].w"), "test.tir:3:12: error: a value of type float32x3 has no lane 'w'");
  CHECK_CONTAINS(shaderRefusal("R[0:2] = A[:].xg"), "all from xyzw or all from rgba");
  CHECK_CONTAINS(shaderRefusal("v = A[:]\nv.xx = A[0:2]"), "one lane twice");
  CHECK_CONTAINS(shaderRefusal("v = A[:]\nv.xy = A[0:3]"), "expected float32x2");
  CHECK_CONTAINS(shaderRefusal("v = T.meta_var(A[:])\nv.x = 1"), "the lanes of 'v' cannot be assigned to");
  CHECK_CONTAINS(shaderRefusal("R[:] = T.cross(A[:], A[:])"), "expected a vector of 3 lanes");
  CHECK_CONTAINS(shaderRefusal("R[0] = T.dot(A[:], 2.0)"), "expected a vector of 4 lanes");
  CHECK_CONTAINS(shaderRefusal("R[:] = T.mix(A[:], A[0:3], 0.5)"), "4 and 3 lanes");
  CHECK_CONTAINS(shaderRefusal("R[0] = T.clamp(A[0], 1)"), "T.clamp takes 3 arguments");
  CHECK_CONTAINS(shaderRefusal("R[:] = M @ A[0:3]"), "but has 4 and 3");
  CHECK_CONTAINS(shaderRefusal("R[:] = M * A[:]"), "write '@'");
  CHECK_CONTAINS(shaderRefusal("R[:] = [A[:], A[0:2]] @ A[:]"), "vectors of one length");
  CHECK_CONTAINS(shaderRefusal("R[:] = T.float32x4(1, 2)"), "has 4 lanes, but is given 2");
  CHECK_CONTAINS(shaderRefusal("R[:] = T.vector()"), "from 1 to 64 lanes");
  CHECK_CONTAINS(shaderRefusal("R[0] = T.mul_hi(A[0], 2)"), "takes integers");
  CHECK_CONTAINS(shaderRefusal("R[0] = int(1e30)"), "does not fit");
}

TEST_CASE("the high half of a product is right at each width and sign", "[Parse]") {
  CHECK(filled("", "R[0] = T.mul_hi(A[2] * -1073741824 // 4, A[3] * 100000000)\n"
                   "R[1] = T.mul_hi(T.uint32(-A[0]), T.uint32(A[3]))\n"
                   "R[2] = T.mul_hi(T.int8(A[2] * -40), T.int8(100))\n"
                   "R[3] = T.mul_hi(T.uint16(-A[0]), T.uint16(65535))") == Values{25000000, 3, -47, 65534});
  CHECK(filled("", "R[0] = T.mul_hi(T.int64(-A[2]) << 61, T.int64(A[3] * 10))\n"
                   "R[1] = T.mul_hi(T.uint64(A[2]) << 62, T.uint64(A[3] * 10))\n"
                   "R[2] = T.mul_hi(T.int64(-A[0]), T.int64(A[0]))\n"
                   "R[3] = T.mul_hi(T.int64(-A[1]) << 61, T.int64(-A[3] * 10))") == Values{-15, 30, -1, 10});
}

TEST_CASE("ballots and prefix sums count the active threads of a subgroup", "[Parse]") {
  for (const char* target : {"desktop,subgroup_size=8", "desktop,subgroup_size=8,subgroup_ballot=false"}) {
    CHECK(acrossSubgroup("T.subgroup_inclusive_add(t + 1)", target) == Values{-1, 10, 21, 33, -1, 47, 62, 78});
    CHECK(acrossSubgroup("T.subgroup_exclusive_add(t % 2 == 1)", target) == Values{-1, 0, 1, 1, -1, 2, 3, 3});
    CHECK(acrossSubgroup("T.subgroup_ballot(t != 10).x", target) == Values{-1, 234, 234, 234, -1, 234, 234, 234});
    CHECK(acrossSubgroup("T.subgroup_add(1) if t % 2 == 1 else 0", target) == Values{-1, 4, 0, 4, -1, 4, 0, 4});
    CHECK(acrossSubgroup("T.subgroup_ballot(True, 1)", target) == Values{-1, 0, 0, 0, -1, 0, 0, 0});
  }
}

TEST_CASE("with no target, a subgroup operation brings in its own feature alone", "[Parse]") {
  const auto featuresFor = [](std::string_view value) {
    const std::string body = fmt::format("t = T.launch_thread(\"threadIdx.x\", 64)\nR[t] = {}", value);
    return compile(parsed(function(R"(R: T.Buffer((64,), "int32"))", body)), {}).plan.features().list();
  };
  CHECK(featuresFor("T.subgroup_ballot(t < 3).x") == std::vector{Feature::SubgroupBallot});
  CHECK(featuresFor("T.subgroup_exclusive_add(t)") == std::vector{Feature::SubgroupArithmetic});
}

TEST_CASE("plain loops on vectors are shared among threads", "[Parse]") {
  const auto bodies = std::to_array<std::pair<const char*, const char*>>({
      {"for i in range(1000):\n  v = T.cross(P[i, :], S[0, :])\n  v.y = 1\n  P[i, :] = v.zyx", "serial"},
      {"t = S[0, :]\nfor i in range(1000):\n  t = T.max(t, P[i, :])\nS[1, :] = t", "reduction"},
      {"for i in range(1000):\n  S[0, 0] += T.dot(P[i, :], P[i, :].zxy)", "reduction"},
      {"for i in range(1000):\n  S[0, :] += P[i, :]", "map-reduce"},
      {"t = S[0, :]\nfor i in range(1000):\n  t += P[i, :]\n  P[i, :] = t", "scan"},
      {"for i in range(1000):\n  S[P[i, 0] % 8, :] += P[i, :]", "scatter"},
  });
  for (const auto& [body, kind] : bodies) {
    const Case program(function(R"(P: T.Buffer((1000, 3), "int32"), S: T.Buffer((8, 3), "int32"))", body));
    CompileOptions options = aimedAt("desktop");
    options.remark = [](Location, const std::string& text) { CHECK(!contains(text, "thread")); };
    CHECK_CONTAINS(explainSchedule(program.module, options), fmt::format(": {};", kind));
    program.checkEverywhere();
  }
}

TEST_CASE("a pixel's short loop and its channels are one kernel", "[Parse]") {
  const auto kernelsFor = [](std::string_view ending, int rows = 64) {
    const Case program(function(R"(I: T.Buffer((66, 66, 3), "int32"), O: T.Buffer((64, 64, 3), "int32"))",
                                fmt::format("for y, x in T.grid({}, 64):\n  c = T.int32x3(0)\n"
                                            "  for dy, dx in T.grid(3, 3):\n    c += I[y + dy, x + dx, :]\n  {}",
                                            rows, ending)));
    program.checkOnCpu();
    return compile(program.module, aimedAt("desktop")).plan.kernels.size();
  };
  CHECK(kernelsFor("O[y, x, :] = c // 9") == 1);
  CHECK(kernelsFor("O[y, x, :] = c // 9", 2) == 1);
  CHECK(kernelsFor("c = T.clamp(c, 0, 99)\n  O[y, x, 0] = T.dot(c, c)") == 1);
}

TEST_CASE("generated programs on vectors mean the same everywhere", "[Parse]") {
  for (uint32_t seed = 0; seed < repetitions(8); ++seed) {
    conform::Dice dice(seed);
    const std::string source = conform::vectorProgram(dice);
    INFO(source);
    Case(source).checkEverywhere();
  }
}

} // namespace tirc::test
