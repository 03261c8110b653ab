#include "Harness/Harness.h"

#include <cmath>

namespace tirc::test {
namespace {

int64_t computed(Op op, DataType type, int64_t a, int64_t b) {
  return compute(op, type, std::array{Scalar::ofInt(type, a), Scalar::ofInt(type, b)})
      .value_or(Scalar::ofInt(type, 99))
      .asInt();
}

} // namespace

TEST_CASE("integer operations floor, truncate and wrap as TIR does", "[Support]") {
  CHECK(computed(Op::FloorDiv, kInt32, -7, 2) == -4);
  CHECK(computed(Op::FloorMod, kInt32, -7, 2) == 1);
  CHECK(computed(Op::FloorMod, kInt32, 7, -2) == -1);
  CHECK(computed(Op::Div, kInt32, -7, 2) == -3);
  CHECK(computed(Op::Mod, kInt32, -7, 2) == -1);
  CHECK(computed(Op::Div, kInt64, INT64_MIN, -1) == INT64_MIN);
  CHECK(computed(Op::Add, kInt8, 100, 100) == -56);
  CHECK(computed(Op::Shr, kInt8, -8, 1) == -4);
  CHECK(computed(Op::Shr, kUInt8, 248, 1) == 124);
  CHECK(!compute(Op::Div, kInt32, std::array{Scalar::ofInt(kInt32, 1), Scalar::ofInt(kInt32, 0)}));
}

TEST_CASE("conversions round to even and saturate", "[Support]") {
  CHECK(Scalar::ofFloat(kFloat16, 2049).asFloat() == 2048);
  CHECK(Scalar::ofFloat(kFloat16, 2051).asFloat() == 2052);
  CHECK(Scalar::ofFloat(kFloat16, 65519).asFloat() == 65504);
  CHECK(std::isinf(Scalar::ofFloat(kFloat16, 65520).asFloat()));
  CHECK(Scalar::ofFloat(kFloat16, 0x1p-24).bits == 1);
  CHECK(Scalar::ofFloat(kBFloat16, 257).asFloat() == 256);
  CHECK(Scalar::ofFloat(kInt8, -1000).asInt() == -128);
  CHECK(Scalar::ofFloat(kUInt32, -1).asInt() == 0);
  CHECK(Scalar::ofFloat(kInt32, NAN).asInt() == 0);
}

TEST_CASE("targets are read from presets, fields and files", "[Support]") {
  const Target target = Target::parse("desktop,float16=false,subgroup_size=32");
  CHECK(!target.has(Feature::Float16));
  CHECK(target.subgroupSize == 32);
  CHECK(Target::fromJson(target.toJson()).toJson() == target.toJson());
  CHECK(target.limitedTo(Target::parse("minimal")).maxThreads == 128);
  CHECK_REFUSED(Target::parse("desktop,flaot16=false"), "did you mean 'float16'");
  CHECK_REFUSED(Target::parse("desktop,max_threads=many"), "whole number");
}

TEST_CASE("long tensors are printed shortened", "[Support]") {
  CHECK(tensor(kInt32, {1, 2, 3, 4}, {2, 2})->text() == "[[1 2]\n [3 4]]");
  CHECK(HostTensor(kInt32, {2000}).text() == "[0 0 0 ... 0 0 0]");
}

} // namespace tirc::test
