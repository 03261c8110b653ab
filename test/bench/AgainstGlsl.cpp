// Times each kernel as tirc schedules it beside its hand-written GLSL twin.

#include "Benchmarks.h"
#include "Conform/Trial.h"
#include "Contender.h"
#include "Parse/Parser.h"
#include "Runtime/Selection.h"
#include "Tune/Tuner.h"

#include <deque>
#include <sstream>

namespace tirc::bench {
namespace {

/// What peak_multiply_add.comp does: threads, values in each, and steps.
constexpr double kPeakMultiplyAdds = 4096.0 * 16 * 4096;
constexpr int64_t kPeakElements = int64_t{4096} * 16;

std::istringstream after(const std::string& text, std::string_view label) {
  const size_t at = text.find(label);
  return std::istringstream(at == std::string::npos ? "0" : text.substr(at + label.size()));
}

Program wrapShader(const std::string& name, const Signature& signature, const Target& device) {
  std::array<uint32_t, 3> groups{};
  after(kernelFile(name, "comp"), "groups:") >> groups[0] >> groups[1] >> groups[2];
  Program program = conform::wrapShader(readFile(fmt::format("{}/{}.spv", TIRC_SHADERS, name)), signature, groups);
  const KernelInterface& kernel = program.plan.kernels[0];
  if (kernel.features.has(Feature::SubgroupArithmetic) && device.subgroupSize < kernel.workgroup[0])
    fail("{}.comp needs subgroups of at least {}", name, kernel.workgroup[0]);
  return program;
}

struct Pair {
  Pair(std::string kernel, const std::shared_ptr<OpenDevice>& device)
      : name(std::move(kernel)), source(kernelFile(name, "tir")),
        ours(compile(parse(source, name + ".tir"), {.target = device->target}), device),
        theirs(wrapShader(name, ours.invocation.signature(), device->target), device) {
    if (!agreeClosely(ours.output(), theirs.output()))
      fail("tirc and the GLSL disagree on {}", name);
  }

  std::string name;
  std::string source;
  Contender ours;
  Contender theirs;
};

Signature peakSignature() {
  Signature signature{.name = "main", .bufferSlots = 2};
  for (const uint32_t slot : {0, 1})
    signature.parameters.push_back({"values", kFloat32, slot, true, std::nullopt, kPeakElements, slot == 0, slot == 1});
  return signature;
}

void report(const std::deque<Pair>& pairs, const Contender& multiplier, const std::string& device) {
  const Pair& copy = *std::ranges::find(pairs, "copy", &Pair::name);
  const double bytesPerMs = copy.ours.bytes() / std::min(copy.ours.best, copy.theirs.best);
  const double multiplyAddsPerMs = kPeakMultiplyAdds / multiplier.best;
  fmt::print("{}: copies {:.1f} GB/s, read and written; {:.1f} G multiply-adds/s\n", device, bytesPerMs * 1e-6,
             multiplyAddsPerMs * 1e-6);
  fmt::print("{:16}{:>9}{:>9}{:>8}  share of its bound\n", "", "GLSL ms", "tirc ms", "speed");
  double logSum = 0;
  for (const Pair& pair : pairs) {
    double multiplyAdds = 0;
    after(pair.source, "multiply-adds:") >> multiplyAdds;
    const double copying = pair.ours.bytes() / bytesPerMs;
    const double computing = multiplyAdds / multiplyAddsPerMs;
    const double speed = pair.theirs.best / pair.ours.best;
    logSum += std::log(speed);
    fmt::print("{:16}{:9.2f}{:9.2f}{:7.2f}x  {:3.0f}% of {}\n", pair.name, pair.theirs.best, pair.ours.best, speed,
               100 * std::max(copying, computing) / pair.ours.best,
               copying > computing ? "copy bandwidth" : "multiply-add rate");
  }
  fmt::print("geometric mean {:.2f}x\n", std::exp(logSum / static_cast<double>(pairs.size())));
}

} // namespace

void againstGlsl(int rounds) {
  const std::shared_ptr<OpenDevice> device = selectDevice({DeviceKind::Vulkan}, nullptr);
  std::deque<Pair> pairs;
  for (const std::string& name : kernelNames())
    pairs.emplace_back(name, device);
  Contender multiplier(wrapShader("peak_multiply_add", peakSignature(), device->target), device);
  // Taking turns spreads a busy machine's slow spells over all of them.
  for (int round = 0; round < rounds; ++round) {
    multiplier.timeOneRound();
    for (Pair& pair : pairs) {
      pair.theirs.timeOneRound();
      pair.ours.timeOneRound();
    }
  }
  if (rounds > 0)
    report(pairs, multiplier, device->target.name);
}

} // namespace tirc::bench
