// Times each kernel on the CPU back end beside the same loops in C++, on the same threads.

#include "Benchmarks.h"
#include "Contender.h"
#include "Loops.h"
#include "Parse/Parser.h"
#include "Tune/Tuner.h"

#include <deque>

namespace tirc::bench {
namespace {

struct Native {
  Native(Loops code, const Contender& like, cpu::ThreadPool& threads) : loops(code), pool(threads) {
    const Signature& signature = like.invocation.signature();
    for (const RuntimeArgument& argument : copyToDevice(*like.loaded->device, signature, randomInputs(signature)))
      pointers.push_back(
          reinterpret_cast<float*>(tensors.emplace_back(std::get<std::shared_ptr<TensorData>>(argument))->host.get()));
    run();
    if (!agreeClosely(like.output(), contentsOf(*tensors.back())))
      fail("tirc and the C++ disagree on {}", like.invocation.sourceName());
  }

  void run() const {
    const size_t parts = usableCores();
    pool.run(parts, [&](size_t part) { loops(pointers, part, parts); });
  }
  void timeOneRound() { best = std::min(best, timeCalls(*this, 3, 20, std::chrono::milliseconds(50))[0]); }

  Loops loops;
  cpu::ThreadPool& pool;
  std::vector<std::shared_ptr<TensorData>> tensors;
  std::vector<float*> pointers;
  double best = INFINITY;
};

struct Row {
  Row(const std::string& kernel, const Program& program, cpu::ThreadPool& pool)
      : name(kernel), ours(program, std::make_shared<OpenDevice>()),
        alone(program, std::make_shared<OpenDevice>(nullptr, 1)), strict(strictLoops(kernel), ours, pool),
        fast(fastLoops(kernel), ours, pool) {}

  std::string name;
  Contender ours;
  Contender alone;
  Native strict;
  Native fast;
};

} // namespace

void againstCpp(int rounds) {
  cpu::ThreadPool pool(usableCores());
  std::deque<Row> rows;
  for (const std::string& name : kernelNames())
    rows.emplace_back(name, compile(parse(kernelFile(name, "tir"), name + ".tir"), {.target = Target::parse("cpu")}),
                      pool);
  if (rounds == 0)
    return;
  for (int round = 0; round < rounds; ++round) {
    for (Row& row : rows) {
      row.strict.timeOneRound();
      row.fast.timeOneRound();
      row.ours.timeOneRound();
      row.alone.timeOneRound();
    }
  }
  fmt::print("{} threads, {}\n{:16}{:>8}{:>8}{:>8}{:>11}{:>8}{:>14}\n", usableCores(), cpu::instructionSetName(), "",
             "tirc ms", "C++ ms", "speed", "fast-math", "speed", "over 1 thread");
  std::array<double, 2> logSums{};
  for (const Row& row : rows) {
    const std::array speeds{row.strict.best / row.ours.best, row.fast.best / row.ours.best};
    logSums = {logSums[0] + std::log(speeds[0]), logSums[1] + std::log(speeds[1])};
    fmt::print("{:16}{:8.2f}{:8.2f}{:7.2f}x{:11.2f}{:7.2f}x{:13.2f}x\n", row.name, row.ours.best, row.strict.best,
               speeds[0], row.fast.best, speeds[1], row.alone.best / row.ours.best);
  }
  const auto count = static_cast<double>(rows.size());
  fmt::print("{:32}{:7.2f}x{:18.2f}x\n", "geometric mean", std::exp(logSums[0] / count), std::exp(logSums[1] / count));
}

} // namespace tirc::bench
