// .npz files as NumPy saved them, and with their records changed.

#include "Harness/TensorFiles.h"
#include "Support/System.h"

#include <thread>

namespace tirc::test {
namespace {

// Where the fields of a member's record in a zip archive's central directory are.
constexpr size_t kMethodField = 10;
constexpr size_t kChecksumField = 16;
constexpr size_t kPackedSizeField = 20;
constexpr size_t kSizeField = 24;
constexpr size_t kNameField = 46;

/// Each holds X = [1, 2], Y = [10, 20] and a = 3.
std::string savedArchive(std::string_view name) {
  return readFile(fmt::format("{}/test/tools/{}", TIRC_SOURCE_DIR, name));
}

/// What reading X is refused with, once these bytes are put in its record.
std::string refusalWithField(std::string_view name, size_t field, const std::string& bytes) {
  std::string archive = savedArchive(name);
  archive.replace(archive.rfind("X.npy") - kNameField + field, bytes.size(), bytes);
  return errorOf([&] { static_cast<void>(tensorFileIn(archive).read("X")); });
}

} // namespace

TEST_CASE("a .npz file is read, stored or compressed, by many threads at once", "[TensorIO]") {
  for (const char* name : {"stored.npz", "compressed.npz"}) {
    const std::string archive = savedArchive(name);
    const TensorFile file = tensorFileIn(archive);
    CHECK(file.names() == std::vector<std::string>{"X", "Y", "a"});
    CHECK(file.info("a").shape.empty());
    CHECK(elementsOf<double>(file.read("X", kFloat64)) == std::vector<double>{1, 2});
    std::array<std::vector<float>, 4> seen;
    std::vector<std::thread> threads;
    for (std::vector<float>& values : seen)
      threads.emplace_back([&] { values = elementsOf<float>(file.read("Y")); });
    for (std::thread& thread : threads)
      thread.join();
    for (const std::vector<float>& values : seen)
      CHECK(values == std::vector<float>{10, 20});
  }
}

TEST_CASE("a damaged .npz file is refused, with the cause", "[TensorIO]") {
  const std::string huge = rawBytes<uint32_t>({4'000'000'000});
  for (const char* name : {"stored.npz", "compressed.npz"}) {
    CHECK_CONTAINS(refusalWithField(name, kChecksumField, "bad!"), "'X' is damaged: its checksum does not match");
    CHECK_CONTAINS(refusalWithField(name, kSizeField, huge), "cannot unpack to 4000000000");
    CHECK_CONTAINS(refusalWithField(name, kPackedSizeField, huge), "its arrays take more bytes than it has");
    CHECK_CONTAINS(refusalWithField(name, kSizeField, rawBytes<uint32_t>({100})), "the array 'X'");
    CHECK_CONTAINS(refusalWithField(name, kMethodField, rawBytes<uint16_t>({12})), "compressed by method 12");
    CHECK_CONTAINS(refusalWithField(name, kNameField, "Y"), "the name 'Y' appears twice");
    const std::string whole = savedArchive(name);
    for (size_t size = 4; size < whole.size(); size += 13)
      CHECK_REFUSED(tensorFileIn(whole.substr(0, size)), "cut short or damaged");
  }
}

} // namespace tirc::test
