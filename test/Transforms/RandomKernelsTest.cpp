#include "Harness/Case.h"

#include <random>

namespace tirc::test {
namespace {

/// Writes kernels whose meaning is defined whatever their inputs. Each draw is a statement of its own, so that a seed
/// gives the same kernel with any C++ compiler.
class Generator {
public:
  explicit Generator(uint32_t seed) : random_(seed) {}

  std::string kernel() {
    indexType_ = pick({"int32", "int64"});
    std::string body =
        fmt::format("S = T.alloc_buffer((2, 32), \"int32\", scope=\"shared\")\nL = T.alloc_buffer((8,), \"int32\", "
                    "scope=\"local\")\n"
                    "b = T.launch_thread(\"blockIdx.x\", T.{0}(2))\ny = T.launch_thread(\"threadIdx.y\", T.{0}(4))\n"
                    "x = T.launch_thread(\"threadIdx.x\", T.{0}(8))\nt = y * 8 + x\n"
                    "for z in range(8):\n  L[z] = z\n  S[z % 2, t] = A[t + z]\n",
                    indexType_);
    for (int i = 0; i < 5; ++i)
      body += statement("", 3);
    body += "for z in range(8):\n  R[b, t, z] = R[b, t, z] + L[z] + S[z % 2, (t + z) % 32]";
    return "# args: n=11\n" +
           function(
               fmt::format("A: T.Buffer((64,), \"int32\"), R: T.Buffer((2, 32, 8), \"int32\"), n: T.{}", indexType_),
               body);
  }

private:
  uint32_t below(size_t count) { return static_cast<uint32_t>(random_() % count); }
  std::string pick(const std::vector<std::string>& options) { return options[below(options.size())]; }

  std::string index(int depth) {
    if (depth == 0)
      return below(4) == 0 ? pick({"1", "3", "-5", "8", "1000000007"}) : pick(vars_);
    const std::string left = index(depth - 1);
    const std::string constant = pick({"2", "3", "4", "6", "8", "16", "32"});
    const std::string right = index(static_cast<int>(below(static_cast<size_t>(depth))));
    const std::string form =
        pick({"({0} + {2})", "({0} - {2})", "({0} * {1} + {2})", "({0} * {1} + {2})", "({0} // {1})", "({0} % {1})",
              "({0} * {2})", "T.min({0}, {2})", "T.max({0}, {2})", "({0} // {1} * {1} + {0} % {1})",
              "T.truncmod({0}, {1})", "({0} & {2})", "T.Cast(\"int64\", {0})",
              "T.Cast(\"int32\", T.Cast(\"int8\", {0}))", "({0} // {1} % 4 * {1} + {0} % {1})"});
    return fmt::format(fmt::runtime(form),
                       left.find_first_not_of("-0123456789") == std::string::npos ? "(n + " + left + ")" : left,
                       constant, right);
  }

  std::string condition() {
    const std::string left = below(4) == 0 ? value(1) : index(2);
    const std::string comparison = pick({" < ", " <= ", " > ", " == ", " != "});
    return "x + " + left + comparison + index(1);
  }

  std::string value(int depth) {
    const std::string position = "x * 0 + " + index(2);
    if (depth == 0)
      return fmt::format(fmt::runtime(pick({"A[({}) % 64]", "S[0, ({}) % 32]", "S[1, ({}) % 32]", "L[({}) % 8]",
                                            "T.Cast(\"int32\", {})", "S[0, t]", "R[b, t, ({}) % 8]"})),
                         position);
    const std::string left = value(depth - 1);
    const std::string right = value(depth - 1);
    return below(4) == 0 ? fmt::format("T.if_then_else({} > 9, {}, {})", position, left, right)
                         : fmt::format("({} {} {})", left, pick({"+", "-", "^"}), right);
  }

  std::string statement(const std::string& indent, int depth) {
    const uint32_t kind = below(depth == 0 ? 3 : 7);
    if (kind < 3) {
      // No two threads store to one element.
      const std::string target = pick(
          {"S[0, t]", "S[1, 31 - t]", "S[0, x * 4 + y]", "S[1, (t * 5 + 3) % 32]", "L[({}) % 8]", "R[b, t, ({}) % 8]"});
      const std::string place = fmt::format(fmt::runtime(target), "n + " + index(1));
      return fmt::format("{}{} = {}\n", indent, place, value(1));
    }
    const std::string inner = indent + "  ";
    std::string text = indent;
    if (kind < 5) {
      text += "if " + condition() + ":\n";
      text += statement(inner, depth - 1);
      text += below(2) == 0 ? indent + "else:\n" : "";
      return text + statement(inner, depth - 1);
    }
    const std::string var = fmt::format("i{}", vars_.size());
    const std::string range = pick({"range(3)", "T.unroll(4)", "range(n % 4)", "range(x % 3)", "range(A[t] % 3)"});
    vars_.push_back(var);
    text += fmt::format("for {} in {}:\n", var, range);
    text += statement(inner, depth - 1);
    if (below(4) == 0) {
      text += inner + "if " + condition() + ":\n";
      text += inner + pick({"  break\n", "  continue\n"});
    }
    text += statement(inner, depth - 1);
    vars_.pop_back();
    return text;
  }

  std::mt19937 random_;
  std::string indexType_;
  std::vector<std::string> vars_{"b", "x", "y", "t", "n"};
};

} // namespace

TEST_CASE("random kernels mean the same after lowering", "[Transforms]") {
  for (uint32_t seed = 0; seed < repetitions(60); ++seed) {
    const std::string text = Generator(seed).kernel();
    INFO("seed " << seed << ":\n" << text);
    const Case kernel(text);
    checkSameResults(runOnReference(runPasses(kernel.module, loweringPipeline(true), {}), kernel.arguments),
                     kernel.expected);
    kernel.checkOnCpu();
    if (seed % 6 == 0)
      kernel.checkOnVulkan({});
  }
}

} // namespace tirc::test
