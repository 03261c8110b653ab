// Pictures as the arguments and the outputs of `tirc run`.

#include "Harness/Shell.h"
#include "tirc/TensorIO.h"

namespace tirc::test {
namespace {

/// Has `picture.png`, of two rows of two pixels: black, a grey of 188, and then twice white. The last is half clear.
struct PictureShell : Shell {
  PictureShell() {
    const Tensor pixels =
        tensor(kUInt8, {0, 0, 0, 255, 188, 188, 188, 255, 255, 255, 255, 255, 255, 255, 255, 128}, {2, 2, 4});
    write("pixels.npy", encodeNpy(tirc::Tensor::onHost(kUInt8, pixels->shape, pixels->bytes.data())));
    REQUIRE(run(command(R"((2, 2, 4), "uint8")", "--arg A=pixels.npy --out A=picture.png")) == 0);
  }

  /// Runs a function that does nothing to its one parameter, A.
  [[nodiscard]] std::string command(std::string_view type, std::string_view options) const {
    write("same.tir", function(fmt::format("A: T.Buffer({})", type), "pass"));
    return fmt::format("tirc run same.tir --device cpu {}", options);
  }

  [[nodiscard]] std::vector<double> valuesAs(std::string_view type) const {
    REQUIRE(run(command(type, "--arg A=picture.png --out A=values.npy")) == 0);
    const tirc::Tensor saved = readNpy(path("values.npy"));
    const auto copy = std::make_shared<HostTensor>(saved.type(), saved.shape());
    saved.read(copy->bytes);
    return valuesOf(copy);
  }

  [[nodiscard]] std::string complaint(std::string_view type, std::string_view options) const {
    CHECK(run(command(type, options)) == 1);
    return read("stderr");
  }
};

} // namespace

TEST_CASE("a picture becomes what its parameter holds", "[tools]") {
  using Elements = std::vector<double>;
  const PictureShell shell;
  CHECK(shell.read("picture.png").starts_with("\x89PNG"));
  CHECK(shell.valuesAs(R"(("h", "w", 4), format="rgba8")") ==
        Elements{0, 0, 0, 255, 188, 188, 188, 255, 255, 255, 255, 255, 255, 255, 255, 128});
  CHECK(shell.valuesAs(R"(("h", "w"), "uint8")") == Elements{0, 188, 255, 255});
  CHECK(shell.valuesAs(R"((2, 2, 3), "uint8")").back() == 255);
  CHECK(std::abs(shell.valuesAs(R"((2, 2, 1), format="r32f")")[1] - 188.0 / 255) < 1e-6);
  CHECK(std::abs(shell.valuesAs(R"((2, 2, 4), format="rgba16f")")[4] - 0.5029) < 1e-3);
  // The second level is the mean of the light, 0.626, and not of the bytes.
  const Elements chain = shell.valuesAs(R"(("levels", 2, 2, 4), format="rgba8_srgb")");
  REQUIRE(chain.size() == 32);
  CHECK(Elements(chain.begin() + 16, chain.begin() + 20) == Elements{207, 207, 207, 223});
}

TEST_CASE("a picture comes back unchanged from each format", "[tools]") {
  const PictureShell shell;
  for (const std::string_view type :
       {R"((2, 2, 4), format="rgba8_srgb")", R"((2, 2, 2, 4), format="rgba16f")", R"((2, 2, 4), "float32")"}) {
    CHECK(shell.run(shell.command(type, "--arg A=picture.png --out A=again.png --expect A=picture.png")) == 0);
    CHECK(shell.read("again.png") == shell.read("picture.png"));
  }
}

TEST_CASE("what cannot be a picture is refused", "[tools]") {
  const PictureShell shell;
  constexpr std::string_view kImage = R"(("h", "w", 4), format="rgba8")";
  const std::string whole = shell.read("picture.png");
  for (const std::string& damaged :
       {std::string(), std::string("GIF89a, and more"), whole.substr(0, whole.size() - 20)}) {
    shell.write("bad.png", damaged);
    CHECK_CONTAINS(shell.complaint(kImage, "--arg A=bad.png"), "cannot read 'bad.png' as a PNG file: ");
  }
  CHECK_CONTAINS(shell.complaint(R"((4,), "uint8")", "--out A=out.png"), "'A' cannot be a PNG file");
  CHECK_CONTAINS(shell.complaint(R"((0, 2), "uint8")", "--out A=out.png"), "which no PNG file can hold");
  CHECK_CONTAINS(shell.complaint(R"((3, 2, 4), format="rgba8")", "--arg A=picture.png"), "must have shape (3, 2, 4)");
  CHECK_CONTAINS(shell.complaint(R"((3, "h", "w", 4), format="rgba8")", "--arg A=picture.png"),
                 "too small for the 3 mip levels");
  CHECK(!fs::exists(shell.path("out.png")));
}

} // namespace tirc::test
