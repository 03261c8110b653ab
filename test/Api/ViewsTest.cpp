// Views of tensors, and reads and writes of their parts.

#include "Harness/Devices.h"
#include "tirc/Vulkan.h"

namespace tirc::test {
namespace {

CompiledProgram byteDoubler() {
  return publicProgram(function(R"(X: T.Buffer(("n",), "uint8"), Y: T.Buffer(("n",), "uint8"))",
                                "for i in range(n):\n  Y[i] = X[i] * 2"));
}

} // namespace

TEST_CASE("a view shares its tensor's memory, and outlives it", "[Api]") {
  for (const Device& device : devicesOfEachKind()) {
    std::optional<tirc::Tensor> whole = ascendingOn(device, {4, 3});
    const tirc::Tensor rows = whole->slice(1, 4);
    const tirc::Tensor part = rows.reshape({-1}).slice(2, 5);
    CHECK(rows.shape() == std::vector<int64_t>{3, 3});
    CHECK(contentsOf(part) == Integers{5, 6, 7});
    const Integers written{-1, -2, -3};
    part.write(std::as_bytes(std::span(written)));
    CHECK(contentsOf(*whole) == Integers{0, 1, 2, 3, 4, -1, -2, -3, 8, 9, 10, 11});
    CHECK(contentsOf(whole->slice(4, 4)).empty());
    whole.reset();
    CHECK(contentsOf(rows.slice(2, 3)) == Integers{9, 10, 11});
  }
  checkValidationIsSilent();
}

TEST_CASE("a part of a tensor can be read and written", "[Api]") {
  for (const Device& device : devicesOfEachKind()) {
    const tirc::Tensor tensor = ascendingOn(device, {6});
    const std::array bytes{std::byte{1}, std::byte{0}, std::byte{0}, std::byte{9}};
    tensor.writeAt(9, bytes);
    tensor.slice(4, 6).writeAt(4, std::span(bytes).first(1));
    tensor.writeAt(24, {});
    CHECK(contentsOf(tensor) == Integers{0, 1, 258, 9, 4, 1});
    Integers two(2);
    tensor.readAt(8, std::as_writable_bytes(std::span(two)));
    CHECK(two == Integers{258, 9});
    CHECK_REFUSED(tensor.writeAt(21, bytes), "4 bytes at offset 21 are out of range");
    CHECK_REFUSED(tensor.readAt(SIZE_MAX, std::as_writable_bytes(std::span(two))), "out of range");
    CHECK_REFUSED(tensor.asConstant().slice(0, 2).writeAt(0, bytes), "read-only");
  }
  checkValidationIsSilent();
}

TEST_CASE("a view that its tensor does not have is refused", "[Api]") {
  const tirc::Tensor tensor = ascendingOn(Device::open({DeviceKind::Cpu}), {4, 3});
  CHECK_REFUSED(static_cast<void>(tensor.slice(2, 5)), "shape (4, 3) has no rows from 2 up to 5");
  CHECK_REFUSED(static_cast<void>(tensor.slice(-1, 2)), "no rows");
  CHECK_REFUSED(static_cast<void>(tensor.slice(3, 2)), "no rows");
  CHECK_REFUSED(static_cast<void>(tensor.reshape({12}).slice(0, 1).reshape({}).slice(0, 0)), "shape () has no rows");
  CHECK_REFUSED(static_cast<void>(tensor.reshape({5, -1})), "has 12 elements, so it cannot take the shape (5, -1)");
  CHECK_REFUSED(static_cast<void>(tensor.reshape({-1, -1})), "only one extent");
  CHECK_REFUSED(static_cast<void>(tensor.reshape({0, -1})), "does not follow");
  CHECK_REFUSED(static_cast<void>(tensor.reshape({-2, -6})), "negative");
}

TEST_CASE("a call on views changes their bytes alone, wherever they start and end", "[Api]") {
  constexpr int64_t kBytes = 1024;
  const CompiledProgram program = byteDoubler();
  for (const Device& device : devicesOfEachKind()) {
    const Executable executable = Executable::load(program, device);
    std::vector<uint8_t> expected(kBytes);
    std::iota(expected.begin(), expected.end(), uint8_t{1});
    const tirc::Tensor bytes = device.upload(tirc::Tensor::onHost(kUInt8, {kBytes}, expected.data()));
    for (const auto& [from, to, count] :
         std::vector<std::array<int64_t, 3>>{{0, 256, 256}, {4, 11, 7}, {257, 512, 130}, {512, 1021, 3}, {8, 8, 0}}) {
      // On Vulkan and on the CPU, reading the whole waits for the call on its parts.
      const Completion started =
          executable.bind("", {bytes.slice(from, from + count), bytes.slice(to, to + count)}).start();
      std::transform(expected.begin() + from, expected.begin() + from + count, expected.begin() + to,
                     [](uint8_t x) { return static_cast<uint8_t>(2 * x); });
      CHECK(contentsOf<uint8_t>(bytes) == expected);
      started.wait();
    }
    CHECK_REFUSED(static_cast<void>(executable.bind("", {bytes.slice(0, 8), bytes.slice(7, 15)})),
                  "argument 'Y' is written, and overlaps argument 'X'");
  }
  checkValidationIsSilent();
}

TEST_CASE("a tensor on a Vulkan device gives its buffer", "[Api]") {
  const Device device = deviceOn(adapter());
  const tirc::Tensor whole = ascendingOn(device, {8, 2});
  const VkDescriptorBufferInfo range = bufferOf(whole.slice(3, 5));
  CHECK(range.buffer == bufferOf(whole).buffer);
  CHECK(range.range == 16);
  CHECK(contentsOf(wrapBuffer(device, range.buffer, range.offset, kInt32, {4})) == Integers{6, 7, 8, 9});
  CHECK_REFUSED(bufferOf(ascendingOn(Device::open({DeviceKind::Cpu}), {1})), "not in a buffer of a Vulkan device");
  checkValidationIsSilent();
}

} // namespace tirc::test
