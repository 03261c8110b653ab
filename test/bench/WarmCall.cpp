// Times a warm call from C++, for warm_call.py to set beside the same call from Python.

#include "tirc/Files.h"
#include "tirc/Runtime.h"

#include <cstdio>
#include <limits>

namespace {

/// The program scales a vector of `length` floats. Gives the microseconds that a call takes in the fastest batch.
double timeCalls(const std::string& path, bool isOnCpu, bool staysOnDevice, int64_t length, int batches, int calls) {
  const std::string file = tirc::readFile(path);
  const auto device = tirc::Device::open({isOnCpu ? tirc::DeviceKind::Cpu : tirc::DeviceKind::Vulkan});
  const auto executable = tirc::Executable::load(tirc::CompiledProgram::load(std::as_bytes(std::span(file))), device);
  std::vector<float> x(length);
  std::vector<float> y(length);
  const auto tensorOf = [&](std::vector<float>& values) {
    const auto onHost = tirc::Tensor::onHost(tirc::kFloat32, {length}, values.data());
    return staysOnDevice ? device.upload(onHost) : onHost;
  };
  const tirc::Call call = executable.bind("", {tirc::Scalar::ofFloat(tirc::kFloat32, 3), tensorOf(x), tensorOf(y)});
  double best = std::numeric_limits<double>::infinity();
  for (int batch = 0; batch < batches; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i)
      call.run();
    const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count() / calls);
  }
  return best;
}

} // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 6)
    throw std::runtime_error("usage: tirc_warm_call PROGRAM cpu|vulkan host|device LENGTH BATCHES CALLS");
  std::printf("%f\n", timeCalls(words[0], words[1] == "cpu", words[2] == "device", std::stoi(words[3]),
                                std::stoi(words[4]), std::stoi(words[5])));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "tirc_warm_call: %s\n", error.what());
  return 1;
}
