#pragma once

#include "Runtime/Interpreter.h"

namespace tirc {

/// An entry with its arguments, ready to be run any number of times. One thread at a time may use it.
///
/// The first run interprets the entry's host code into a batch. Later runs submit the same batch, unless host code
/// looked at the tensors on the way, or the arguments have changed.
class Invocation {
public:
  /// `arguments` has one entry for each parameter, and may have one for each size after those. Outputs that are left
  /// out are allocated on the device.
  Invocation(std::shared_ptr<const LoadedProgram> program, std::string_view entry,
             std::span<const RuntimeArgument> arguments, bool isTimed = false);
  /// On host tensors, which each run reads and updates.
  Invocation(const std::shared_ptr<const LoadedProgram>& program, std::string_view entry, const Bindings& bindings);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation() { waitForQueue(); }

  void start();
  /// Gives what the function returns. If the run failed, it tells each caller so.
  std::optional<Scalar> wait();
  std::optional<Scalar> run();
  bool isDone();

  /// The whole call as one batch, not yet submitted. Refuses a call that the host must take part in.
  Batch& wholeBatch();
  /// Of the last run, if it is timed.
  [[nodiscard]] const std::vector<KernelSpan>& spans() const { return interpreter_.spans; }
  /// Unlike the rest, these may be used by any thread at any time.
  [[nodiscard]] CallArguments& arguments() const { return arguments_; }
  [[nodiscard]] BindingsOf<TensorData> bindings() const { return arguments_.bindings(); }
  [[nodiscard]] const std::shared_ptr<Temporaries>& temporaries() const { return interpreter_.temporaries; }
  /// They must be those of a call on the same device.
  void useTemporaries(std::shared_ptr<Temporaries> shared);
  /// What `placeTemporaries` needs, for the arguments as they are now.
  size_t temporaryBytes();
  void placeTemporaries(std::shared_ptr<TensorData> memory);
  [[nodiscard]] const OpenDevice& device() const { return *program_->device; }
  [[nodiscard]] const Plan& plan() const { return program_->planFor(entry_); }
  [[nodiscard]] const Signature& signature() const { return program_->signature(entry_); }

private:
  /// Waits for the last run, and for whatever else must come before the next, but for what is in `queue`.
  void beginRun(const cpu::CallQueue* queue);
  void runOrSubmit();
  void waitForQueue();
  void findLastCalls();
  void followArguments();
  bool canReplay();
  void record(bool mustRepeat);

  std::shared_ptr<const LoadedProgram> program_;
  std::string entry_;
  mutable CallArguments arguments_;
  Interpreter interpreter_;
  std::unique_ptr<Batch> batch_;
  bool isOutdated_ = false;
  uint64_t outgrown_ = 0; ///< What the temporaries had outgrown when the batch was recorded.
  bool isRunning_ = false;
  std::optional<Error> failure_; ///< Of the last run.
  /// Those of its host tensors.
  std::vector<std::shared_ptr<cpu::LastCall>> lastCalls_;
  cpu::CallQueue::Ticket ticket_ = 0;
  /// What a run in the queue threw, until it is reported.
  std::exception_ptr queuedFailure_;
};

/// The same arguments, with each tensor copied into the device's own memory.
std::vector<RuntimeArgument> copyToDevice(const OpenDevice& device, const Signature& signature,
                                          const Bindings& bindings);

} // namespace tirc
