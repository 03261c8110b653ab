#include "Harness/Harness.h"

namespace tirc::test {
namespace {

std::string refusal(std::string_view body) {
  return errorOf([&] { compile(parsed(function(R"(A: T.Buffer((4,), "float32"), n: T.int32)", body)), {}); });
}

std::string repeated(std::string_view part, int count) {
  std::string text;
  for (int i = 0; i < count; ++i)
    text += part;
  return text;
}

} // namespace

TEST_CASE("an error gives its place, its cause and the line", "[Parse]") {
  CHECK(refusal("A[0] = B[0]").starts_with("test.tir:3:12: error: "));
  CHECK_CONTAINS(refusal("A[0] = B[0]"), "    A[0] = B[0]\n           ^");
  CHECK_CONTAINS(refusal("A[0] = T.sqr(A[1])"), "did you mean 'sqrt'");
  CHECK_CONTAINS(refusal("A[0] = T.Cast(\"float33\", n)"), "float33");
  CHECK_CONTAINS(refusal("A[4] = 0"), "out of range");
  CHECK_CONTAINS(refusal("A[0, 1] = 0"), "test.tir:3:");
  CHECK_CONTAINS(refusal("A[0] = 0\n   A[1] = 0"), "indent");
  CHECK_CONTAINS(refusal("A[0] = (1 +"), "test.tir:3:");
  CHECK_CONTAINS(refusal("T.evaluate(T.ptx_mma(0))"), "not supported");
  CHECK_CONTAINS(refusal("T.tvm_storage_sync(\"global\")"), "test.tir:3:");
  CHECK_CONTAINS(refusal("break"), "loop");
  CHECK_REFUSED(parsed(""), "error");
  CHECK_CONTAINS(refusal("\x1b[1mA[0] = 1"), "colour codes");
  CHECK(refusal("A[0] = 1 # \x1b[1m").empty());
}

TEST_CASE("nesting is limited, and a long flat chain is not", "[Parse]") {
  CHECK_CONTAINS(refusal("A[0] = " + repeated("(", 300) + "n" + repeated(")", 300)), "256");
  CHECK_CONTAINS(refusal("A[0] = " + repeated("- ", 100000) + "n"), "256");
  std::string nest;
  for (int depth = 0; depth < 300; ++depth)
    nest += fmt::format("{:{}}if n > {}:\n", "", depth, depth);
  CHECK_CONTAINS(refusal(nest + repeated(" ", 300) + "A[0] = 0"), "256");
  CHECK(refusal("A[0] = A[1]" + repeated(" + A[2]", 20000)).empty());
}

TEST_CASE("recursion is refused at the call", "[Parse]") {
  CHECK_REFUSED(parsed("@I.ir_module\nclass M:\n  @T.prim_func\n  def f(n: T.int32):\n    M.f(n)\n"),
                "test.tir:5:5: error: this call of 'f' is recursive");
}

} // namespace tirc::test
