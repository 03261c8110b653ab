// Imports, through the resolver that the caller supplies.

#include "Harness/Harness.h"
#include "tirc/Compiler.h"
#include "tirc/Runtime.h"
#include "tirc/tirc.h"

#include <map>

namespace tirc::test {
namespace {

using ModuleTexts = std::map<std::string, std::string, std::less<>>;

constexpr const char* kLighting = "from units import SCALE\n"
                                  "OFFSET = 1\n"
                                  "_HIDDEN = 2\n"
                                  "@T.inline\n"
                                  "def lit(x):\n"
                                  "  return x * SCALE + OFFSET\n";

Compiler importing(ModuleTexts texts) {
  texts.insert({{"lighting", kLighting}, {"units", "SCALE = 10\n"}});
  return {.resolveImport = [texts](std::string_view module, std::string_view) -> std::optional<ImportedFile> {
    const auto found = texts.find(module);
    if (found == texts.end())
      return std::nullopt;
    return ImportedFile{found->first + ".py", found->second};
  }};
}

std::string sourceUsing(std::string_view imports, std::string_view value) {
  return fmt::format("{}\n@T.prim_func\ndef main(n: T.int32) -> T.int32:\n  return {}\n", imports, value);
}

/// The value, where n is 3.
int64_t importedValue(std::string_view imports, std::string_view value, const ModuleTexts& texts = {}) {
  const ParsedModule module = importing(texts).parse(sourceUsing(imports, value), "main.tir");
  return module.interpret({}, {Scalar::ofInt(kInt32, 3)}).value_or(Scalar{}).asInt();
}

} // namespace

TEST_CASE("each form of import gives a module's helpers and constants", "[Api]") {
  CHECK(importedValue("from lighting import lit", "lit(n)") == 31);
  CHECK(importedValue("from lighting import (lit as f,\n  SCALE,)", "f(SCALE)") == 101);
  CHECK(importedValue("from lighting import *", "lit(OFFSET)") == 11);
  CHECK(importedValue("import numpy, lighting; import units as u", "lighting.lit(u.SCALE + lighting._HIDDEN)") == 121);
  const ModuleTexts package{{"fx.sky", "import units\nBLUE = units.SCALE + 1"}, {".near", "X = 4"}};
  CHECK(importedValue("import fx.sky", "fx.sky.BLUE + fx.sky.units.SCALE", package) == 21);
  CHECK(importedValue("from fx import sky\nfrom . import near\nfrom .near import X", "sky.BLUE * near.X + X",
                      package) == 48);
  CHECK(importedValue("from saved import X", "X", {{"saved", "\xEF\xBB\xBFX = 5\r\n"}}) == 5);
  CHECK(importedValue("from own import f", "f(n)",
                      {{"own", "from tvm.script import tir as S\n@S.inline\ndef f(x):\n  return S.max(x, 8)"}}) == 8);
}

TEST_CASE("each file has its own names, and the last definition above a use counts", "[Api]") {
  CHECK(importedValue("from lighting import lit\nSCALE = 0\nOFFSET = 0", "lit(n) + SCALE") == 31);
  CHECK(importedValue("SCALE = 2\nfrom units import SCALE", "SCALE") == 10);
  CHECK(importedValue("from units import SCALE\nSCALE = SCALE + 2", "SCALE") == 12);
  CHECK_REFUSED(importedValue("from lighting import lit", "SCALE"), "unknown name 'SCALE'");
  CHECK_REFUSED(importedValue("from lighting import *", "_HIDDEN"), "unknown name '_HIDDEN'");
  CHECK_REFUSED(importedValue("from a import X\nY = 1", "X", {{"a", "X = Y"}}), "a.py:1:5: error: unknown name 'Y'");
}

TEST_CASE("an import that tirc cannot read is passed over, unless a function needs it", "[Api]") {
  const ModuleTexts texts{{"broken", "X = 1\nY = (\n"},
                          {"driver", "N = compute()[0].y if a is b else 2\ndef plain(x):\n  return x"},
                          {"kernels", sourceUsing("", "n")},
                          {"a", "from b import Y\nX = 1"},
                          {"b", "from a import X\nY = 2"}};
  const char* all = "import math\nfrom tvm.script import tir as T\nfrom broken import *\nfrom driver import N, plain\n"
                    "from a import X\nfrom missing import Z";
  CHECK(importedValue(all, "max(n, int(math.pi) + 1)", texts) == 4);
  CHECK_REFUSED(importedValue("from broken import X", "X", texts), "broken.py:2:5: error: this '(' is never closed");
  CHECK_REFUSED(importedValue("from broken import *", "X", texts), "broken.py:2:5: ");
  CHECK_REFUSED(importedValue(all, "N", texts), "driver.py:1:1: error: 'N' gets its value from Python code");
  CHECK_REFUSED(importedValue(all, "plain(n)", texts), "mark it @T.inline");
  CHECK_REFUSED(importedValue(all, "Z", texts), "main.tir:6:21: error: 'Z' comes from the module 'missing'");
  CHECK_REFUSED(importedValue(all, "X", texts),
                "b.py:1:15: error: the imports form a cycle: a.py imports b.py imports a.py");
  CHECK_REFUSED(importedValue("from kernels import main as other", "other(n)", texts), "only helpers and constants");
  CHECK_REFUSED(importedValue("import lighting", "lighting.lid(n)"), "did you mean 'lit'");
  CHECK_REFUSED(std::ignore = Compiler().parse(sourceUsing("from units import SCALE", "SCALE")), "unknown name");
}

TEST_CASE("a chain of imports is refused past its limit", "[Api]") {
  const Compiler endless{.resolveImport = [](std::string_view module, std::string_view) {
    return std::optional(ImportedFile{std::string(module), fmt::format("from {}x import X", module)});
  }};
  CHECK_REFUSED(std::ignore = endless.parse(sourceUsing("from x import X", "X")), "nested too deep: the limit is 32");
}

TEST_CASE("errors and warnings in an imported helper name its file", "[Api]") {
  Compiler compiler =
      importing({{"checks", "@T.inline\ndef half(x):\n  assert x > 0, \"positive\"\n  return x / 2\n"}});
  std::vector<Location> warnings;
  compiler.warning = [&](Location where, const std::string&) { warnings.push_back(where); };
  const ParsedModule module =
      compiler.parse(sourceUsing("import lighting\nfrom checks import half", "half(n)"), "main.tir");
  CHECK(module.imports() == std::vector<std::string>{"lighting.py", "units.py", "checks.py"});
  REQUIRE(warnings.size() == 1);
  CHECK((warnings[0].file == 3 && warnings[0].line == 4));

  const Scalar negative = Scalar::ofInt(kInt32, -1);
  CHECK_REFUSED(module.interpret({}, {negative}), "checks.py:3:3: error: assertion failed: positive");
  const std::vector<uint32_t> saved = compiler.compile(module).words();
  const Executable executable = Executable::loadFor(
      {DeviceKind::Cpu}, [&](const Device&) { return CompiledProgram::load(std::as_bytes(std::span(saved))); });
  CHECK_REFUSED(std::ignore = executable.bind("", {negative}).run(), "checks.py:3:3: error: assertion failed");
}

TEST_CASE("the C API resolves imports", "[Api]") {
  tirc_compiler* compiler = nullptr;
  REQUIRE(tirc_compiler_create(&compiler) == nullptr);
  const auto resolve = [](void*, const char* module, const char*, tirc_imported_file* file) -> const char* {
    constexpr std::string_view kText = "@T.inline\ndef half(x):\n  return x / 2\n";
    if (std::string_view(module) == "halves")
      *file = {"halves.py", kText.data(), kText.size()};
    return std::string_view(module) == "locked" ? "no permission" : nullptr;
  };
  tirc_compiler_set_import_resolver(compiler, resolve, nullptr);
  std::string heard;
  const auto note = [](void* user, uint32_t, uint32_t, const char* text) { *static_cast<std::string*>(user) += text; };
  tirc_compiler_set_warning(compiler, note, &heard);
  const auto messageFor = [&](const char* value) {
    const std::string source = sourceUsing("import numpy\nfrom halves import half\nfrom locked import X", value);
    tirc_module* module = nullptr;
    tirc_error* error = tirc_parse(compiler, source.data(), source.size(), "main.tir", &module);
    std::string message = error != nullptr ? tirc_error_message(error) : "";
    tirc_error_release(error);
    tirc_module_release(module);
    return message;
  };
  CHECK(messageFor("half(n)").empty());
  CHECK(heard.starts_with("halves.py:3:12: '/' on integers"));
  CHECK_CONTAINS(messageFor("X"), "main.tir:3:20: error: no permission");
  tirc_compiler_release(compiler);
}

} // namespace tirc::test
