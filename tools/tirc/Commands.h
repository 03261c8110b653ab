#pragma once

#include <CLI/CLI.hpp>

namespace tirc::cli {

// Each declares its options, and a callback that does the work.
void addCompile(CLI::App& app);
void addRun(CLI::App& app);
void addOpt(CLI::App& app);
void addDevices(CLI::App& app);
void addBench(CLI::App& app);
void addTune(CLI::App& app);
void addAnalyze(CLI::App& app);
void addConform(CLI::App& app);
void addExport(CLI::App& app);

} // namespace tirc::cli
