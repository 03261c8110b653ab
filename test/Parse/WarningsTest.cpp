#include "Harness/Shell.h"
#include "tirc/Compiler.h"
#include "tirc/tirc.h"

namespace tirc::test {
namespace {

constexpr const char* kTypedBuffers =
    R"(F: T.Buffer((4,), "float32"), U: T.Buffer((4,), "uint32"), L: T.Buffer((4,), "int64"), n: T.int64)";

/// One line for each warning. The body starts on line 3.
std::string warningsOf(std::string_view body) {
  std::string heard;
  const Compiler compiler{.warning = [&](Location where, const std::string& text) {
    heard += fmt::format("{}:{}: {}\n", where.line, where.column, text);
  }};
  const std::string printed = compiler.parse(function(kTypedBuffers, body)).print();
  const std::string ofSource = std::exchange(heard, {});
  static_cast<void>(compiler.parse(printed));
  CHECK(heard.empty()); // Printed IR says what it means.
  return ofSource;
}

} // namespace

TEST_CASE("there is a warning where Python would give another result", "[Parse]") {
  CHECK(warningsOf("F[0] = n / 2").starts_with("3:14: '/' on integers truncates"));
  CHECK(warningsOf("F[0:3] = F[2:5]").starts_with("3:16: this slice reaches outside"));
  CHECK(warningsOf("F[0:2] = F[1:5:2]").empty());
  CHECK(warningsOf("L[0] /= 2").starts_with("3:5: '/' on integers"));
  CHECK(warningsOf("s = 0\ns = s + F[0]").starts_with("4:5: 's' is int32"));
  CHECK(warningsOf("s = 0\ns += L[0]").starts_with("4:5: 's' is int32"));
  CHECK(warningsOf("s = 1\ns = 0.5").starts_with("4:5: 's' is int32"));
  CHECK(warningsOf("s = False\ns += 1").starts_with("4:5: 's' is bool"));
  CHECK(warningsOf("s = T.float16(0)\ns += F[0]").starts_with("4:5: 's' is float16"));
  CHECK(warningsOf("U[0] = U[1] * 2654435761").starts_with("3:19: the literal 2654435761 makes"));
  CHECK(warningsOf("U[0] ^= 0x9E3779B9").starts_with("3:13: the literal"));
  CHECK(warningsOf("for n in range(4):\n  L[n] = 0\nL[0] = n").starts_with("3:9: this 'n' is a new name"));
  CHECK(
      warningsOf("for i in range(4):\n  if n > 0:\n    i = 0\n  L[i] = 1").starts_with("5:9: this 'i' is a new name"));
  CHECK(warningsOf("X = F\nfor i in range(2):\n  X = U\nX[0] = 1").starts_with("5:7: this 'X' is a new name"));
  CHECK(warningsOf("for t in range(4):\n  U[t] = L[t]\n  U, L = L, U").starts_with("5:7: this 'U' is a new name"));
  CHECK(warningsOf("p = (0, 1)\nfor t in range(4):\n  p = (p[1], t)").starts_with("5:7: this 'p' is a new name"));
  CHECK(warningsOf("d = n or 1").starts_with("3:11: 'or' gives a bool"));
  CHECK(warningsOf("F[0] = U[0] > -1").starts_with("3:17: this comparison is unsigned"));
  CHECK(occurrences(warningsOf("@T.inline\ndef f(x):\n  return x / 2\nL[0] = f(n) + f(L[1])"), "\n") == 1);
}

TEST_CASE("there is none where the two agree, or the source is explicit", "[Parse]") {
  for (const char* body : {
           "F[0] = 1 / 4 + F[1] / n + T.truncdiv(n, 2) + n // 2",
           "s = 0.0\ns += n\ns += F[0]",
           "s = 0\ns = 2.0\ns += n\ns = T.int32(F[0])",
           "s: T.int32 = 0\ns += L[0]",
           "L[0] = F[0]",
           "if n or U[0] > 1 or L[0] > -1:\n  L[0] = 0",
           "for i in range(4):\n  F = T.decl_buffer((2, 2), data=F.data)\n  F[0, 0] = 1\nF[0] = 2",
           "U[0] = U[1] * T.uint32(2654435761) + 7\nL[0] = L[1] + U[0] * 5000000000\nF[0] = U[0] < 4000000000",
           "k = 1\nL[k] = 0\nfor k in range(4):\n  L[k] = 0",
           "k = 1\nfor k in range(4):\n  L[k] = 0\nk = 2\nL[k] = 0",
           "@T.inline\ndef clear():\n  for i in range(4):\n    L[i] = 0\nfor i in range(4):\n  clear()\n  F[i] = 0",
       }) {
    INFO(body);
    CHECK(warningsOf(body).empty());
  }
}

TEST_CASE("warnings reach the command line and the C API", "[Parse]") {
  const std::string text = function(kTypedBuffers, "F[0] = n / 2");
  const Shell shell;
  shell.write("half.tir", text);
  CHECK(shell.run("tirc half.tir -o half.spv") == 0);
  CHECK(shell.read("stderr").starts_with("half.tir:3:14: warning: '/' on integers"));
  CHECK(occurrences(shell.read("stderr"), "warning") == 1);

  tirc_compiler* compiler = nullptr;
  tirc_module* module = nullptr;
  std::string heard;
  REQUIRE(tirc_compiler_create(&compiler) == nullptr);
  const tirc_warning note = [](void* user, uint32_t line, uint32_t column, const char* message) {
    *static_cast<std::string*>(user) += fmt::format("{}:{}: {}", line, column, message);
  };
  tirc_compiler_set_warning(compiler, note, &heard);
  CHECK(tirc_parse(compiler, text.data(), text.size(), nullptr, &module) == nullptr);
  CHECK(heard.starts_with("3:14: '/' on integers"));
  tirc_module_release(module);
  tirc_compiler_release(compiler);
}

} // namespace tirc::test
