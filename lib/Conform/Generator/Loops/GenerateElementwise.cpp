// Elementwise programs, for which one tensor may be an input and an output, and near misses for which it may not: a
// read of a neighbour, a read after the write, and a temporary that inlining would turn into such a read.

#include "Conform/Generator/Generate.h"

#include <array>

namespace tirc::conform {
namespace {

/// Writes Y and Z from X and W. All four have rows of four elements.
class ElementwiseWriter {
public:
  explicit ElementwiseWriter(Dice& dice) : dice_(dice) {}

  std::string program() {
    rows_ = dice_.pick({"1", "37", "256", "n", "n"});
    const std::string type = dice_.pick({"int32", "int32", "int32", "int16", "int8"});
    code_.line("# args: n={}", dice_.pick({"0", "5", "300"}));
    code_.line("@T.prim_func");
    const std::string buffer = fmt::format(R"(T.Buffer(({}, 4), "{}"))", rows_, type);
    code_.open("def main(X: {0}, W: {0}, Y: {0}, Z: {0})", buffer);
    if (rows_ == "n")
      code_.line("n = T.int32()");
    code_.line(R"(U = T.alloc_buffer(({}, 4), "{}"))", rows_, type);
    code_.line(R"(S = T.alloc_buffer(({},), "{}"))", rows_, type);
    if (dice_.oneIn(2)) {
      map("U");
      sources_.emplace_back("U");
    }
    nest("Y");
    if (dice_.oneIn(2))
      nest(dice_.pick({"Y", "Z", "Z"}));
    return code_.text;
  }

private:
  /// Mostly the element that is being written.
  std::string operand(const std::string& column) {
    const std::string source = dice_.pick(sources_);
    if (!dice_.oneIn(6))
      return fmt::format("{}[i, {}]", source, column);
    return dice_.form({"{0}[(i + 1) % {1}, {2}]", "{0}[{1} - 1 - i, {2}]", "{0}[i // 2, {2}]", "{0}[0, {2}]",
                       "{0}[i, 3 - {2}]", "{0}[i, 0]", "{0}[i, T.Cast(\"int32\", W[i, {2}]) % 4]"},
                      source, rows_, column);
  }

  std::string value(const std::string& column = "j") {
    const std::string left = operand(column);
    const std::string right = operand(column);
    return dice_.form({"{0} + 1", "{0} * 3 - {1}", "T.max({0}, {1})", "{0}"}, left, right);
  }

  void openGrid() { code_.open("for i, j in T.grid({}, 4)", rows_); }

  void map(const std::string& target) {
    openGrid();
    code_.line("{}[i, j] = {}", target, value());
    code_.close();
  }

  void twoStores(const std::string& target) {
    openGrid();
    code_.line("held = {}", value());
    code_.line("{}[i, j] = held + 2", target);
    code_.line("{}[i, j] = {}", target == "Y" ? "Z" : "Y", dice_.oneIn(3) ? value() : "held * 5");
    code_.close();
  }

  void branches(const std::string& target) {
    openGrid();
    code_.open("if {} > 0", operand("j"));
    code_.line("{}[i, j] = {}", target, value());
    code_.close();
    code_.open("else");
    code_.line("{}[i, j] = {}", target, value());
    code_.close();
    code_.close();
  }

  /// A pixel's channels, from values that were read first and from what is read between the stores.
  void channels(const std::string& target) {
    code_.open("for i in range({})", rows_);
    code_.line("mixed = X[i, 0] + X[i, 1] - X[i, 2]");
    for (const char* column : {"0", "1", "2", "3"})
      code_.line("{}[i, {}] = {}", target, column, dice_.oneIn(2) ? "mixed" : "mixed + " + operand(column));
    code_.close();
  }

  void afterTotals(const std::string& target) {
    code_.open("for i in range({})", rows_);
    code_.line("S[i] = 0");
    code_.open("for j in range(4)");
    code_.line("S[i] = S[i] + {}", operand("j"));
    code_.close();
    code_.close();
    openGrid();
    code_.line("{}[i, j] = {} - S[i]", target, operand("j"));
    code_.close();
  }

  void runningSum(const std::string& target) {
    openGrid();
    code_.line("{0}[i, j] = T.if_then_else(i > 0, {0}[i - 1, j], X[i, j]) + {1}", target, operand("j"));
    code_.close();
  }

  /// Through flat views, with a row pitch that may make rows share an element.
  void flat(const std::string& target) {
    for (const std::string& name : {std::string("X"), target})
      code_.line("flat_{0} = T.decl_buffer(({1} * 4,), X.dtype, data={0}.data)", name, rows_);
    const std::string pitch = dice_.pick({"4", "4", "3"});
    openGrid();
    code_.line("flat_{0}[i * {1} + j] = flat_X[i * {1} + j] + 7", target, pitch);
    code_.close();
  }

  void nest(const std::string& target) {
    constexpr std::array kForms{&ElementwiseWriter::map,        &ElementwiseWriter::map,
                                &ElementwiseWriter::twoStores,  &ElementwiseWriter::branches,
                                &ElementwiseWriter::channels,   &ElementwiseWriter::afterTotals,
                                &ElementwiseWriter::runningSum, &ElementwiseWriter::flat};
    (this->*kForms[dice_.below(kForms.size())])(target);
  }

  Dice& dice_;
  Listing code_;
  std::string rows_;
  std::vector<std::string> sources_{"X", "X", "W"};
};

} // namespace

std::string elementwiseProgram(Dice& dice) { return ElementwiseWriter(dice).program(); }

} // namespace tirc::conform
