#pragma once

#include "Commands.h"
#include "Compiler/Compile.h"

namespace tirc::cli {

inline constexpr const char* kConstantsSuffix = ".constants";

/// What every command that compiles takes.
struct SourceOptions {
  void declare(CLI::App& command);
  /// Has a target only if one was given.
  [[nodiscard]] CompileOptions forCompiler() const;

  [[nodiscard]] std::string read() const;
  /// For bytes that are a compiled program. Reads the constants beside it, if it has any there.
  [[nodiscard]] Program decode(std::string_view bytes) const;
  /// What errors call the file.
  [[nodiscard]] std::string name() const { return file == "-" ? "<stdin>" : file; }

  std::string file;
  std::string target;
  std::string entry;
  std::string tuningFile;
  std::vector<std::string> definitions;
  std::vector<std::string> hostFunctions;
  int optimization = 2;
  bool fastMath = false;
  bool withDebugInfo = false;
};

/// A source that is parsed and specialized, with the settings to compile it by.
struct Prepared {
  /// To run, one entry is chosen.
  Prepared(const SourceOptions& options, std::string_view bytes, bool isToRun = false);
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared() = default;

  /// Cuts the target that was given down to a device, if there is one, and takes the tuning for the result.
  void aimAt(const Target* device);

  CompileOptions settings;
  Module module;

private:
  std::optional<Target> givenTarget_;
  std::string tuningFile_;
  Tuning tuning_;
};

/// An option that takes KEY=VALUE, any number of times.
void addPairOption(CLI::App& command, const std::string& name, std::vector<std::string>& into, const std::string& form,
                   const std::string& help);
std::pair<std::string, std::string> splitPair(const std::string& pair);

/// Refuses text that is not a value of the type. `what` names it in the error.
Scalar parseScalar(const std::string& text, DataType type, std::string_view what);

/// Runs `work`, and gives any error that names no file this one.
template <typename F> auto inFile(const std::string& name, const F& work) {
  try {
    return work();
  } catch (Error& error) {
    error.file = error.file.empty() ? name : error.file;
    throw;
  }
}

} // namespace tirc::cli
