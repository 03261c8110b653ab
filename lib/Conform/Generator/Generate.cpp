#include "Conform/Generator/Generate.h"

#include <array>

namespace tirc::conform {
namespace {

std::string smallThreadProgram(Dice& dice) { return threadProgram(dice, 2, dice.oneIn(2) ? 1 : 2); }

/// Seeds take these in turn. Folds, sweeps and accumulations have the most forms, so they come up more often.
constexpr std::array kKinds{
    smallThreadProgram,  expressionProgram,   loopProgram,     foldProgram,        inPlaceProgram, nestProgram,
    foldProgram,         shapeProgram,        lockstepProgram, helperProgram,      graphProgram,   foldProgram,
    productProgram,      layerProgram,        weightProgram,   convolutionProgram, tileProgram,    reshapeProgram,
    rowProgram,          accessProgram,       countProgram,    sweepProgram,       sweepProgram,   attentionProgram,
    accumulationProgram, accumulationProgram, imageProgram,    vectorProgram};

} // namespace

size_t generatedKindCount() { return kKinds.size(); }

Case generatedCase(uint64_t seed) {
  Dice dice(seed);
  return {.name = fmt::format("generated/{}", seed), .source = kKinds[seed % kKinds.size()](dice), .isGenerated = true};
}

} // namespace tirc::conform
