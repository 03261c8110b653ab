// Plain loops on short vectors of integers: swizzles, slices and products, in maps, totals, scans and scatters. Its
// near misses read lanes that the same statement writes, or that another iteration does.

#include "Conform/Generator/Generate.h"

namespace tirc::conform {
namespace {

class VectorWriter {
public:
  explicit VectorWriter(Dice& dice) : dice_(dice), size_(dice.pick({"7", "300", "n"})) {}

  std::string program() {
    code_.line("# args: n={}", dice_.pick({"1", "40", "300"}));
    code_.line("@T.prim_func");
    code_.open(R"(def main(P: T.Buffer(({0}, 4), "int32"), V: T.Buffer(({0},), "int32x3"), )"
               R"(M: T.Buffer((3, 3), "int32"), H: T.Buffer((8, 3), "int32")))",
               size_);
    if (size_ == "n")
      code_.line("n = T.int32()");
    code_.line("total = {}", dice_.pick({"T.vector(0, 1, 2)", "H[1, :]", "T.int32x3(5)"}));
    for (size_t loops = 1 + dice_.below(2); loops > 0; --loops) {
      code_.open("for i in range({})", size_);
      code_.line("v = {}", value(2));
      for (size_t statements = 1 + dice_.below(3); statements > 0; --statements)
        statement();
      code_.close();
    }
    code_.line("H[7, 0:3] = total");
    return code_.text;
  }

private:
  std::string value(int depth) {
    if (depth == 0 || dice_.oneIn(4))
      return dice_.pick(
          {"P[i, 0:3]", "P[i, 1:4]", "P[i, :].wyx", "V[i]", "V[i].bgr", "M[0:3, i % 3]", "T.vector(i, 1, -2)"});
    const std::string x = value(depth - 1);
    const std::string y = value(depth - 1);
    return dice_.form({"({0} + {1})", "T.cross({0}, {1})", "T.clamp({0}, -9, T.abs({1}))", "(T.sign({0}) * {1})",
                       "T.vector(T.dot({0}, {1}), {0}.zx)", "(M @ {0} - {1})", "T.mix({0}, {1}, {0} < 3)",
                       "T.mul_hi({0} * 77777777, {1} * 999)", "({0} if i % 3 == 0 else {1})", "({0} * {1}[i % 3])"},
                      x, y);
  }

  void statement() {
    const std::string x = value(1);
    code_.line("{}",
               dice_.form({"total += v + {0}", "total = T.max(total, v ^ {0})", "total.zx += {0}.xy",
                           "H[2, :] += v - {0}", "H[P[i, 3] % 7, 0:3] += {0}", "V[i] = total + v - {0}",
                           "V[i].zy = v.xy * {0}.x", "P[i, 0:3] = {0} + v", "v.yz = v.zx + {0}.x", "v[i % 3] = {0}.y",
                           // Near misses.
                           "total = total.yzx + {0}", "H[2, :] = H[2, :].zxy + {0}", "P[i, 1:4] += P[i, 0:3] * {0}",
                           "P[i // 2, 0:3] = v + {0}", "H[H[0, 0] % 2, :] += {0}"},
                          x));
  }

  Dice& dice_;
  std::string size_;
  Listing code_;
};

} // namespace

std::string vectorProgram(Dice& dice) { return VectorWriter(dice).program(); }

} // namespace tirc::conform
