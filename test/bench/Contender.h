#pragma once

#include "Support/System.h"
#include "Tune/Timing.h"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <random>
#include <set>

namespace tirc::bench {

inline std::set<std::string> kernelNames() {
  std::set<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(TIRC_KERNELS))
    if (file.path().extension() == ".tir")
      names.insert(file.path().stem().string());
  return names;
}

inline std::string kernelFile(const std::string& name, std::string_view extension) {
  return readFile(fmt::format("{}/{}.{}", TIRC_KERNELS, name, extension));
}

/// The same for each caller.
inline Bindings randomInputs(const Signature& signature) {
  Bindings made = bindArguments(signature, std::vector<Argument>(signature.parameters.size()), Missing::AllocateAll);
  std::mt19937 random; // NOLINT(bugprone-random-generator-seed)
  for (const auto& tensor : made.tensors)
    for (size_t i = 0; i < tensor->size(); ++i)
      tensor->set(i, Scalar::ofFloat(tensor->type, static_cast<double>(random()) * 0x1p-31 - 1));
  return made;
}

inline HostTensor contentsOf(const TensorData& tensor) {
  HostTensor copy(tensor.type, tensor.shape);
  tensor.read(copy.bytes.data());
  return copy;
}

/// A program that has run once on a device, with its own copy of the inputs there.
struct Contender {
  Contender(Program compiled, const std::shared_ptr<OpenDevice>& device)
      : loaded(std::make_shared<LoadedProgram>(device, std::make_shared<const Program>(std::move(compiled)))),
        invocation(loaded, "", copyToDevice(*device, loaded->signature(""), randomInputs(loaded->signature("")))) {
    invocation.run();
  }

  void timeOneRound() { best = std::min(best, timeCalls(invocation, 3, 20, std::chrono::milliseconds(50))[0]); }
  [[nodiscard]] HostTensor output() const { return contentsOf(*invocation.bindings().tensors.back()); }

  [[nodiscard]] double bytes() const {
    double total = 0;
    for (const auto& tensor : invocation.bindings().tensors)
      total += static_cast<double>(tensor->byteCount());
    return total;
  }

  std::shared_ptr<const LoadedProgram> loaded;
  Invocation invocation;
  double best = INFINITY; ///< In milliseconds.
};

} // namespace tirc::bench
