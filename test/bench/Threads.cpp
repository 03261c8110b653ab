// Compiles and calls from many threads at once, through the public API alone: tirc_threads [THREADS COMPILATIONS]

#include "tirc/Compiler.h"
#include "tirc/Runtime.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <future>

namespace {

using namespace tirc;

struct Sample {
  std::string text;
  ParsedModule module;
  std::vector<uint32_t> words;
};

std::vector<Sample> readSamples() {
  const Compiler compiler;
  std::vector<Sample> samples;
  for (const auto& entry : std::filesystem::directory_iterator(TIRC_EXAMPLES)) {
    if (entry.path().extension() != ".tir")
      continue;
    std::ifstream file(entry.path());
    const std::string text(std::istreambuf_iterator<char>(file), {});
    const ParsedModule module = compiler.parse(text);
    samples.push_back({text, module, compiler.compile(module).words()});
  }
  return samples;
}

/// Gives the seconds that it took.
template <typename F> double onThreads(size_t threads, size_t jobs, const F& job) {
  const auto start = std::chrono::steady_clock::now();
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> running;
  while (running.size() < threads)
    running.push_back(std::async(std::launch::async, [&] {
      for (size_t own = next++; own < jobs; own = next++)
        job(own);
    }));
  for (std::future<void>& each : running)
    each.get();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Half of the compilations share a parsed module, and half parse their own.
double compileMany(const std::vector<Sample>& samples, size_t threads, size_t count) {
  return onThreads(threads, count, [&](size_t job) {
    const Sample& sample = samples[job / 2 % samples.size()];
    const Compiler compiler;
    if (compiler.compile(job % 2 == 0 ? sample.module : compiler.parse(sample.text)).words() != sample.words)
      throw std::runtime_error("a compilation gave other bytes than a lone one");
  });
}

void callMany(size_t threads) {
  constexpr int64_t kRows = 64;
  constexpr int64_t kColumns = 4096;
  const Compiler compiler;
  const Executable executable = Executable::load(compiler.compile(compiler.parse(R"(
@T.prim_func
def main(k: T.int32, A: T.Buffer((64, 4096), "int32"), Sums: T.Buffer((64,), "int32")):
    for i, j in T.grid(64, 4096):
        A[i, j] = k
    for i, j in T.grid(64, 4096):
        Sums[i] = Sums[i] + A[i, j]
)")),
                                                 {.kind = DeviceKind::Cpu, .threads = 3});
  onThreads(threads, 2 * threads, [&](size_t job) {
    std::vector<int32_t> sums(kRows);
    executable
        .bind("", {Scalar::ofInt(kInt32, static_cast<int64_t>(job)), {}, Tensor::onHost(kInt32, {kRows}, sums.data())})
        .run();
    if (std::ranges::count(sums, static_cast<int64_t>(job) * kColumns) != kRows)
      throw std::runtime_error("a call gave a wrong result");
  });
}

/// 0 where the system does not say.
double residentMegabytes() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word && word != "VmRSS:";) {
  }
  status >> kilobytes;
  return kilobytes / 1024;
}

} // namespace

int main(int argc, char** argv) try {
  const size_t threads = argc > 2 ? std::stoul(argv[1]) : 100;
  const size_t count = argc > 2 ? std::stoul(argv[2]) : 100000;
  const std::vector<Sample> samples = readSamples();
  std::array<double, 2> best{1e9, 1e9};
  for (size_t round = 0; round < 20; ++round)
    best[round % 2] = std::min(best[round % 2], compileMany(samples, 1 + round % 2, count / 200 + 2));
  std::printf("two threads compile %.2f times as much as one\nresident MB after each tenth:", best[0] / best[1]);
  double seconds = 0;
  for (int tenth = 0; tenth < 10; ++tenth) {
    seconds += compileMany(samples, threads, count / 10);
    std::printf(" %.0f", residentMegabytes());
  }
  std::printf("\n%zu compilations on %zu threads took %.1f s, and all gave the same bytes\n", count, threads, seconds);
  callMany(threads);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "tirc_threads: %s\n", error.what());
  return 1;
}
