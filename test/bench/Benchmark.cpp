// Times each kernel as tirc schedules it beside its hand-written GLSL twin: tirc_bench [ROUNDS]

#include "BundledVulkan.h"
#include "Parse/Parser.h"
#include "Program/Capabilities.h"
#include "Runtime/Vulkan/VulkanExecutor.h"
#include "Tune/Timing.h"
#include "Tune/Tuner.h"

#include <cmath>
#include <deque>
#include <filesystem>
#include <random>
#include <set>
#include <sstream>

namespace {

using namespace tirc;

/// What peak_multiply_add.comp does: threads, values in each, and steps.
constexpr double kPeakMultiplyAdds = 4096.0 * 16 * 4096;
constexpr int64_t kPeakElements = int64_t{4096} * 16;

std::istringstream after(const std::string& text, std::string_view label) {
  const size_t at = text.find(label);
  return std::istringstream(at == std::string::npos ? "0" : text.substr(at + label.size()));
}

/// A shader, wrapped in a plan that launches it once on the tensors of `signature`.
Program wrapShader(const std::string& name, const Signature& signature, const Target& device) {
  const std::string bytes = readFile(fmt::format("{}/{}.spv", TIRC_SHADERS, name));
  Program program{Words(bytes.size() / 4)};
  std::memcpy(program.code.data(), bytes.data(), bytes.size());
  KernelInterface& kernel = program.plan.kernels.emplace_back(KernelInterface{.name = "main"});
  for (const Instruction& instruction : instructionsOf(program.code)) {
    for (const CapabilityInfo& info : kCapabilities)
      if (instruction.op() == spv::Op::OpCapability && instruction.operand(0) == static_cast<uint32_t>(info.capability))
        kernel.features.set(info.feature);
    if (instruction.op() == spv::Op::OpExecutionMode)
      kernel.workgroup = {instruction.operand(2), instruction.operand(3), instruction.operand(4)};
  }
  kernel.hasLoops = true;
  if (kernel.features.has(Feature::SubgroupArithmetic) && device.subgroupSize < kernel.workgroup[0])
    fail("{}.comp needs subgroups of at least {}", name, kernel.workgroup[0]);
  HostStep launch{.kind = HostStep::Kind::Launch};
  for (const EntryParameter& parameter : signature.parameters) {
    kernel.buffers.push_back({parameter.name, parameter.slot, true, parameter.isWritten});
    launch.buffers.push_back(parameter.slot);
  }
  std::istringstream groups = after(readFile(fmt::format("{}/{}.comp", TIRC_KERNELS, name)), "groups:");
  for (uint64_t count = 0; launch.exprs.size() < 3 && groups >> count;)
    launch.exprs.push_back({Op::Const, kInt32, count});
  program.plan.entries.push_back({signature, {launch}});
  return program;
}

/// A program on the device, with its own copy of the same random inputs.
struct Contender {
  Contender(Program compiled, const vulkan::Adapter& adapter)
      : program(std::move(compiled)), executor(adapter, program),
        bindings(randomInputs(program.plan.entry("").signature)),
        invocation(executor, program.plan, program.plan.entry(""), bindings) {
    invocation.call();
  }

  static Bindings randomInputs(const Signature& signature) {
    Bindings made = bindArguments(signature, std::vector<Argument>(signature.parameters.size()), Missing::AllocateAll);
    std::mt19937 random; // NOLINT(bugprone-random-generator-seed): both sides need the same inputs.
    for (const auto& tensor : made.tensors)
      for (size_t i = 0; i < tensor->size(); ++i)
        tensor->set(i, Scalar::ofFloat(tensor->type, static_cast<double>(random()) * 0x1p-31 - 1));
    return made;
  }

  void timeOneRound() { best = std::min(best, timeCalls(invocation, 3, 20, std::chrono::milliseconds(50))[0]); }

  [[nodiscard]] double bytes() const {
    double total = 0;
    for (const auto& tensor : bindings.tensors)
      total += static_cast<double>(tensor->bytes.size());
    return total;
  }

  Program program;
  vulkan::VulkanExecutor executor;
  Bindings bindings;
  Invocation invocation;
  double best = INFINITY; ///< In milliseconds.
};

struct Pair {
  Pair(std::string kernel, const vulkan::Adapter& adapter)
      : name(std::move(kernel)), source(readFile(fmt::format("{}/{}.tir", TIRC_KERNELS, name))),
        ours(compile(parse(source, name + ".tir"), {.target = adapter.target}), adapter),
        theirs(wrapShader(name, ours.program.plan.entry("").signature, adapter.target), adapter) {
    if (!agreeClosely(*ours.bindings.tensors.back(), *theirs.bindings.tensors.back()))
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

void run(int rounds) {
  const std::vector<vulkan::Adapter> adapters = vulkan::findAdapters(std::make_shared<vulkan::Instance>());
  const vulkan::Adapter& adapter = adapters.at(0);
  std::set<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(TIRC_KERNELS))
    if (file.path().extension() == ".tir")
      names.insert(file.path().stem().string());
  std::deque<Pair> pairs;
  for (const std::string& name : names)
    pairs.emplace_back(name, adapter);
  Contender multiplier(wrapShader("peak_multiply_add", peakSignature(), adapter.target), adapter);
  // Taking turns spreads a busy machine's slow spells over all of them.
  for (int round = 0; round < rounds; ++round) {
    multiplier.timeOneRound();
    for (Pair& pair : pairs) {
      pair.theirs.timeOneRound();
      pair.ours.timeOneRound();
    }
  }
  if (rounds > 0)
    report(pairs, multiplier, adapter.target.name);
}

} // namespace

int main(int argc, char** argv) {
  try {
    offerBundledVulkan();
    run(argc > 1 ? std::stoi(argv[1]) : 30);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tirc_bench: %s\n", error.what());
    return 1;
  }
}
