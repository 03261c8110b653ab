// One tensor as a function's input and output.

#include "CodeGen/Spirv/Validate.h"
#include "Conform/Generator/Generate.h"
#include "Harness/Case.h"
#include "Harness/Devices.h"
#include "Runtime/Vulkan/Patches/Aliasing.h"

namespace tirc::test {
namespace {

constexpr std::string_view kImages =
    R"(X: T.Buffer(("n", 4), "int32"), Y: T.Buffer(("n", 4), "int32"), Z: T.Buffer(("n", 4), "int32"))";

/// Runs with the argument at `input` passed for `output` too, on Vulkan and on the CPU with and without machine code.
void checkInPlace(const Case& given, const Program& program, size_t input, size_t output) {
  Arguments arguments = given.arguments;
  arguments[output] = arguments[input];
  const Arguments expected = runOnReference(given.module, arguments);
  checkSameResults(runOnVulkan(program, arguments), expected);
  for (const bool isNative : {true, false}) {
    const auto cpu = std::make_shared<OpenDevice>();
    cpu->allowsNativeCode = isNative;
    checkSameResults(runOn(cpu, program, arguments), expected);
  }
}

Program compiledFor(const Case& given, std::string_view target) {
  return compile(given.module, {.target = Target::parse(target).limitedTo(adapter().target), .withCpuCode = true});
}

/// The outputs that may be X, each of which is also run that way.
std::string outputsThatMayBeX(std::string_view body) {
  const Case given("# args: n=300\n" + function(kImages, body));
  INFO(body);
  const Program program = compiledFor(given, "desktop");
  const Signature& signature = program.plan.entry("").signature;
  std::string names;
  for (const size_t output : {1U, 2U}) {
    if (signature.parameters[output].isWritten && mayShareTensor(signature, 0, output)) {
      names += signature.parameters[output].name;
      checkInPlace(given, program, 0, output);
    }
  }
  return names;
}

std::string inGrid(std::string_view body) { return fmt::format("for i, j in T.grid(n, 4):\n  {}\n", body); }

} // namespace

TEST_CASE("an output may be an input that is read only where it has yet to be written", "[Api]") {
  CHECK(outputsThatMayBeX(inGrid("Y[i, j] = X[i, j] * X[i, j] + Z[n - 1 - i, j]")) == "Y");
  CHECK(outputsThatMayBeX(inGrid("with T.block(\"b\"):\n    p, q = T.axis.remap(\"SS\", [i, j])\n"
                                 "    Y[p, q] = X[p, q] + 1")) == "Y");
  CHECK(outputsThatMayBeX(inGrid("x = X[i, j]\n  Y[i, j] = x + 1\n  Z[i, j] = x * 3")) == "YZ");
  CHECK(outputsThatMayBeX(inGrid("if X[i, j] > 0:\n    Y[i, j] = X[i, j] + 1\n  else:\n    Y[i, j] = -X[i, j]")) ==
        "Y");
  CHECK(outputsThatMayBeX("U = T.alloc_buffer((n, 4), \"int32\")\n" + inGrid("U[i, j] = X[i, j] + 1") +
                          inGrid("Y[i, j] = U[i, j] * X[i, j]")) == "Y");
  CHECK(outputsThatMayBeX("for i in range(n):\n  for j in range(3):\n    Y[i, j] = X[i, j] * 2\n"
                          "  Y[i, 3] = X[i, 3] + 1") == "Y");
  CHECK(outputsThatMayBeX("for i in range(n):\n  r = X[i, 0]\n  g = X[i, 1]\n  Y[i, 0] = g\n  Y[i, 1] = r") == "Y");
}

TEST_CASE("an output may not be an input that is read where it may have been written", "[Api]") {
  CHECK(outputsThatMayBeX(inGrid("Y[i, j] = X[n - 1 - i, j]")).empty());
  CHECK(outputsThatMayBeX(inGrid("Y[i, j] = X[i, j] - X[i, 0]")).empty());
  CHECK(outputsThatMayBeX(inGrid("Y[i // 2, j] = X[i // 2, j] + 1")).empty());
  CHECK(outputsThatMayBeX("for i in range(n):\n  Y[i, 0] = X[i, 1]\n  Y[i, 1] = X[i, 0]").empty());
  CHECK(outputsThatMayBeX(inGrid("Y[i, j] = X[i, j] + 1\n  Z[i, j] = X[i, j] * 3")) == "Z");
  CHECK(outputsThatMayBeX(inGrid("Y[i, j] = X[i, j] + 1") + inGrid("Z[i, j] = X[i, j] * 3")) == "Z");
  // The source allows it, but the copy is inlined.
  CHECK(outputsThatMayBeX("U = T.alloc_buffer((n, 4), \"int32\")\n" + inGrid("U[i, j] = X[i, j]") +
                          inGrid("Y[i, j] = U[n - 1 - i, j]"))
            .empty());
}

TEST_CASE("generated programs are right in place wherever that is allowed", "[Api]") {
  size_t allowed = 0;
  size_t refused = 0;
  for (uint32_t seed = 0; seed < repetitions(40); ++seed) {
    conform::Dice dice(seed);
    const std::string source = conform::elementwiseProgram(dice);
    INFO("seed " << seed << "\n" << source);
    const Case given(source);
    const Program program = compiledFor(given, std::array{"desktop", "mobile", "minimal"}[seed % 3]);
    const Signature& signature = program.plan.entry("").signature;
    for (const size_t output : {2U, 3U}) {
      if (!signature.parameters[output].isWritten)
        continue;
      const bool isAllowed = mayShareTensor(signature, 0, output);
      ++(isAllowed ? allowed : refused);
      if (isAllowed)
        checkInPlace(given, program, 0, output);
    }
  }
  CHECK(allowed >= 10);
  CHECK(refused >= 10);
}

TEST_CASE("a call runs in place where its kernel's buffers share a binding", "[Api]") {
  std::string parameters = R"(X: T.Buffer((9,), "int32"))";
  for (const char* name : {"A", "B", "C", "D", "Y"})
    parameters += fmt::format(R"(, {}: T.Buffer((9,), "int32"))", name);
  const Case given(function(parameters, "for i in range(9):\n  Y[i] = X[i] + A[i] + B[i] * C[i] - D[i]"));
  const Program program = compiledFor(given, "minimal");
  REQUIRE(program.plan.kernels[0].buffers.back().packedOffsetAt);
  for (size_t input = 0; input < 5; ++input)
    checkInPlace(given, program, input, 5);
}

TEST_CASE("a tensor and a view of all of it count as one", "[Api]") {
  const CompiledProgram program =
      CompiledProgram::load(publicProgram(function(kImages, inGrid("Y[i, j] = X[i, j] + 1"))).words());
  for (const Device& device : devicesOfEachKind()) {
    const Executable executable = Executable::load(program, device);
    const tirc::Tensor whole = ascendingOn(device, {16});
    const auto rowsFrom = [&](int64_t first) { return whole.slice(first, first + 4).reshape({1, 4}); };
    const Call call = executable.bind("", {rowsFrom(1), rowsFrom(1), rowsFrom(8)});
    call.run();
    call.run();
    // Apart, and then in place again.
    call.set(1, rowsFrom(12));
    call.run();
    call.set(0, rowsFrom(12));
    call.run();
    CHECK(contentsOf(whole) == Integers{0, 3, 4, 5, 6, 5, 6, 7, 8, 9, 10, 11, 5, 6, 7, 8});
    CHECK_REFUSED(static_cast<void>(executable.bind("", {rowsFrom(0), rowsFrom(1), rowsFrom(8)})), "overlaps");
    CHECK_REFUSED(static_cast<void>(executable.bind("", {rowsFrom(0).asConstant(), rowsFrom(0), rowsFrom(8)})),
                  "overlaps");
  }
  checkValidationIsSilent();
}

TEST_CASE("an elementwise graph may be given its own result", "[Api]") {
  const CompiledProgram program = publicProgram(R"(@I.ir_module
class Module:
  @T.prim_func(private=True)
  def step(X: T.Buffer((4,), "int32"), Y: T.Buffer((4,), "int32")):
    T.func_attr({"tir.noalias": True})
    for i in range(4):
      Y[i] = X[i] * 2
  @T.prim_func(private=True)
  def flip(X: T.Buffer((4,), "int32"), Y: T.Buffer((4,), "int32")):
    for i in range(4):
      Y[i] = X[3 - i]
  @R.function
  def doubled(x: R.Tensor((4,), "int32")):
    return R.call_tir(Module.step, (x,), R.Tensor((4,), "int32"))
  @R.function
  def flipped(x: R.Tensor((4,), "int32")):
    return R.call_tir(Module.flip, (x,), R.Tensor((4,), "int32"))
)");
  for (const Device& device : devicesOfEachKind()) {
    const auto fedBack = [&](std::string_view entry) {
      Call call = Executable::load(program, device).bind(entry, {ascendingOn(device, {4}), {}});
      call.run();
      call.set(0, call.tensor(1));
      return call;
    };
    const Call call = fedBack("doubled");
    call.run();
    CHECK(contentsOf(call.tensor(1)) == Integers{0, 4, 8, 12});
    CHECK_REFUSED(fedBack("flipped").run(), "may overwrite an element of 'x'");
  }
  checkValidationIsSilent();
}

TEST_CASE("a refusal to run in place gives the cause", "[Api]") {
  const Device cpu = Device::open({DeviceKind::Cpu});
  const tirc::Tensor one = ascendingOn(cpu, {2, 4});
  const tirc::Tensor other = ascendingOn(cpu, {2, 4});
  const auto refusalOf = [&](const std::string& body, const std::vector<CallArgument>& arguments) {
    return errorOf(
        [&] { static_cast<void>(Executable::load(publicProgram(function(kImages, body)), cpu).bind("", arguments)); });
  };
  const std::string flipped = refusalOf(inGrid("Y[i, j] = X[i, 3 - j]"), {one, one, other});
  CHECK_CONTAINS(flipped, "passed twice, as 'X' and 'Y', but 'main' may overwrite an element of 'X'");
  CHECK(!contains(flipped, "noalias"));
  CHECK_CONTAINS(refusalOf(inGrid("Y[i, j] = 1\n  Z[i, j] = 2"), {other, one, one}), "writes both");
  CHECK_CONTAINS(refusalOf("T.func_attr({\"tir.noalias\": True})\n" + inGrid("Y[i, j] = X[i, j]"), {one, one, other}),
                 "'main' is marked noalias");
}

TEST_CASE("the kernels of a call in place do not tell the driver that their buffers are apart", "[Api]") {
  const Words apart = Pimpl::of(publicProgram(function(kImages, inGrid("Y[i, j] = X[i, j] + 1"))))->code;
  const Words aliased = vulkan::withAliasedBuffers(apart);
  CHECK(!spirv::findFault(aliased));
  for (const std::string_view decoration : {"Restrict", "NonWritable"}) {
    CHECK_CONTAINS(disassembleSpirv(apart), decoration);
    CHECK(!contains(disassembleSpirv(aliased), decoration));
  }
  CHECK(occurrences(disassembleSpirv(aliased), "Aliased") == occurrences(disassembleSpirv(apart), "Restrict"));
}

} // namespace tirc::test
