// Runs a whole model on a video frame with one call, and checks pixels across the result.

#include "enhance.h"

#include <algorithm>
#include <cstdio>
#include <tirc/Runtime.h>

namespace {

constexpr int64_t kHeight = 1088;
constexpr int64_t kWidth = 1920;

/// Small whole numbers, whose sums float16 holds exactly.
double valueAt(int64_t index) { return static_cast<double>(index * 7 % 11 - 5); }

tirc::Tensor upload(const tirc::Device& device, const std::vector<int64_t>& shape) {
  tirc::Tensor tensor = device.allocate(tirc::kFloat16, shape);
  std::vector<uint16_t> halves(tensor.byteCount() / 2);
  for (int64_t i = 0; uint16_t& half : halves)
    half = static_cast<uint16_t>(tirc::Scalar::ofFloat(tirc::kFloat16, valueAt(i++)).bits);
  tensor.write(std::as_bytes(std::span(halves)));
  return tensor;
}

double expectedAt(int64_t feature, int64_t y, int64_t x) {
  double sum = valueAt(feature);
  for (int64_t tap = 0; tap < 27; ++tap)
    if (const int64_t row = y + tap / 3 % 3 - 1, column = x + tap % 3 - 1;
        row >= 0 && row < kHeight && column >= 0 && column < kWidth)
      sum += valueAt((tap / 9 * kHeight + row) * kWidth + column) * valueAt(feature * 27 + tap);
  return std::max(sum, 0.0);
}

} // namespace

int main() try {
  const auto model = tirc::Executable::load(tirc::CompiledProgram::load(tirc_enhance), {tirc::DeviceKind::Vulkan});
  const tirc::Device device = model.device();
  const tirc::Call call = model.bind(
      "main", {upload(device, {1, 3, kHeight, kWidth}), upload(device, {32, 3, 3, 3}), upload(device, {32}), {}});
  call.run();

  std::vector<uint16_t> features(32 * kHeight * kWidth);
  call.tensor(3).read(std::as_writable_bytes(std::span(features)));
  for (int64_t i = 0; i < std::ssize(features); i += 997) {
    if (tirc::Scalar::ofBits(tirc::kFloat16, features[i]).asFloat() !=
        expectedAt(i / kWidth / kHeight, i / kWidth % kHeight, i % kWidth)) {
      std::fputs("a pixel is wrong\n", stderr);
      return 1;
    }
  }
  std::printf("The frame is right on %s.\n", device.target().name.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
