#include "IR/Printer.h"
#include "Options.h"

#include "Support/System.h"

namespace tirc::cli {
namespace {

struct OptFlags {
  SourceOptions source;
  std::vector<std::string> passes;
  std::string output = "-";
  bool lists = false;
  bool printsAll = false;
  bool times = false;
};

void opt(const OptFlags& options) {
  if (options.lists) {
    for (const Pass& pass : allPasses())
      fmt::print("{:28}{}\n", pass.name, pass.summary);
    return;
  }
  Prepared source(options.source, options.source.read());
  CompileOptions& settings = source.settings;
  settings.verifiesEachPass = true;
  settings.listener = [&](const PassEvent& event) {
    if (!event.isEnd || !event.function.empty())
      return;
    if (options.printsAll)
      fmt::print(stderr, "# After {}\n{}\n", event.pass, event.print());
    if (options.times)
      fmt::print(stderr, "{:10.3f} ms  {}\n", std::chrono::duration<double, std::milli>(event.elapsed).count(),
                 event.pass);
  };
  writeFile(options.output, print(runPasses(source.module, passesNamed(options.passes, settings), settings)));
}

} // namespace

void addOpt(CLI::App& app) {
  const auto options = std::make_shared<OptFlags>();
  CLI::App& command = *app.add_subcommand("opt", "Run named passes and print the IR");
  options->source.declare(command);
  command.add_option("--passes", options->passes, "Passes to run, in order; 'all' is the whole pipeline")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("-o,--output", options->output, "Where to write the result")->type_name("OUT");
  command.add_flag("--list-passes", options->lists, "List the passes");
  command.add_flag("--print-after-all", options->printsAll, "Print the IR after each pass, to standard error");
  command.add_flag("--time-passes", options->times, "Print each pass's time, to standard error");
  command.callback([options] { opt(*options); });
}

} // namespace tirc::cli
