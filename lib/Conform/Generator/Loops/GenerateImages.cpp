// Loops that store to an image channel by channel, in the forms that gather-channels and bind-images take, and in near
// misses of them. Every value is a small multiple of an eighth, which the float formats hold exactly.

#include "Conform/Generator/Generate.h"

namespace tirc::conform {
namespace {

/// Something to store at channel `channel` of the texel (y, x) of level `level`.
std::string texelValue(Dice& dice, std::string_view channel, std::string_view level) {
  return dice.form({"A[y, x, {0}]", "A[x % 5, y, 3 - {0}] + 1.0", "R[{1}, y, x, {0}] + A[y, x, 0]",
                    "R[{1}, y, x, 3 - {0}]", "R[{1} - 1, y, x, {0}] * 2.0", "R[{1}, y // 2, x // 2, {0}]",
                    "T.sample(R.level({1} - 1), A[y, x, 0], 0.25, filter=\"nearest\", address=\"repeat\").y"},
                   channel, level);
}

void storeChannels(Dice& dice, Listing& out, std::string_view level) {
  const auto store = [&](const std::string& channel) {
    const std::string value = texelValue(dice, channel, level);
    out.line("R[{}, y, x, {}] = {}", level, channel, value);
  };
  switch (dice.below(5)) {
  case 0: return store(std::to_string(dice.below(4)));
  case 1: return out.line("R[{}, y, x, {}] = A[y, x, 0]", level, dice.pick({"0:4", "0:3", "1:3", "0:4:2"}));
  default: break;
  }
  out.open("for c in range({})", dice.pick({"4", "4", "3", "1, 4"}));
  const bool isGuarded = dice.oneIn(3);
  if (isGuarded)
    out.open("if {}", dice.pick({"c < 2", "A[y, x, c] > 0.0", "x > 0"}));
  store("c");
  if (isGuarded)
    out.close();
  if (isGuarded && dice.oneIn(2)) {
    out.open("else");
    store(dice.pick({"c", "0"}));
    out.close();
  }
  out.close();
}

} // namespace

std::string imageProgram(Dice& dice) {
  Listing out;
  const std::string format = dice.pick({"rgba16f", "rgba32f"});
  out.line("@T.prim_func");
  out.open(R"(def main(A: T.Buffer((5, 9, 4), format="{0}"), R: T.Buffer((3, 10, 18, 4), format="{0}")))", format);
  const std::string level = dice.pick({"1", "2", "k"});
  if (level == "k")
    out.open("for k in range(1, 3)");
  out.open("for y, x in T.grid(10 >> {0}, 18 >> {0})", level);
  for (size_t left = 1 + dice.below(3); left > 0; --left)
    storeChannels(dice, out, level);
  return out.text;
}

} // namespace tirc::conform
