#pragma once

// What `run`, `bench`, `tune` and `analyze` share: a device, a function that is ready on it, and arguments.

#include "Options.h"
#include "tirc/TensorIO.h"

#include <deque>

namespace tirc::cli {

/// What `run` and `bench` share.
struct RunOptions {
  void declare(CLI::App& command);

  SourceOptions source;
  std::string device = "auto";
  size_t threads = 0;
  std::vector<std::string> arguments;
  std::vector<std::string> tensorFiles;
  std::vector<std::string> outputs;
  bool convertsFloats = false;
};

/// What is wrong with a value of --device, or nothing.
std::string checkDeviceName(const std::string& name);
/// What `auto`, `cpu`, `vulkan` or `vulkan:N` means.
DeviceOptions deviceNamed(const std::string& name);

inline bool isSizedByData(const ParameterInfo& parameter) { return parameter.isResult && !parameter.shape; }

/// What to do about an input tensor that is not given.
enum class Inputs : uint8_t { Required, Generated, Zeros };

/// A function that is ready to be called on the chosen device, with its arguments.
class Session {
public:
  Session(const RunOptions& options, Inputs inputs);

  [[nodiscard]] std::string deviceName() const { return executable ? executable->device().target().name : "reference"; }
  /// Updates the tensors in `arguments`, and replaces those whose shapes depend on data.
  std::optional<Scalar> run();
  /// The position of the tensor that a key names. `use` ends the error for one that is no tensor.
  [[nodiscard]] size_t outputPosition(const std::string& key, std::string_view use) const;
  /// Reads a .npy or a .png file, as a tensor for the parameter. The session must outlive it.
  Tensor readTensor(const ParameterInfo& parameter, const std::string& path, bool convertsFloats = false);
  /// Writes those that --out names. No file is replaced until all are complete.
  void saveOutputs() const;

  /// Gives errors in `work` the source's name and line.
  template <typename F> auto located(const F& work) const {
    try {
      return work();
    } catch (Error& error) {
      if (module)
        module->annotate(error);
      else if (error.file.empty())
        error.file = name_;
      throw;
    }
  }

  std::optional<ParsedModule> module;   ///< Absent for a compiled program.
  std::optional<Executable> executable; ///< Absent for the reference executor.
  /// With the entry's name, and the target that the source was compiled for.
  CompileSettings settings;
  std::vector<ParameterInfo> parameters;
  /// One for each parameter, and then for each size. The tensors are on the host.
  std::vector<CallArgument> arguments;
  std::vector<bool> isGiven; ///< For each parameter.

private:
  EntryPoint load(const RunOptions& options);
  EntryPoint loadProgram(const RunOptions& options, const CompiledProgram& program);
  EntryPoint loadSource(const RunOptions& options, std::string_view text);
  void gatherArguments(const RunOptions& options, const EntryPoint& entry, Inputs inputs);
  void chooseOutputs(const RunOptions& options);
  std::optional<Scalar> runOnReference(const ParsedModule& parsed);

  std::string name_;
  std::optional<EntryPoint> entry_;
  /// The contents of pictures, and of the results that the reference executor has made.
  std::deque<std::vector<std::byte>> ownBytes_;
  /// The position of each tensor to save, and its file.
  std::vector<std::pair<size_t, std::string>> outputs_;
};

} // namespace tirc::cli
