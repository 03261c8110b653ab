// `tirc run`: makes one call, and prints, saves or checks its outputs.

#include "Expectations.h"
#include "Session.h"

namespace tirc::cli {
namespace {

struct RunFlags {
  RunOptions run;
  std::vector<std::string> expectations;
  Tolerance tolerance;
};

struct Expectation {
  size_t position;
  std::string file;
  Tensor tensor;
};

/// Ahead of the call, so that a wrong name or a missing file costs no run.
std::vector<Expectation> readExpectations(Session& session, const std::vector<std::string>& pairs) {
  std::vector<Expectation> expectations;
  for (const std::string& pair : pairs) {
    const auto [key, file] = splitPair(pair);
    const size_t position = session.outputPosition(key, "--expect cannot compare it");
    expectations.push_back({position, file, session.readTensor(session.parameters[position], file)});
  }
  return expectations;
}

void checkOutputs(const Session& session, const std::vector<Expectation>& expectations, Tolerance tolerance) {
  std::string differences;
  for (const auto& [position, file, expected] : expectations) {
    const std::string& name = session.parameters[position].name;
    const Comparison comparison = compare(std::get<Tensor>(session.arguments[position]), expected, tolerance);
    if (comparison.matches)
      fmt::print("{}: {}\n", name, comparison.text);
    else
      differences += fmt::format("{}'{}' {} as in {}", differences.empty() ? "" : "; ", name, comparison.text, file);
  }
  if (!differences.empty())
    refuse("{}", differences);
}

void printOutputs(const Session& session) {
  for (size_t position = 0; const ParameterInfo& parameter : session.parameters) {
    const auto* tensor = std::get_if<Tensor>(&session.arguments[position++]);
    if (tensor != nullptr && parameter.isWritten)
      fmt::print("{}: {} {}\n{}\n", parameter.name, tensor->type().name(), tupleOf(tensor->shape()), tensor->text());
  }
}

void run(const RunFlags& options) {
  Session session(options.run, Inputs::Required);
  const std::vector<Expectation> expectations =
      session.located([&] { return readExpectations(session, options.expectations); });
  session.settings.print = [](const std::string& line) { fmt::print("{}\n", line); };
  if (session.executable)
    session.executable->onPrint(session.settings.print);
  const std::optional<Scalar> result = session.located([&] { return session.run(); });
  session.saveOutputs();
  session.located([&] { checkOutputs(session, expectations, options.tolerance); });
  if (!options.run.outputs.empty() || !expectations.empty())
    return;
  printOutputs(session);
  if (result)
    fmt::print("result: {}\n{}\n", result->type.name(), result->text());
}

} // namespace

void addRun(CLI::App& app) {
  const auto options = std::make_shared<RunFlags>();
  CLI::App& command =
      *app.add_subcommand("run", "Run a source or a compiled program, and print, save or check its outputs");
  options->run.declare(command);
  addPairOption(command, "--expect", options->expectations, "KEY=FILE",
                "Fail unless a tensor ends up as in this .npy or .png file");
  const auto addTolerance = [&](const std::string& name, double& value, const std::string& help) {
    command.add_option(name, value, help)
        ->type_name("X")
        ->check(CLI::NonNegativeNumber.description(""))
        ->capture_default_str();
  };
  addTolerance("--rtol", options->tolerance.relative, "How far --expect lets a float be off, relative to its size");
  addTolerance("--atol", options->tolerance.absolute, "How much further it may be off, whatever its size");
  command.callback([options] { run(*options); });
}

} // namespace tirc::cli
