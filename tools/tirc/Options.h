#pragma once

// The options of every command that reads a source, and what those commands share.

#include "Commands.h"
#include "tirc/Compiler.h"

#include <fmt/format.h>

namespace tirc::cli {

template <typename... Args> [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// What every command that compiles takes.
struct SourceOptions {
  void declare(CLI::App& command);
  /// One that reads the files that a source imports, and prints its warnings and remarks.
  [[nodiscard]] Compiler compiler() const;
  /// Has a target only if one was given, and no tuning or CPU code.
  [[nodiscard]] CompileSettings settings() const;
  /// The contents of the tuning file, if one was given.
  [[nodiscard]] std::string readTuning() const;

  [[nodiscard]] std::string read() const;
  /// Nothing if the bytes are a source.
  [[nodiscard]] std::optional<CompiledProgram> asProgram(std::string_view bytes) const;

  /// Runs `work`, and gives an error in the tuning that file's name.
  template <typename F> auto namingTuningFile(const F& work) const {
    try {
      return work();
    } catch (Error& error) {
      if (error.file == kTuningName)
        error.file = tuningFile;
      throw;
    }
  }

  /// What errors call the file.
  [[nodiscard]] std::string name() const { return file == "-" ? "<stdin>" : file; }

  std::string file;
  std::string target;
  std::string entry;
  std::string tuningFile;
  std::vector<std::string> definitions;
  std::vector<std::string> hostFunctions;
  std::vector<std::string> importFolders;
  int optimization = 2;
  bool fastMath = false;
  bool withDebugInfo = false;
  bool omitsPrints = false;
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
