#include "Compiler/Compile.h"
#include "IR/Printer.h"
#include "Parse/Parser.h"

#include <cstdio>
#include <cstdlib>

/// A source is either refused with a reason or compiled to valid SPIR-V.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const tirc::Module module = tirc::parse({reinterpret_cast<const char*>(data), size}, "fuzz.tir");
    tirc::print(module);
    tirc::compile(module, {.target = tirc::Target::parse(size % 4 == 0 ? "minimal" : "desktop,subgroup_size=8")});
  } catch (const tirc::Error& error) {
    const std::string text = error.render();
    if (std::string_view(error.what()).starts_with("internal error")) {
      std::fputs(text.c_str(), stderr);
      std::abort();
    }
  }
  return 0;
}
