// Runs the conformance suite on another platform's CPU. Each case is compiled and judged here, and run there by
// tirc-run. Programs that call the microkernels are added, since the suite has few.
//
//   tirc_conform_through FOLDER STRIDE COMMAND
//
// It takes every STRIDE-th case of the suite, keeps its files in FOLDER, and starts tirc-run there as COMMAND.

#include "Conform/Generator/Generate.h"
#include "Conform/Trial.h"
#include "ConformanceFiles.h"
#include "Program/CpuCode.h"
#include "Program/Microkernel.h"
#include "Support/Diagnostic.h"
#include "TensorIO/Npy.h"
#include "tirc/Files.h"
#include "tirc/TensorIO.h"

#include <filesystem>

namespace {

using namespace tirc;
using namespace tirc::conform;

constexpr uint64_t kGeneratedPrograms = 104;
constexpr uint64_t kProgramsForEachKindOfLayer = 20;

std::vector<Case> chooseCases(size_t stride) {
  Files files;
  for (const auto& [path, contents] : conformanceFiles())
    files.emplace(path, contents);
  std::vector<Case> cases = casesIn(files);
  size_t position = 0;
  std::erase_if(cases, [&](const Case&) { return position++ % stride != 0; });
  for (uint64_t seed = 0; seed < kGeneratedPrograms; ++seed)
    cases.push_back(generatedCase(seed));
  uint64_t seed = 0;
  for (const auto generate : {productProgram, convolutionChainProgram, byteLayerProgram, quantizedLayerProgram}) {
    for (uint64_t i = 0; i < kProgramsForEachKindOfLayer; ++i, ++seed) {
      Dice dice(seed);
      cases.push_back({.name = fmt::format("layers/{}", seed), .source = generate(dice)});
    }
  }
  return cases;
}

void countMicrokernels(const Plan& plan, std::map<uint32_t, size_t>& counts) {
  for (const KernelInterface& kernel : plan.kernels)
    for (const cpu::Instruction& instruction :
         cpu::Code::decode(kernel.cpuCode, kernel.buffers.size(), kernel.scalars.size()).instructions)
      if (instruction.code == cpu::Opcode::Microkernel)
        ++counts[instruction.numbers[0]];
}

/// Gives the arguments as the run left them.
Bindings runThrough(const Trial& trial, std::string command) {
  writeFile("case.spv", bytesOf(trial.program.encode()));
  command += " case.spv --device cpu";
  const auto values = inOrder(trial.signature, trial.inputs);
  for (size_t i = 0; i < values.size(); ++i) {
    const Scalar* scalar = std::get_if<Scalar>(&values[i]);
    HostTensor given = scalar != nullptr ? HostTensor(scalar->type, {}) : *std::get<HostTensor*>(values[i]);
    if (scalar != nullptr)
      given.set(0, *scalar);
    writeFile(fmt::format("{}.npy", i), encodeNpy(given));
    command += fmt::format(" --arg {0}={0}.npy", i);
    if (scalar == nullptr)
      command += fmt::format(" --out {0}={0}.out.npy", i);
  }
  // NOLINTNEXTLINE(cert-env33-c, concurrency-mt-unsafe, bugprone-command-processor)
  if (std::system((command + " >/dev/null").c_str()) != 0)
    fail("the run failed");
  Bindings actual = trial.inputs;
  for (size_t i = 0; i < actual.tensors.size(); ++i) {
    if (!actual.tensors[i])
      continue;
    const Tensor left = readNpy(fmt::format("{}.out.npy", i));
    actual.tensors[i] = std::make_shared<HostTensor>(left.type(), left.shape());
    left.read(actual.tensors[i]->bytes);
  }
  return actual;
}

bool runSuite(size_t stride, const std::string& command) {
  Subject cpu(std::nullopt, std::nullopt);
  std::map<uint32_t, size_t> microkernels;
  size_t passed = 0;
  size_t failed = 0;
  size_t unsupported = 0;
  for (const Case& each : chooseCases(stride)) {
    Outcome outcome;
    try {
      const Trial trial(each, cpu);
      outcome = trial.judge(runThrough(trial, command));
      countMicrokernels(trial.program.cpuPlan, microkernels);
    } catch (const Trial::Unsupported&) {
      outcome.status = Status::Unsupported;
    } catch (const Error& error) {
      outcome = {Status::Failed, error.what()};
    }
    ++(outcome.isFailure() ? failed : outcome.status == Status::Passed ? passed : unsupported);
    if (outcome.isFailure())
      fmt::print("FAIL {}: {}\n", each.name, outcome.message);
  }
  fmt::print("{} passed, {} failed, {} unsupported; they called {} of the {} microkernels\n", passed, failed,
             unsupported, microkernels.size(), cpu::kMicrokernelCount);
  return failed == 0 && microkernels.size() == cpu::kMicrokernelCount;
}

} // namespace

int main(int argc, char** argv) try {
  const std::span words(argv, static_cast<size_t>(argc));
  if (words.size() != 4 || std::stoul(words[2]) == 0)
    fail("usage: tirc_conform_through FOLDER STRIDE COMMAND");
  std::filesystem::current_path(words[1]);
  return runSuite(std::stoul(words[2]), words[3]) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
