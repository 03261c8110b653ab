#include "Session.h"
#include "Tune/Timing.h"

#include <nlohmann/json.hpp>

namespace tirc::cli {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

struct Options {
  RunOptions run;
  int repeats = 0;
  bool asJson = false;
};

nlohmann::ordered_json measure(Session& session, int repeats) {
  const std::unique_ptr<Invocation> invocation = session.invoke();
  if (!invocation)
    fail("the reference executor checks results and is not for timing; choose a Vulkan device");
  invocation->call();
  session.saveOutputs();
  const std::vector<double> times = repeats > 0 ? timeCalls(*invocation, repeats, repeats, {})
                                                : timeCalls(*invocation, 3, 100, std::chrono::milliseconds(500));
  std::map<size_t, std::chrono::nanoseconds> best = invocation->profile();
  for (size_t round = 0; round < std::min<size_t>(times.size() / 4, 4); ++round)
    for (const auto& [kernel, time] : invocation->profile())
      best[kernel] = best.contains(kernel) ? std::min(best[kernel], time) : time;
  auto kernels = nlohmann::ordered_json::array();
  for (const auto& [kernel, time] : best)
    kernels.push_back({{"name", session.program.plan.kernels[kernel].name}, {"best_ms", Milliseconds(time).count()}});
  return {{"entry", session.signature.name}, {"device", session.deviceName()},       {"calls", times.size()},
          {"best_ms", times.front()},        {"median_ms", times[times.size() / 2]}, {"kernels", kernels}};
}

void bench(const Options& options) {
  Session session(options.run, Missing::AllocateAll);
  const nlohmann::ordered_json report = session.located([&] { return measure(session, options.repeats); });
  if (options.asJson) {
    fmt::print("{}\n", report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
    return;
  }
  fmt::print("{} on {}: best {:.3f} ms, median {:.3f} ms, of {} calls\n", session.signature.name, session.deviceName(),
             report["best_ms"].get<double>(), report["median_ms"].get<double>(), report["calls"].get<size_t>());
  for (const auto& kernel : report["kernels"])
    fmt::print("{:12.3f} ms  {}\n", kernel["best_ms"].get<double>(), kernel["name"].get<std::string>());
}

} // namespace

void addBench(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App& command =
      *app.add_subcommand("bench", "Time a function and each of its kernels; tensors not given are generated");
  options->run.declare(command);
  command.add_option("--repeats", options->repeats, "How many calls to time")->check(CLI::PositiveNumber);
  command.add_flag("--json", options->asJson, "Print the times as JSON");
  command.callback([options] { bench(*options); });
}

} // namespace tirc::cli
