// How the command line finds imports, and what it does with printed lines.

#include "Harness/Shell.h"

namespace tirc::test {
namespace {

void writeImportingSource(const Shell& shell) {
  REQUIRE(shell.run("mkdir src 'my lib' other") == 0);
  shell.write("src/main.tir", "from near import X\nfrom far import Y\n" +
                                  function(R"(R: T.Buffer((1,), "int32"))", "R[0] = X + Y\nprint(\"sum\", X + Y)"));
  shell.write("src/near.tir", "X = 1\n");
  shell.write("my lib/near.py", "X = 2\n");
  shell.write("my lib/far.py", "from base import Z\nY = Z * 10\n");
  shell.write("my lib/base.py", "Z = 4\n");
  shell.write("other/far.py", "Y = 500\n");
}

} // namespace

TEST_CASE("an import is looked for beside its importer, and then on the path", "[tools]") {
  const Shell shell;
  writeImportingSource(shell);
  for (const char* device : {"reference", "cpu", "vulkan"})
    CHECK(shell.output(fmt::format("tirc run src/main.tir -I 'my lib' -I other --device {}", device))
              .starts_with("sum 41\nR: "));
  CHECK(shell.output("tirc run -Iother src/main.tir --no-print").starts_with("R: "));
  CHECK_CONTAINS(shell.output("cd src && tirc opt - -I ../other <main.tir"), "501");
  CHECK(shell.run("tirc src/main.tir -o out.spv") == 1);
  CHECK(shell.read("stderr").starts_with("src/main.tir:2:17: error: 'Y' comes from the module 'far'"));
  shell.write("other/far.py", "Y = T.int32(9) / 2\n");
  CHECK(shell.run("tirc src/main.tir -I other -o out.spv") == 0);
  CHECK(shell.read("stderr").starts_with("other/far.py:1:16: warning: "));
}

TEST_CASE("a depfile lists each file that was read", "[tools]") {
  const Shell shell;
  writeImportingSource(shell);
  REQUIRE(shell.run("tirc src/main.tir -I 'my lib' -o 'a$.spv' --depfile a.d") == 0);
  CHECK(shell.read("a.d") == "a$$.spv: src/main.tir src/near.tir my\\ lib/far.py my\\ lib/base.py\n");
  CHECK(shell.run("tirc src/main.tir -I other --emit json --depfile b.d") == 1);
  CHECK(shell.run("tirc src/main.tir -I other -o other/far.py") == 1);
  CHECK(shell.run("tirc src/main.tir -I other -o b.spv --depfile src/near.tir") == 1);
  CHECK(shell.read("other/far.py") + shell.read("src/near.tir") == "Y = 500\nX = 1\n");
}

} // namespace tirc::test
