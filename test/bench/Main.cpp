#include "Benchmarks.h"
#include "BundledVulkan.h"

#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

int main(int argc, char** argv) try {
  tirc::offerBundledVulkan();
  const std::string_view name = argc > 1 ? argv[1] : "";
  const int rounds = argc > 2 ? std::stoi(argv[2]) : 30;
  if (name == "glsl")
    tirc::bench::againstGlsl(rounds);
  else if (name == "recording")
    tirc::bench::recording(rounds);
  else
    throw std::runtime_error("usage: tirc_bench glsl|recording [ROUNDS]");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "tirc_bench: %s\n", error.what());
  return 1;
}
