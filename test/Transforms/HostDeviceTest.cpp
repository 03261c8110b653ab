#include "Harness/Harness.h"
#include "IR/Printer.h"
#include "IR/Verifier.h"
#include "IR/Walk.h"

namespace tirc::test {
namespace {

constexpr std::string_view kSource = R"(
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def square(x: T.int32) -> T.int32:
        return x * x

    @T.prim_func(private=True)
    def fill(p: T.handle("int32"), groups: T.int32):
        P = T.decl_buffer((8,), "int32", data=p)
        for b in T.thread_binding(groups, thread="blockIdx.x"):
            P[b] = Module.square(b)

    @T.prim_func(private=True)
    def fill_kernel():
        T.evaluate(0)

    @T.prim_func
    def main(A: T.Buffer((8,), "int32")):
        Module.fill_kernel()
        Module.fill(A.data, Module.square(2))
)";

size_t count(const Function& function, StmtKind kind) {
  size_t total = 0;
  forEachStmt(function.body, [&](Stmt s) { total += s->kind == kind ? 1 : 0; });
  return total;
}

} // namespace

TEST_CASE("the host and device are split in three separate steps", "[Transforms]") {
  const Module annotated = afterPasses(parsed(kSource), {"annotate-device-regions"});
  CHECK(count(FunctionTable(annotated).at("fill"), StmtKind::Region) == 1);
  CHECK(count(FunctionTable(annotated).at("main"), StmtKind::Region) == 0);

  const Module split = afterPasses(annotated, {"split-host-device"});
  REQUIRE(split.functions.size() == 5);
  const Function& lifted = split.functions.back();
  CHECK(lifted.name == "fill_kernel_1");
  CHECK(lifted.side == Side::Device);
  CHECK(!lifted.isKernel);
  CHECK(FunctionTable(split).at("fill").body->has(kHasCall));
  CHECK(FunctionTable(split).at("main").side == Side::Host);

  const Module launched = afterPasses(split, {"lower-device-kernel-launch"});
  const FunctionTable functions(launched);
  CHECK(functions.at("fill_kernel_1").isKernel);
  CHECK(functions.at("fill_kernel_1").body->has(kHasCall));
  CHECK(count(functions.at("fill"), StmtKind::Launch) == 1);
  CHECK(count(functions.at("main"), StmtKind::Launch) == 0);
  CHECK(!functions.at("square").isKernel);

  for (const Module& stage : {annotated, split, launched}) {
    verify(stage);
    const std::vector<double> expected{0, 1, 4, 9, 0, 0, 0, 0};
    CHECK(valuesOf(runOnReference(stage, {{}})[0]) == expected);
    CHECK(valuesOf(runOnVulkan(parsed(print(stage)), {{}})[0]) == expected);
  }
}

TEST_CASE("a source with no kernel gives a valid module that runs", "[Transforms]") {
  const Program program = compile(parsed(function("n: T.int32", "assert n > 0, \"n is too small\"")), {});
  CHECK(program.plan.kernels.empty());
  CHECK_REFUSED(runOnVulkan(program, {Scalar::ofInt(kInt32, 0)}), ":3:5: error: assertion failed: n is too small");
}

} // namespace tirc::test
