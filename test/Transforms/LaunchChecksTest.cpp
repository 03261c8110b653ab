// The checks by which narrow-indices lets a launch count in 32 bits.

#include "Harness/Harness.h"

namespace tirc::test {

TEST_CASE("a histogram over two symbolic sizes runs with no 64-bit integers", "[Transforms]") {
  const Module module = parsed(function(R"(A: T.Buffer(("h", "w", 4), "int32"), H: T.Buffer((64,), "int32"))",
                                        "for y, x in T.grid(h, w):\n  H[A[y, x, 0]] += 1"));
  const Arguments arguments{tensor(kInt32, std::vector<double>(24, 5), {2, 3, 4}),
                            tensor(kInt32, std::vector<double>(64))};
  CHECK(valuesOf(runOnVulkan(module, arguments, aimedAt("minimal"))[1])[5] == 6);
}

} // namespace tirc::test
