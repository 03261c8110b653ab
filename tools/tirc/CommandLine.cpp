#include "CommandLine.h"

#include "Commands.h"
#include "Runtime/Cpu/InstructionSet.h"
#include "Support/DeepStack.h"
#include "tirc/Error.h"

#include <cstdio>
#include <cstdlib>

namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

int runCommand(int argc, const char* const* argv) {
  CLI::App app("Compiles TVM's loop IR to SPIR-V, and runs it.", "tirc");
  app.set_version_flag("--version", "tirc " TIRC_VERSION);
  app.require_subcommand(0, 1);
  tirc::cli::addCompile(app);
  tirc::cli::addRun(app);
  tirc::cli::addOpt(app);
  tirc::cli::addDevices(app);
  tirc::cli::addBench(app);
  tirc::cli::addTune(app);
  tirc::cli::addAnalyze(app);
  tirc::cli::addConform(app);
  tirc::cli::addExport(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (std::fflush(stdout) != 0)
    throw tirc::Error("cannot write to standard output");
  return 0;
}

} // namespace

int tirc::cli::runCommandLine(int argc, const char* const* argv) {
  try {
    if (const char* widest = std::getenv("TIRC_CPU_ISA"))
      tirc::cpu::limitInstructionSet(widest);
    // This command forks, which is safe only in a process with one thread.
    if (argc > 1 && std::string_view(argv[1]) == "conform")
      return runCommand(argc, argv);
    return tirc::onDeepStack([&](const tirc::OnCaller&) { return runCommand(argc, argv); });
  } catch (const tirc::Error& error) {
    std::fputs(error.render().c_str(), stderr);
  } catch (const std::bad_alloc&) {
    std::fputs("tirc: error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tirc: error: internal error: %s\n", error.what());
  }
  return kFailed;
}
