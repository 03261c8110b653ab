// `print`, on each device and compiled out.

#include "Harness/Harness.h"
#include "tirc/Compiler.h"
#include "tirc/Runtime.h"

#include <set>

namespace tirc::test {
namespace {

using PrintedLines = std::vector<std::string>;

constexpr const char* kPrintParameters = R"(X: T.Buffer((4,), "float32"))";

/// What a body prints on a device, in order, where X holds 0.5, -1, 2 and 3. An error comes last.
PrintedLines printedOn(std::optional<DeviceKind> kind, std::string_view body) {
  const Compiler compiler;
  const ParsedModule module = compiler.parse(function(kPrintParameters, body));
  std::array<float, 4> x{0.5, -1, 2, 3};
  PrintedLines lines;
  const auto note = [&](const std::string& line) { lines.push_back(line); };
  const std::string error = errorOf([&] {
    if (!kind) {
      module.interpret({.print = note}, {HostArray{kFloat32, {4}, x.data()}});
      return;
    }
    const Executable executable = Executable::loadFor(
        {*kind}, [&](const Device& device) { return compiler.compile(module, {.target = device.target()}); });
    executable.onPrint(note);
    std::ignore = executable.bind("", {tirc::Tensor::onHost(kFloat32, {4}, x.data())}).run();
  });
  if (!error.empty())
    lines.emplace_back(contains(error, "assertion failed") ? "~failed" : error);
  return lines;
}

/// Threads print in any order, so this sorts the lines.
PrintedLines printedEverywhere(std::string_view body) {
  INFO(body);
  const auto sortedOn = [&](std::optional<DeviceKind> kind) {
    PrintedLines lines = printedOn(kind, body);
    std::ranges::sort(lines);
    return lines;
  };
  PrintedLines expected = sortedOn(std::nullopt);
  CHECK(sortedOn(DeviceKind::Cpu) == expected);
  CHECK(sortedOn(DeviceKind::Vulkan) == expected);
  return expected;
}

} // namespace

TEST_CASE("a printed line starts with its thread's indices, or its plain loops'", "[Api]") {
  CHECK(printedEverywhere("b = T.launch_thread(\"blockIdx.x\", 2)\n"
                          "print(\"once\")\n"
                          "for t in T.thread_binding(2, thread=\"threadIdx.x\"):\n"
                          "  if X[b * 2 + t] < 3:\n"
                          "    print(\"x is\", X[b * 2 + t])") ==
        PrintedLines{"[blockIdx.x=0, threadIdx.x=0] x is 0.5", "[blockIdx.x=0, threadIdx.x=1] x is -1.0",
                     "[blockIdx.x=0] once", "[blockIdx.x=1, threadIdx.x=0] x is 2.0", "[blockIdx.x=1] once"});
  CHECK(printedEverywhere("for i in range(2, 4):\n  X[i] *= 2\n  print(X[i])\nprint(\"sum\", X[2] + X[3])") ==
        PrintedLines{"[i=2] 4.0", "[i=3] 6.0", "sum 10.0"});
  CHECK(printedEverywhere("s = 0.0\nfor i in range(2000):\n  s += X[i % 4]\n  if i == 1001:\n    print(s)\nX[0] = s") ==
        PrintedLines{"[i=1001] 1124.5"});
}

TEST_CASE("print shows every type, vectors, lists and f-strings", "[Api]") {
  const auto line = [](std::string_view arguments) {
    const PrintedLines lines =
        printedEverywhere(fmt::format("t = T.launch_thread(\"threadIdx.x\", 1)\nx = X[t + 1]\nprint({})", arguments));
    return lines.at(0).substr(lines[0].find(']') + 2);
  };
  CHECK(line("x < 0, T.int8(x), T.uint32(T.int32(x)), T.int64(x) << 40, T.float16(x) / 4, T.bfloat16(x)") ==
        "True -1 4294967295 -1099511627776 -0.25 -1.0");
  CHECK(line(R"(X[0:3], [1, x], None, "{}", sep="|")") == "(0.5, -1.0, 2.0)|[1, -1.0]|None|{}");
  CHECK(line(R"(f"{x=} {{{X[2:4]:.2f}}} {t + 255:#06x}" "{}")") == "x=-1.0 {(2.00, 3.00)} 0x00ff{}");
}

TEST_CASE("one thread's lines keep their order, and come ahead of a failed assertion", "[Api]") {
  const char* body = "t = T.launch_thread(\"threadIdx.x\", 1)\nprint(2)\nprint(1, X[t])\nassert X[t] > 1\nprint(0)";
  const PrintedLines expected{"[threadIdx.x=0] 2", "[threadIdx.x=0] 1 0.5", "~failed"};
  CHECK(printedOn(std::nullopt, body) == expected);
  CHECK(printedOn(DeviceKind::Cpu, body) == expected);
  CHECK(printedOn(DeviceKind::Vulkan, body) == expected);
}

TEST_CASE("a launch prints up to its limit, and counts the rest", "[Api]") {
  for (const DeviceKind kind : {DeviceKind::Cpu, DeviceKind::Vulkan}) {
    const PrintedLines lines =
        printedOn(kind, "b = T.launch_thread(\"blockIdx.x\", 100)\nt = T.launch_thread(\"threadIdx.x\", 50)\nprint()");
    REQUIRE(lines.size() == 4097);
    CHECK(lines.back() == "... and 904 more lines, past the limit of 4096 for one launch");
    CHECK(std::set(lines.begin(), lines.end()).size() == lines.size());
  }
}

TEST_CASE("a print that is compiled out leaves the program as it is without one", "[Api]") {
  const auto sourceWith = [](std::string_view statement) {
    return fmt::format("@T.inline\ndef twice(x):\n  {0}\n  return x * 2\n{1}", statement,
                       function(kPrintParameters,
                                fmt::format("for i in range(4):\n  x = X[i]\n  {}\n  X[i] = twice(x) + 1", statement)));
  };
  const auto wordsOf = [](const Compiler& compiler, const std::string& source) {
    return compiler.compile(compiler.parse(source)).words();
  };
  const std::vector<uint32_t> plain = wordsOf({}, sourceWith("pass"));
  CHECK(wordsOf({.keepsPrints = false}, sourceWith("print(f'{x}', T.exp(x))")) == plain);
  CHECK(wordsOf({}, sourceWith("print(x)")) != plain);
}

TEST_CASE("a print that cannot be made is refused, and a source may keep the name for itself", "[Api]") {
  const auto refusalOf = [](std::string_view body) {
    return errorOf([&] { parsed(function(kPrintParameters, body)); });
  };
  CHECK_CONTAINS(refusalOf("print(f'{X[0]:q}')"), "test.tir:3:5: error: the format 'q' is not supported for float32");
  CHECK_CONTAINS(refusalOf("print(f'{X[0]:99999999}')"), "is not supported");
  CHECK_CONTAINS(refusalOf("print(f'{X[0]')"), "never closed");
  CHECK_CONTAINS(refusalOf("print(1, end='')"), "not 'end'");
  CHECK_CONTAINS(refusalOf("print([X] * 65)"), "the limit of 256");
  CHECK_CONTAINS(refusalOf("x = print(1)"), "a statement of its own");
  const Module own = parsed("@T.inline\ndef print(X):\n  X[0] = 7\n" + function(kPrintParameters, "print(X)"));
  CHECK(valuesOf(runOnReference(own, {tensor(kFloat32, {0, 0, 0, 0})})[0])[0] == 7);
}

} // namespace tirc::test
