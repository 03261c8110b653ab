#pragma once

#include "Options.h"
#include "Program/Arguments.h"
#include "Runtime/Invocation.h"
#include "Runtime/Vulkan/Adapter.h"

namespace tirc::cli {

/// What `run` and `bench` share.
struct RunOptions {
  void declare(CLI::App& command);

  SourceOptions source;
  std::string device = "auto";
  std::vector<std::string> arguments;
  std::vector<std::string> outputs;
};

/// What is wrong with a value of --device, or nothing.
std::string checkDeviceName(const std::string& name);
/// The adapter that `auto`, `vulkan` or `vulkan:N` means.
vulkan::Adapter chooseAdapter(const std::string& device);

/// A function that is ready to be called on the chosen device, with its arguments.
class Session {
public:
  Session(const RunOptions& options, Missing missing);

  /// Null for the reference executor.
  [[nodiscard]] std::unique_ptr<Invocation> invoke();
  std::optional<Scalar> runOnReference();
  /// Writes those that --out names. No file is replaced until all are complete.
  void saveOutputs() const;

  /// Gives errors in `work` the source's name and line.
  template <typename F> auto located(const F& work) const {
    try {
      return work();
    } catch (Error& error) {
      (module_ ? *module_->source : Source{error.location.line != 0 ? program.plan.sourceName : name_}).annotate(error);
      throw;
    }
  }

  Program program;
  Signature signature;
  Bindings bindings;
  std::vector<bool> wasGiven;
  std::string deviceName = "reference";

private:
  void load(const RunOptions& options);
  [[nodiscard]] size_t positionOf(const std::string& key) const;

  std::string name_;
  std::optional<Module> module_;
  std::optional<vulkan::Adapter> adapter_;
  std::unique_ptr<Executor> executor_;
  std::vector<std::pair<size_t, std::string>> outputs_;
};

} // namespace tirc::cli
