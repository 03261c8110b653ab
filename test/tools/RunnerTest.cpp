// tirc-run, which runs compiled programs where there is no compiler.

#include "Harness/Shell.h"

namespace tirc::test {

TEST_CASE("tirc-run gives what tirc run gives", "[tools]") {
  const Shell shell;
  shell.output("tirc examples/saxpy.tir -o saxpy.spv");
  const std::string arguments = "saxpy.spv --device cpu --arg a=-2.5 --arg X=examples/x.npy --arg 2=examples/x.npy";
  shell.output(fmt::format("tirc run {} --out Y=wanted.npy", arguments));
  CHECK(shell.output(fmt::format("tirc-run {} --out Y=-", arguments)) == shell.read("wanted.npy"));
  CHECK(shell.read("wanted.npy") != shell.read("examples/x.npy"));
  CHECK_CONTAINS(shell.output("tirc-run --devices"), "cpu: ");
}

TEST_CASE("tirc-run refuses bad arguments, and writes nothing", "[tools]") {
  const Shell shell;
  shell.output("tirc examples/saxpy.tir -o saxpy.spv");
  const auto refusalOf = [&](std::string_view arguments) {
    CHECK(shell.run(
              fmt::format("tirc-run saxpy.spv --device cpu --arg X=examples/x.npy --out Y=y.npy {}", arguments)) == 1);
    CHECK(!fs::exists(shell.path("y.npy")));
    return shell.read("stderr");
  };
  CHECK_CONTAINS(refusalOf("--arg a=1e99"), "argument 'a' must be a value that float32 can hold");
  CHECK_CONTAINS(refusalOf("--arg a=1 --arg 0=2"), "argument 'a' is given twice");
  CHECK_CONTAINS(refusalOf("--arg b=1"), "no parameter named 'b'");
  CHECK_CONTAINS(refusalOf("--arg a=1 --out 7=z.npy"), "no tensor at position 7");
  for (const char* usage : {"", "saxpy.spv --device gpu", "saxpy.spv --arg a", "saxpy.spv --entry"})
    CHECK(shell.run(fmt::format("tirc-run {}", usage)) == 2);
}

} // namespace tirc::test
