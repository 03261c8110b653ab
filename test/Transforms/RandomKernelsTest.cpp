#include "Conform/Generator/Generate.h"
#include "Conform/Trial.h"
#include "Harness/Case.h"

namespace tirc::test {

TEST_CASE("random kernels mean the same after lowering", "[Transforms]") {
  for (uint32_t seed = 0; seed < repetitions(60); ++seed) {
    conform::Dice dice(seed);
    const std::string text = conform::threadProgram(dice, 5, 3);
    INFO("seed " << seed << ":\n" << text);
    const Case kernel(text);
    checkSameResults(runOnReference(runPasses(kernel.module, loweringPipeline(true), {}), kernel.arguments),
                     kernel.expected);
    kernel.checkOnCpu();
    if (seed % 6 == 0)
      kernel.checkOnVulkan({});
  }
}

TEST_CASE("generated programs of every kind mean the same under every preset", "[Transforms]") {
  constexpr std::array kPresets{"desktop", "mobile", "minimal,int64=true", "desktop,hardware=software,subgroup_size=8"};
  conform::Subject cpu(std::nullopt, std::nullopt);
  for (uint32_t seed = 0; seed < repetitions(2 * kPresets.size() * conform::generatedKindCount()); ++seed) {
    const conform::Case generated = conform::generatedCase(seed);
    const char* preset = kPresets[seed / conform::generatedKindCount() % kPresets.size()];
    INFO("seed " << seed << " on " << preset << ":\n" << generated.source);
    if (generated.directive("tolerance").empty()) {
      const Case program(generated.source);
      program.checkSchedule(preset, {});
      program.checkOnCpu();
      continue;
    }
    // Attention rounds its weights ahead of their division, so its programs say how far they may differ.
    conform::Subject lowered = conform::Subject::simulating(Target::parse(preset));
    for (conform::Subject* subject : {&lowered, &cpu}) {
      const conform::Outcome outcome = conform::runCase(generated, *subject);
      INFO(outcome.message);
      CHECK(outcome.status == conform::Status::Passed);
    }
  }
}

} // namespace tirc::test
