#pragma once

#include "Compiler/PassTable.h"
#include "Program/Program.h"
#include "Schedule/Policy/Tuning.h"
#include "tirc/PassEvent.h"

#include <chrono>
#include <functional>

namespace tirc {

class OperandShapes;

struct CompileOptions {
  /// Vulkan 1.1 with a desktop GPU's limits, unless the source's own target says otherwise.
  std::optional<Target> target;
  /// The one function to compile; every public one if empty.
  std::string entry;
  /// Values for symbolic sizes.
  std::vector<std::pair<std::string, int64_t>> sizes;
  bool optimizes = true;
  bool fastMath = false;
  bool withDebugInfo = false;
  /// Adds code to fall back on. The `cpu` target gives that alone.
  bool withCpuCode = false;
  /// Overrides the scheduler's defaults, if given.
  Tuning* tuning = nullptr;
  /// Hears why a loop was left serial.
  std::function<void(Location, const std::string&)> remark;
  std::function<void(const PassEvent&)> listener;
  /// Is called at safe points, and cancels by giving false.
  std::function<bool()> yield;
  /// For passes in an order of the user's own.
  bool verifiesEachPass = false;
  /// The packed functions that a graph may call.
  std::vector<std::string> hostFunctions;
  /// For a module with many kernels; 0 for one on each core. A listener or a yield callback means one.
  size_t threads = 0;
  /// Hears where a pass finds that the source may not mean what was intended.
  NoteHandler warning;
  /// The names of tensors to treat as weights.
  std::vector<std::string> weights;
};

/// The passes that `compile` runs for the options' target.
std::vector<const Pass*> pipelineFor(const CompileOptions& options);

/// Those that come before the first run of `name`.
std::vector<const Pass*> passesBefore(std::string_view name, const CompileOptions& options);

/// "all" stands for the whole pipeline.
std::vector<const Pass*> passesNamed(const std::vector<std::string>& names, const CompileOptions& options);

/// Runs passes in turn. The input is not changed.
Module runPasses(const Module& module, std::span<const Pass* const> passes, const CompileOptions& options,
                 OperandShapes* shapes = nullptr);

/// The stage graphs and the plans that the scheduler makes of a module, as text for people.
std::string explainSchedule(const Module& module, const CompileOptions& options);

/// What is left of a source after choosing its entries and fixing its sizes.
Module specialize(const Module& module, const CompileOptions& options);

/// Lowers a module, translates it, and validates the result.
Program compile(const Module& source, const CompileOptions& wanted);

} // namespace tirc
