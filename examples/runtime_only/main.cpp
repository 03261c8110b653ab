// An app that ships a kernel compiled at build time, and links no compiler. With no GPU it runs on the CPU.

#include "saxpy.h"

#include <tirc/Runtime.h>

#include <cstdio>

int main() try {
  const auto executable = tirc::Executable::load(tirc::CompiledProgram::load(tirc_saxpy));
  const tirc::Device device = executable.device();
  if (!device.fallbackReason().empty())
    std::printf("No GPU: %s\n", device.fallbackReason().c_str());

  std::vector<float> x{1, 2, 3};
  std::vector<float> y{10, 20, 30};
  const tirc::Call call = executable.bind("main", {tirc::Scalar::ofFloat(tirc::kFloat32, 2),
                                                   tirc::Tensor::onHost(tirc::kFloat32, {3}, x.data()),
                                                   tirc::Tensor::onHost(tirc::kFloat32, {3}, y.data())});
  call.run();
  call.start().wait();
  std::printf("%g %g %g on %s\n", y[0], y[1], y[2], device.target().name.c_str());
  return y == std::vector<float>{14, 28, 42} ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
