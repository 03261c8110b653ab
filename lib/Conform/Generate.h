#pragma once

#include "Conform/Case.h"

#include <fmt/format.h>
#include <functional>
#include <random>

namespace tirc::conform {

/// A program that is defined and free of races whatever its inputs, and whose results are exact.
Case generatedCase(uint64_t seed);

/// Takes out statements and operands for as long as `stillFails` agrees, and at most `attempts` times.
Case shrink(Case failing, const std::function<bool(const Case&)>& stillFails, int attempts);

/// Each draw must be a statement of its own, so that a seed gives the same program with any C++ compiler.
class Dice {
public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }
  std::string pick(const std::vector<std::string>& options) { return options[below(options.size())]; }
  /// Picks a format string, and fills it.
  template <typename... Args> std::string form(const std::vector<std::string>& options, const Args&... args) {
    return fmt::format(fmt::runtime(pick(options)), args...);
  }

private:
  std::mt19937_64 random_;
};

/// Threads that branch, loop, and talk through shared memory.
std::string threadProgram(Dice& dice, int statements, int depth);
/// Arithmetic across all the integer types, at their edges.
std::string expressionProgram(Dice& dice);
/// Plain loops for the scheduler: maps, stencils, reductions and products.
std::string loopProgram(Dice& dice);

} // namespace tirc::conform
