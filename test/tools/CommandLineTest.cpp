#include "Harness/Npy.h"
#include "Harness/Shell.h"

#include <sstream>

namespace tirc::test {

TEST_CASE("a program is compiled, then run from the file alone", "[tools]") {
  const Shell shell;
  shell.write("x.npy", encodeNpy(*tensor(kFloat32, {1, 2, 3})));
  REQUIRE(shell.run("tirc - -o saxpy.spv < examples/saxpy.tir") == 0);
  for (const char* what : {"saxpy.spv", "examples/saxpy.tir --device reference",
                           "examples/saxpy.tir --target minimal --device vulkan:0"}) {
    REQUIRE(shell.run(fmt::format("tirc run {} --arg a=2.5 --arg 1=x.npy --arg Y=x.npy --out Y=y.npy", what)) == 0);
    CHECK(valuesOf(std::make_shared<HostTensor>(decodeNpy(shell.read("y.npy")))) == std::vector<double>{3.5, 7, 10.5});
  }
}

TEST_CASE("each output form is written", "[tools]") {
  const Shell shell;
  CHECK_CONTAINS(shell.output("tirc examples/saxpy.tir --emit spvasm -g"), "OpLine");
  CHECK_CONTAINS(shell.output("tirc examples/saxpy.tir --emit json"), "\"workgroup\"");
  CHECK_CONTAINS(shell.output("tirc examples/saxpy.tir --emit tir | tirc - --emit spvasm"), "OpEntryPoint");
  CHECK_CONTAINS(shell.output("tirc examples/saxpy.tir --emit header -o my-kernel.h && cat my-kernel.h"),
                 "uint32_t tirc_my_kernel[");
  CHECK(!contains(shell.output("tirc examples/saxpy.tir --strip -o -"), "tirc.plan"));
  CHECK_CONTAINS(shell.output("tirc opt --list-passes"), "split-host-device");
  CHECK_CONTAINS(shell.output("tirc opt examples/saxpy.tir --passes lower-blocks,simplify --time-passes 2>&1"),
                 "ms  simplify");
  CHECK_CONTAINS(shell.output("tirc bench examples/saxpy.tir --arg a=2 --arg n=1000 --json --repeats 2"),
                 "\"best_ms\"");
  CHECK_CONTAINS(
      shell.output("tirc devices --json > device.json && tirc examples/saxpy.tir --target device.json --emit json"),
      "main_kernel");
}

TEST_CASE("export says where to get the command that has it", "[tools]") {
  const Shell shell;
  for (const char* command : {"tirc export model.onnx -o model.tir", "tirc export --help"}) {
    CHECK(shell.run(command) == 1);
    CHECK_CONTAINS(shell.read("stderr"), "pip install '.[onnx]'");
  }
}

TEST_CASE("a schedule is printed, edited or tuned, and then used", "[tools]") {
  const Shell shell;
  const std::string run = "tirc run examples/softmax.tir --arg X=examples/x.npy";
  const std::string expected = shell.output(run);
  CHECK(shell.output("tirc opt examples/softmax.tir --passes schedule | tirc run - --arg X=examples/x.npy") ==
        expected);
  CHECK_CONTAINS(shell.output("tirc tune examples/softmax.tir --arg n=512 --tuning best.json --seconds 0.01"),
                 "schedules tried");
  CHECK(shell.output(run + " --tuning best.json") == expected);
  CHECK(!contains(shell.read("stderr"), "remark"));
  CHECK_CONTAINS(shell.output("tirc examples/saxpy.tir --tuning best.json -o out.spv 2>&1"),
                 "nothing in it was tuned for this source");
  shell.write("notes", "mine");
  CHECK(shell.run("tirc tune examples/softmax.tir --arg n=512 --tuning notes") == 1);
  CHECK(shell.read("notes") == "mine");
}

TEST_CASE("bad input exits with 1 and leaves an earlier output as it was", "[tools]") {
  const Shell shell;
  shell.write("out", "earlier");
  shell.write("bad.tir", function("n: T.int32", "m = k"));
  CHECK(shell.run("tirc bad.tir -o out") == 1);
  CHECK(shell.read("stderr").starts_with("bad.tir:3:9: error: "));
  CHECK(shell.run("tirc missing.tir -o out") == 1);
  CHECK(shell.run("tirc bad.tir -o bad.tir") == 1);
  CHECK(shell.run("tirc run examples/saxpy.tir --arg a=two --out Y=out") == 1);
  CHECK(shell.run("tirc run examples/saxpy.tir --arg a=2 --arg X=bad.tir --out Y=out") == 1);
  CHECK(shell.run("tirc run examples/table.tir --out 0=out --out 0=no/such/folder") == 1);
  CHECK(shell.run("VK_DRIVER_FILES=/nowhere VK_ICD_FILENAMES=/nowhere tirc run examples/table.tir --device vulkan "
                  "--out 0=out") == 1);
  CHECK(shell.read("out") == "earlier");
}

TEST_CASE("bad usage exits with 2", "[tools]") {
  const Shell shell;
  for (const char* command : {"tirc", "tirc examples/saxpy.tir", "tirc --nonsense", "tirc run", "tirc opt",
                              "tirc run x --arg 5", "tirc run x --device gpu"})
    CHECK(shell.run(command) == 2);
}

TEST_CASE("the commands in the manual work", "[tools]") {
  for (const char* page :
       {"docs/commands.md", "docs/scheduling.md", "docs/conformance.md", "docs/models.md", "docs/analyze.md"}) {
    const Shell shell;
    std::istringstream lines(readFile(fmt::format("{}/{}", TIRC_SOURCE_DIR, page)));
    for (std::string line; std::getline(lines, line);)
      if (line.starts_with("tirc ") && !contains(line, "resnet")) // That needs TVM and PyTorch.
        CHECK(shell.run(line) == 0);
  }
}

TEST_CASE("every example runs, and prints what the reference executor does", "[tools]") {
  const Shell shell;
  for (const fs::path& path : filesIn("examples", ".tir")) {
    const std::string text = readFile(path.string());
    const size_t start = text.find("tirc run ");
    REQUIRE(start != std::string::npos);
    const std::string command = text.substr(start, text.find('\n', start) - start);
    const std::string printed = shell.output(command);
    CHECK_CONTAINS(printed, "]");
    CHECK(printed == shell.output(command + " --device reference"));
  }
}

} // namespace tirc::test
