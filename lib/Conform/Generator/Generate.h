#pragma once

#include "Conform/Case.h"

#include <fmt/format.h>
#include <functional>
#include <random>

namespace tirc::conform {

/// A program that is defined and free of races whatever its inputs, and whose results are exact unless it
/// states a tolerance.
Case generatedCase(uint64_t seed);
/// So many seeds in a row give every kind of program.
size_t generatedKindCount();

/// Takes out statements and operands for as long as `stillFails` agrees, and at most `attempts` times.
Case shrink(Case failing, const std::function<bool(const Case&)>& stillFails, int attempts);

/// Each draw must be a statement of its own, so that a seed gives the same program with any C++ compiler.
class Dice {
public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }
  bool oneIn(size_t count) { return below(count) == 0; }
  std::string pick(const std::vector<std::string>& options) { return options[below(options.size())]; }
  /// Picks a format string, and fills it.
  template <typename... Args> std::string form(const std::vector<std::string>& options, const Args&... args) {
    return fmt::format(fmt::runtime(pick(options)), args...);
  }

private:
  std::mt19937_64 random_;
};

/// Source text, written line by line.
class Listing {
public:
  template <typename... Args> void line(fmt::format_string<Args...> format, Args&&... args) {
    text += std::string(2 * depth, ' ') + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  /// A line that ends in a colon. Those after it are inside it, until `close`.
  template <typename... Args> void open(fmt::format_string<Args...> format, Args&&... args) {
    line("{}:", fmt::format(format, std::forward<Args>(args)...));
    ++depth;
  }

  void close() { --depth; }

  std::string text;
  size_t depth = 0;
};

// One kind of program each, in a file of its own.

/// Threads that branch, loop, and talk through shared memory.
std::string threadProgram(Dice& dice, int statements, int depth);
/// Arithmetic across all the integer types, at their edges.
std::string expressionProgram(Dice& dice);
/// Chains of temporaries: maps, stencils, reductions and products.
std::string loopProgram(Dice& dice);
/// Folds of every form, with predicates and odd initial values.
std::string foldProgram(Dice& dice);
/// Folds over pairs from two matrices.
std::string productProgram(Dice& dice);
/// Products with small or packed weights, and maps over small types.
std::string weightProgram(Dice& dice);
/// Convolutions of every kind.
std::string convolutionProgram(Dice& dice);
/// Chains of convolutions of every kind.
std::string convolutionChainProgram(Dice& dice);
/// Products of bytes, with zero points.
std::string byteLayerProgram(Dice& dice);
/// Products with weights of 4 or 8 bits.
std::string quantizedLayerProgram(Dice& dice);
/// Any of those three.
std::string layerProgram(Dice& dice);
/// Tile operations, in the forms that the back ends take whole and nearly so.
std::string tileProgram(Dice& dice);
/// Updates in place of neighbouring elements.
std::string inPlaceProgram(Dice& dice);
/// Elementwise programs whose outputs may be their inputs, or nearly may. X and W are read, and Y and Z are written.
std::string elementwiseProgram(Dice& dice);
/// Updates in place that are parallel by their guards, strides, bounds or scalars, or nearly are.
std::string sweepProgram(Dice& dice);
/// Loops whose bounds, scalars and conditions come from earlier loops.
std::string countProgram(Dice& dice);
/// Scans, scatters, compactions and totals beside other work, and near misses that keep their order.
std::string accumulationProgram(Dice& dice);
/// Short vectors, their swizzles and their products, in maps, totals, scans and scatters.
std::string vectorProgram(Dice& dice);
/// Imperfect and triangular nests.
std::string nestProgram(Dice& dice);
/// Quotients and remainders of symbolic sizes, in shapes and indices.
std::string shapeProgram(Dice& dice);
/// Rows whose symbolic length lies at the edge of a class of sizes.
std::string rowProgram(Dice& dice);
/// A product, a softmax and a product, or nearly that. Its results are exact only to a tolerance.
std::string attentionProgram(Dice& dice);
/// Threads that talk through global memory, and through tiles declared in loops.
std::string lockstepProgram(Dice& dice);
/// Loads and stores of each size and pattern, under conditions.
std::string accessProgram(Dice& dice);
/// Functions and inline helpers, called under conditions.
std::string helperProgram(Dice& dice);
/// Graphs with views and calls in place.
std::string graphProgram(Dice& dice);
/// Graphs that reshape tensors of symbolic shape, or nearly do.
std::string reshapeProgram(Dice& dice);
/// Stores to the channels and the mip levels of an image.
std::string imageProgram(Dice& dice);

} // namespace tirc::conform
