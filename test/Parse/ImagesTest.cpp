// What images and samples mean in a source, on every executor, and what is refused.

#include "Harness/Everywhere.h"

namespace tirc::test {
namespace {

/// One sample of an image of two rows that holds 0, 8 and 16, 32. It has a second level that holds 64.
double sampled(std::string_view arguments) {
  const std::string source = function(R"(A: T.Buffer((2, 2, 2, 1), format="r32f"), R: T.Buffer((2,), "float32"))",
                                      fmt::format("for i in range(2):\n  R[i] = T.sample({})", arguments));
  return resultEverywhere(
      source, {tensor(kFloat32, {0, 8, 16, 32, 64, -1, -1, -1}, {2, 2, 2, 1}), tensor(kFloat32, {0, 0})})[0];
}

std::string imageRefusal(std::string_view parameters, std::string_view body) {
  return errorOf([&] { parsed(function(parameters, body)); });
}

/// The remarks from compiling a body that stores to the image R.
std::string imageRemarks(std::string_view body) {
  std::string remarks;
  CompileOptions options = aimedAt("desktop");
  options.remark = [&](Location, const std::string& text) { remarks += text; };
  compile(parsed(function(R"(k: T.int32, L: T.Buffer((64,), "int32"), R: T.Buffer((3, 64, 64, 4), format="rgba32f"))",
                          body)),
          options);
  return remarks;
}

} // namespace

TEST_CASE("a sample blends the texels around it", "[Parse]") {
  CHECK(sampled("A, 0.25, 0.25") == 0);
  CHECK(sampled("A, 0.75, 0.25") == 8);
  CHECK(sampled("A, T.vector(0.5, 0.75)") == 24);
  CHECK(sampled("A, 0.375, 0.5") == 11);
  CHECK(sampled("A, 0.5, 0.49, filter='nearest'") == 8);
}

TEST_CASE("a sample past an edge follows its address mode", "[Parse]") {
  CHECK(sampled("A, 1.75, 0.75") == 32);
  CHECK(sampled("A, 1.25, 0.75, address='repeat'") == 16);
  CHECK(sampled("A, 1.0, 0.75, address='repeat'") == 24);
  CHECK(sampled("A, 1.75, 0.75, address='mirror'") == 16);
  CHECK(sampled("A, -0.75, 0.75, address='mirror'") == 32);
  CHECK(sampled("A, 1.0, 0.75, address='border'") == 16);
  CHECK(sampled("A, 1.25, -0.25, address=('clamp', 'repeat')") == 32);
  CHECK(sampled("A, 1e30, 0.75") == 32);
}

TEST_CASE("a sample takes one mip level, or blends two", "[Parse]") {
  CHECK(sampled("A.level(1), 0.9, 0.1") == 64);
  CHECK(sampled("A, 0.75, 0.75, lod=0.25") == 40);
  CHECK(sampled("A, 0.75, 0.75, lod=-3") == 32);
  CHECK(sampled("A, 0.75, 0.75, lod=9") == 64);
  CHECK(sampled("A, 0.75, 0.75, lod=0.5, filter='nearest'") == 32);
  CHECK(sampled("A, 0.75, 0.75, lod=0.6, filter='nearest'") == 64);
}

TEST_CASE("a store to an image rounds and saturates", "[Parse]") {
  const auto stored = [](std::string_view format, DataType type, const Values& values) {
    return resultEverywhere(
        function(fmt::format(R"(A: T.Buffer((2, 4), "float32"), R: T.Buffer((1, 2, 4), format="{}"))", format),
                 "for x, c in T.grid(2, 4):\n  R[0, x, c] = A[x, c]"),
        {tensor(kFloat32, values, {2, 4}), tensor(type, Values(8), {1, 2, 4})});
  };
  const Values values{0.5, 0.002, 0.2, 0.2, -1, 7, std::nan(""), 1};
  CHECK(stored("rgba8", kUInt8, values) == Values{128, 1, 51, 51, 0, 255, 0, 255});
  CHECK(stored("rgba8_srgb", kUInt8, values) == Values{188, 7, 124, 51, 0, 255, 0, 255});
  CHECK(stored("rgba16f", kFloat16, {2049, 2051, 2051.5, -1, 0, 0, 0, 0}) == Values{2048, 2052, 2052, -1, 0, 0, 0, 0});
}

TEST_CASE("an image can be a temporary, a subroutine's parameter, or its stored bits", "[Parse]") {
  const std::string source = R"(@I.ir_module
class Module:
  @T.prim_func(private=True)
  def halve(a: T.handle, b: T.handle):
    A = T.match_buffer(a, (1, 1, 4), format="rgba8")
    B = T.match_buffer(b, (1, 1, 4), format="rgba8")
    for y, x, c in T.grid(1, 1, 4):
      with T.block("halve"):
        vy, vx, vc = T.axis.remap("SSS", [y, x, c])
        B[vy, vx, vc] = A[vy, vx, vc] * 0.5
  @T.prim_func
  def main(Bits: T.Buffer((1, 1, 4), "uint8", format="rgba8"), R: T.Buffer((1, 1, 4), format="rgba8")):
    Half = T.alloc_buffer((1, 1, 4), format="rgba8")
    for c in range(4):
      Half[0, 0, c] = T.float32(Bits[0, 0, c] + 4) / 255.0
    Module.halve(Half, R)
)";
  CHECK(resultEverywhere(source, {tensor(kUInt8, {0, 10, 100, 200}, {1, 1, 4}),
                                  tensor(kUInt8, Values(4), {1, 1, 4})}) == Values{2, 7, 52, 102});
}

TEST_CASE("the reference executor keeps an access within its mip level", "[Parse]") {
  const Module module = parsed(function(R"(A: T.Buffer((2, 2, 2, 1), format="r32f"))", "A[1, 0, 1, 0] = 1"));
  CHECK_REFUSED(runOnReference(module, {tensor(kFloat32, Values(8), {2, 2, 2, 1})}),
                "texel (0, 1) is out of range for level 1 of 'A', which is 1 by 1");
}

TEST_CASE("what an image cannot be or do is refused", "[Parse]") {
  CHECK_CONTAINS(imageRefusal(R"(A: T.Buffer((2, 2, 4), format="rgb8"))", "pass"), "choose among rgba8, rgba8_srgb");
  CHECK_CONTAINS(imageRefusal(R"(A: T.Buffer((2, 2, 3), format="rgba8"))", "pass"), "has the shape (height, width, 4)");
  CHECK_CONTAINS(imageRefusal(R"(A: T.Buffer((2, 2, 4), "int32", format="rgba8"))", "pass"), "not as int32");
  const auto refusal = [](std::string_view body) {
    return imageRefusal(R"(A: T.Buffer((2, 2, 4), format="rgba8"), M: T.Buffer((2, 4, 4, 4), format="rgba8"))", body);
  };
  CHECK_CONTAINS(refusal("T.evaluate(T.atomic_add(T.address_of(A[0, 0, 0]), 1.0))"), "they have no address");
  CHECK_CONTAINS(refusal("B = A.view(16)"), "it can have no view");
  CHECK_CONTAINS(refusal("B = A.level(0)"), "'A' has no mip levels");
  CHECK_CONTAINS(refusal("B = M.level(2)"), "'M' has 2 levels, so it has no level 2");
  CHECK_CONTAINS(refusal("x = T.sample(A, 0, 0, lod=1)"), "this has just one");
  CHECK_CONTAINS(refusal("x = T.sample(A, 0, 0, address='wrap')"), "no address mode named 'wrap'");
  CHECK_CONTAINS(refusal("x = T.sample(A, 0)"), "lacks its argument 'v'");
  CHECK_CONTAINS(refusal("x = T.sample(T.match_buffer(M[0, 1:3, 0:4, 0:4]), 0, 0)"), "not a region of 'M'");
  CHECK_CONTAINS(refusal("x = T.decode_texel(1.0, 0, 99)"), "does not take these operands");
  CHECK_REFUSED(parsed(R"(@I.ir_module
class Module:
  @T.prim_func
  def fill(B: T.Buffer((2, 2, 4), "float32")):
    B[0, 0, 0] = 1
  @T.prim_func
  def main(A: T.Buffer((2, 2, 4), format="rgba8")):
    Module.fill(A)
)"),
                "the parameter 'B' of 'fill' is no image, but its argument is an image of rgba8");
}

TEST_CASE("a remark says why a kernel works on a copy of an image", "[Parse]") {
  CHECK(imageRemarks("for y, x, c in T.grid(32, 32, 4):\n  R[k, y, x, c] = R[k + 1, y // 2, x // 2, c]").empty());
  CHECK_CONTAINS(imageRemarks("for c, y, x in T.grid(4, 64, 64):\n  R[0, y, x, c] = c"), "the channels of one texel");
  const auto inThreads = [](std::string_view line) {
    return imageRemarks(fmt::format("for x in T.thread_binding(16, thread='threadIdx.x'):\n  {}", line));
  };
  CHECK_CONTAINS(inThreads("R[L[x], 0, x, 0:4] = 1"), "the mip level that it stores to changes");
  CHECK_CONTAINS(inThreads("R[k, 0, x, 0:4] = R[0, 1, x, 0:4]"), "cannot tell whether it uses the mip level");
  CHECK_CONTAINS(inThreads("R[0, 0, x, 0:4] = R[0, 0, 15 - x, 0:4]"), "its threads pass texels to each other");
  CHECK_CONTAINS(inThreads("T.evaluate(T.atomic_add(T.address_of(R[0, 0, 0, 0]), 1.0))"), "an atomic");
  CHECK_CONTAINS(inThreads("R.view(3, 32, 128, 4)[0, 0, x, 0:4] = 1"), "another shape or type");
}

} // namespace tirc::test
