#include "Conform/Supervisor.h"

#include "Compiler/HostCode.h"
#include "Conform/Evidence.h"
#include "Conform/Generate.h"
#include "IR/CallGraph.h"
#include "Parse/Parser.h"
#include "Reference/Reference.h"
#include "Support/Process.h"
#include "Support/System.h"

#include <algorithm>
#include <filesystem>
#include <list>
#include <nlohmann/json.hpp>
#include <utility>

namespace tirc::conform {
namespace {

using Clock = std::chrono::steady_clock;
using Json = nlohmann::json;

std::string lineOf(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string encode(const Outcome& outcome) {
  Json errors = Json::array();
  for (const auto& [argument, ulps, bound] : outcome.errors)
    errors.push_back({argument, std::min(ulps, 1e300), bound});
  return lineOf({outcome.status, outcome.message, outcome.blame, errors});
}

Outcome decode(const Json& json) {
  Outcome outcome{.status = json[0], .message = json[1], .blame = json[2]};
  for (const Json& point : json[3])
    outcome.errors.push_back({point[0], point[1], point[2]});
  return outcome;
}

/// Whether the reference executor runs it with no complaint.
bool isWellDefined(const Case& given) {
  try {
    const Module module = parse(given.source, given.name);
    const Function& entry = findEntry(module, "");
    const Signature signature = signatureOf(module, entry);
    const Bindings inputs = given.inputs(signature);
    reference::run(module, entry, inOrder(signature, inputs));
    return true;
  } catch (const Error&) {
    return false;
  }
}

} // namespace

std::string Supervisor::ask(const std::function<std::string()>& work) const {
  ChildProcess child([&](const ChildProcess::Send& send) {
    try {
      send(lineOf({true, work()}));
    } catch (const Error& error) {
      send(lineOf({false, error.what()}));
    }
  });
  const std::array waited{&child};
  ChildProcess::awaitAny(waited, Clock::now() + std::max<std::chrono::milliseconds>(timeout, std::chrono::seconds(60)));
  const std::optional<std::string> line = child.takeLine();
  if (!line)
    fail("the device could not be opened: its process {}", child.hasEnded() ? child.stop() : "hung");
  const Json answer = Json::parse(*line);
  if (!answer[0].get<bool>())
    fail("{}", answer[1].get<std::string>());
  return answer[1];
}

void Supervisor::distribute(size_t count, const Task& task, const std::function<void(size_t, Outcome)>& hear) const {
  struct Worker {
    size_t next;
    Clock::time_point since;
    std::unique_ptr<ChildProcess> child;
  };
  const auto start = [&](Worker& worker) {
    worker.since = Clock::now();
    worker.child = std::make_unique<ChildProcess>([&](const ChildProcess::Send& send) {
      Subject subject = open();
      for (size_t i = worker.next; i < count; i += jobs)
        send(encode(task(i, subject)));
    });
  };
  std::list<Worker> workers;
  for (size_t i = 0; i < std::min(jobs, count); ++i)
    start(workers.emplace_back(Worker{i}));
  while (!workers.empty()) {
    std::vector<ChildProcess*> children;
    for (const Worker& worker : workers)
      children.push_back(worker.child.get());
    ChildProcess::awaitAny(children, std::ranges::min_element(workers, {}, &Worker::since)->since + timeout);
    for (Worker& worker : workers) {
      const Clock::time_point now = Clock::now();
      Outcome outcome;
      if (const std::optional<std::string> line = worker.child->takeLine())
        outcome = decode(Json::parse(*line));
      else if (worker.child->hasEnded())
        outcome = {Status::Crashed, "its process " + worker.child->stop()};
      else if (now >= worker.since + timeout)
        outcome = {Status::TimedOut,
                   fmt::format("it did not end in {} s", std::chrono::duration<double>(timeout).count())};
      else
        continue;
      outcome.seconds = std::chrono::duration<double>(now - std::exchange(worker.since, now)).count();
      const bool isSpoiled = outcome.status > Status::Failed;
      hear(std::exchange(worker.next, worker.next + jobs), std::move(outcome));
      if (isSpoiled)
        worker.child.reset();
      if (isSpoiled && worker.next < count)
        start(worker);
    }
    workers.remove_if([&](const Worker& worker) { return worker.next >= count; });
  }
}

void Supervisor::run(std::span<const Case> cases, const std::function<void(size_t, Outcome)>& hear) const {
  distribute(cases.size(), [&](size_t i, Subject& subject) { return runCase(cases[i], subject); }, hear);
}

Outcome Supervisor::alone(const std::function<Outcome(Subject&)>& task) const {
  Outcome result;
  distribute(
      1, [&](size_t, Subject& subject) { return task(subject); },
      [&](size_t, Outcome outcome) { result = std::move(outcome); });
  return result;
}

void Supervisor::investigate(const Case& failing, const std::string& root, Outcome& outcome) const {
  std::string name = failing.name;
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_' && c != '/'; }, '_');
  outcome.folder = fmt::format("{}/{}", root, name);
  if (std::error_code error; !std::filesystem::create_directories(outcome.folder, error) && error)
    fail("cannot make the folder '{}': {}", outcome.folder, error.message());

  constexpr int kShrinkAttempts = 1000;
  const auto stillFails = [&](const Case& smaller) {
    return isWellDefined(smaller) &&
           alone([&](Subject& subject) { return runCase(smaller, subject); }).status == outcome.status;
  };
  const bool shrinks = failing.isGenerated && outcome.status != Status::TimedOut;
  const Case smallest = shrinks ? shrink(failing, stillFails, kShrinkAttempts) : failing;
  if (shrinks)
    writeFile(outcome.folder + "/unshrunk.tir", failing.source);
  writeFile(outcome.folder + "/source.tir", smallest.source);
  const Outcome again = alone([&](Subject& subject) -> Outcome {
    std::optional<Trial> trial;
    try {
      writeEvidence(trial.emplace(smallest, subject), outcome.folder);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the outcome has the message already.
    }
    return {.blame = !trial                   ? "tirc or the case: it failed before it reached the device"
                     : !trial->device->vulkan ? "tirc: no driver is involved on the CPU"
                                              : ""};
  });
  outcome.blame = outcome.blame.empty() ? again.blame : outcome.blame;
  if (outcome.blame.empty()) {
    const Outcome twin = failing.twin.empty()
                             ? Outcome{Status::Unsupported}
                             : alone([&](Subject& subject) { return runCase(failing, subject, Code::Twin); });
    outcome.blame = twin.status == Status::Unsupported ? "unknown: it has no GLSL twin that the device can run"
                    : twin.isFailure()                 ? "the driver, most likely: the GLSL twin fails too"
                                                       : "tirc, most likely: the GLSL twin passes";
  }
  writeFile(outcome.folder + "/failure.txt", fmt::format("{}: {}\n{}\nBlame: {}\n", failing.name,
                                                         nameOf(outcome.status), outcome.message, outcome.blame));
}

} // namespace tirc::conform
