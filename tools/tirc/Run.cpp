#include "Session.h"

namespace tirc::cli {
namespace {

void run(const RunOptions& options) {
  Session session(options, Missing::AllocateOutputs);
  const std::optional<Scalar> result = session.located([&] { return session.run(); });
  session.saveOutputs();
  if (!options.outputs.empty())
    return;
  for (size_t i = 0; i < session.bindings.tensors.size(); ++i) {
    const EntryParameter& parameter = session.signature.parameters[i];
    if (const HostTensor* tensor = session.bindings.tensors[i].get(); tensor != nullptr && parameter.isWritten)
      fmt::print("{}: {} {}\n{}\n", parameter.name, tensor->type.name(), shapeText(tensor->shape), tensor->text());
  }
  if (result)
    fmt::print("result: {}\n{}\n", result->type.name(), result->text());
}

} // namespace

void addRun(CLI::App& app) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& command = *app.add_subcommand("run", "Run a source or a compiled program, and print or save its outputs");
  options->declare(command);
  command.callback([options] { run(*options); });
}

} // namespace tirc::cli
