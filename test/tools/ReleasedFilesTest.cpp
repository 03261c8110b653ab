// Each folder in test/released holds files that one release wrote. They are never made again.

#include "Harness/Npy.h"
#include "Harness/Shell.h"

namespace tirc::test {
namespace {

constexpr std::string_view kFirstRelease = TIRC_SOURCE_DIR "/test/released/493a373";
constexpr std::string_view kSecondRelease = TIRC_SOURCE_DIR "/test/released/second";

} // namespace

TEST_CASE("the first release's programs run", "[tools]") {
  const Shell shell;
  shell.write("x.npy", encodeNpy(*tensor(kFloat32, {1, 0, 2, 1}, {2, 2})));
  for (const char* program : {"model.spv", "apart.spv"}) {
    for (const char* device : {"vulkan", "cpu"}) {
      REQUIRE(shell.run(fmt::format("tirc run '{}/{}' --device {} --arg x=x.npy --out result=y.npy", kFirstRelease,
                                    program, device)) == 0);
      CHECK(valuesOf(std::make_shared<HostTensor>(decodeNpy(shell.read("y.npy")))) ==
            std::vector<double>{1, 2, 3, 42, 54, 66});
    }
  }
}

TEST_CASE("the first release's target and tuning files apply", "[tools]") {
  const Target target = Target::parse(fmt::format("{}/target.json", kFirstRelease));
  CHECK(target.subgroupSize == 8);
  CHECK(target.matrixShapes.size() == 2);
  CHECK(Target::fromJson(target.toJson()).toJson() == target.toJson());

  const Shell shell;
  const auto threadsWith = [&](const std::string& options) {
    const std::string plan = shell.output(
        fmt::format("cd '{}' && tirc rows.tir --target target.json --emit json {}", kFirstRelease, options));
    return Plan::fromJson(plan).kernels.at(0).workgroup[0];
  };
  CHECK(threadsWith("") != 16);
  CHECK(threadsWith("--tuning tuning.json") == 16);

  // Tuning another source into the file leaves its record as it was.
  shell.write("tuning.json", readFile(fmt::format("{}/tuning.json", kFirstRelease)));
  REQUIRE(shell.run("tirc tune examples/softmax.tir --arg n=64 --device cpu --tuning tuning.json --seconds 0.01") == 0);
  CHECK_CONTAINS(shell.read("tuning.json"), "\"fingerprint\"");
  CHECK(threadsWith("--tuning \"$OLDPWD/tuning.json\"") == 16);
}

TEST_CASE("the second release's programs run, with their microkernels, images and prints", "[tools]") {
  const Shell shell;
  constexpr size_t kSide = 16;
  shell.write("twos.npy", encodeNpy(*tensor(kFloat32, std::vector<double>(kSide * kSide, 2), {kSide, kSide})));
  shell.write("texels.npy", encodeNpy(*tensor(kUInt8, {0, 32, 64, 96, 32, 64, 128, 224}, {1, 2, 4})));
  const auto result = [&] { return valuesOf(std::make_shared<HostTensor>(decodeNpy(shell.read("y.npy")))); };
  for (const char* device : {"vulkan", "cpu"}) {
    const auto run = [&](const char* program, const char* input) {
      return shell.output(
          fmt::format("tirc run '{}/{}' --device {} --arg 0={} --out 1=y.npy", kSecondRelease, program, device, input));
    };
    CHECK(run("product.spv", "twos.npy").empty());
    CHECK(result() == std::vector<double>(kSide * kSide, 64));
    CHECK(run("image.spv", "texels.npy") == "mean 1.0\n");
    CHECK(result() == std::vector<double>{1, 3, 6, 10});
  }
}

TEST_CASE("the second release's target and tuning files apply", "[tools]") {
  const Target target = Target::parse(fmt::format("{}/target.json", kSecondRelease));
  CHECK(target.has(Feature::SubgroupBallot));
  CHECK(target.floatControls.roundsToEven != 0);

  const Shell shell;
  const auto remarksOn = [&](const std::string& source) {
    return shell.output(fmt::format("tirc '{0}' --target '{1}/target.json' --tuning '{1}/tuning.json' -o out.spv 2>&1",
                                    source, kSecondRelease));
  };
  CHECK(remarksOn(fmt::format("{}/rows.tir", kFirstRelease)).empty());
  CHECK_CONTAINS(remarksOn("examples/softmax.tir"), "tuning.json: remark");
}

} // namespace tirc::test
