#pragma once

// The compiler: link tirc::compiler. It never loads Vulkan. docs/library.md has the rules for threads.

#include "tirc/Imports.h"
#include "tirc/PassEvent.h"
#include "tirc/Program.h"
#include "tirc/Scalar.h"

#include <variant>

namespace tirc {

struct Module;
struct CompileSettings;

/// The longest source that `Compiler::parse` takes.
inline constexpr size_t kSourceByteLimit = size_t{256} << 20;

/// A dense, row-major array in the caller's memory.
struct HostArray {
  DataType type;
  std::vector<int64_t> shape;
  void* data = nullptr;
};

/// Threads: it is immutable, and copies share it. Any number of threads may use it, and compile it at once.
class TIRC_API ParsedModule {
public:
  /// As TVMScript.
  [[nodiscard]] std::string print() const;
  /// The names of the files that the source imports, directly or not. `Location::file` counts them from 1.
  [[nodiscard]] std::vector<std::string> imports() const;
  /// The names of its public functions, each of which `entry` can choose.
  [[nodiscard]] std::vector<std::string> entries() const;
  /// The function that the settings choose, with their sizes fixed. If they name none, the only public one, or "main".
  [[nodiscard]] EntryPoint entry(const CompileSettings& settings) const;
  /// Runs that function on the reference executor, which is slow, and stops with an Error at an access out of range, a
  /// race or the use of a value that was never written. There is one argument for each parameter, and may be one for
  /// each size after those. Arrays are updated in place. Gives what the function returns.
  std::optional<Scalar> interpret(const CompileSettings& settings, // NOLINT(modernize-use-nodiscard)
                                  const std::vector<std::variant<Scalar, HostArray>>& arguments) const;
  /// The same for a graph that may have results whose shapes depend on data. Each is passed as an empty array, and
  /// comes back through `takeResult`, with its position, in memory that lasts until that returns.
  std::optional<Scalar> interpret(const CompileSettings& settings, // NOLINT(modernize-use-nodiscard)
                                  const std::vector<std::variant<Scalar, HostArray>>& arguments,
                                  const std::function<void(size_t, const HostArray&)>& takeResult) const;
  /// Adds this source's name and line to an error from loading or running a program that was compiled from it.
  void annotate(Error& error) const;

private:
  friend struct Pimpl;
  std::shared_ptr<const Module> self_;
  ParsedModule() = default;
};

inline constexpr std::string_view kTuningName = "<tuning>";

struct CompileSettings {
  /// By default, Vulkan 1.1 with a desktop GPU's limits, unless the source's own target says otherwise.
  std::optional<Target> target;
  /// The one function to compile; every public one if empty.
  std::string entry;
  /// Values for symbolic sizes.
  std::vector<std::pair<std::string, int64_t>> sizes;
  /// The contents of a file from `tirc tune`. An error in it has `kTuningName` as its file.
  std::string tuning;
  bool optimizes = true;
  bool fastMath = false;
  bool withDebugInfo = false;
  bool withCpuCode = true;
  /// The packed functions that a graph may call. Executable::define supplies them.
  std::vector<std::string> hostFunctions;
  /// For a module with many kernels; 0 for one on each core. With a listener or a yield callback, only one.
  size_t threads = 0;
  /// The names of tensors to treat as weights, like the parameters that come after a graph's `num_input`.
  std::vector<std::string> weights;
  /// Hears each line that the function prints under `ParsedModule::interpret`.
  std::function<void(const std::string&)> print;
};

/// A compilation context. Each method throws Error for bad input, and leaves the context usable.
///
/// Threads: one at a time. Contexts share nothing, so any number of them may compile at once. A call needs at most
/// 256 KiB of the caller's stack, whatever the source, and makes each callback on the caller's thread.
class TIRC_API Compiler {
public:
  [[nodiscard]] ParsedModule parse(std::string_view text, std::string_view name = "<source>") const;
  [[nodiscard]] CompiledProgram compile(const ParsedModule& module, const CompileSettings& settings = {}) const;
  /// Runs the passes that `tirc opt --list-passes` names. The input does not change.
  [[nodiscard]] ParsedModule runPasses(const ParsedModule& module, const std::vector<std::string>& passes,
                                       const CompileSettings& settings = {}) const;
  /// How the scheduler reads the module's plain loops, and its plans for them. The text is for people, and may change.
  [[nodiscard]] std::string explainSchedule(const ParsedModule& module, const CompileSettings& settings = {}) const;

  /// Hears each pass begin and end.
  std::function<void(const PassEvent&)> listener;
  /// Hears what is worth knowing but is no error, such as why a loop runs on one thread.
  std::function<void(Location, const std::string&)> remark;
  /// Is called at safe points: between passes, and inside long ones. There the library holds no lock, and nothing
  /// shared is half changed. It may block for any time, switch fibers or threads, and call any of tirc, other
  /// compilations included; it must not change or destroy this context or the call's arguments. If it gives false, the
  /// call frees everything and throws an Error of kind Cancelled.
  std::function<bool()> yield;
  /// Hears where a source compiles but may not mean what was intended, such as where Python would read it differently.
  /// `parse` finds most of these, and `compile` the rest.
  std::function<void(Location, const std::string&)> warning;
  /// Hears what is worth knowing about CompileSettings::tuning, such as that nothing in it applies.
  std::function<void(const std::string&)> tuningRemark;
  /// Gives `parse` the files that a source imports. Without it, every import is passed over.
  ImportResolver resolveImport;
  /// If false, `parse` reads a source as if its `print` statements were not there.
  bool keepsPrints = true;
};

struct PassInfo {
  std::string_view name;
  std::string_view summary;
};

/// Every pass that `Compiler::runPasses` takes, apart from "all", which is the whole pipeline.
TIRC_API std::vector<PassInfo> listPasses();

/// Refuses a module that is not valid for Vulkan 1.1. `Compiler::compile` checks its own; this is for one from a file.
TIRC_API void validateSpirv(std::span<const uint32_t> words);
TIRC_API std::string disassembleSpirv(std::span<const uint32_t> words);

} // namespace tirc
