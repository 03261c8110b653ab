#pragma once

#include "Runtime/CallArguments.h"
#include "Runtime/PlacedTemporaries.h"
#include "Runtime/Temporaries.h"

#include <map>
#include <set>

namespace tirc {

/// Runs an entry's host code. Kernels for the CPU run as they are reached. Those for a device are collected, and are
/// submitted only when the host needs what they write.
class Interpreter {
public:
  /// The program and the arguments must outlive it.
  Interpreter(const LoadedProgram& program, std::string_view entry, CallArguments& arguments, bool isTimed);

  /// Takes up any change to the arguments, for the runs from now on, and gives whether there was one.
  bool followArguments();
  /// Runs each of the entry's preparations whose weights are constant, unless the program has its results already, and
  /// leaves it out of later runs. Gives the slots of the constant weights that those runs do not read.
  std::vector<uint32_t> prepare();
  /// Gives the work that is left for the device, if any. With `mustRepeat`, refuses instead of taking part itself.
  std::unique_ptr<Batch> run(bool mustRepeat = false);
  /// Whether the last run's batch was all of its work, and would be the same again.
  [[nodiscard]] bool isRepeatable() const { return isRepeatable_; }
  /// Waits for a batch, and notes its times.
  void finish(Batch& batch);
  /// Takes back a batch that will not be submitted again, if there is one, to record the next in its place.
  void recycle(std::unique_ptr<Batch> batch);
  /// For the arguments that it last took up.
  [[nodiscard]] TemporaryLayout temporaryLayout() const;
  /// For the runs from now on.
  void placeTemporaries(std::shared_ptr<TensorData> memory);

  std::optional<Scalar> result;
  std::vector<KernelSpan> spans;
  std::shared_ptr<Temporaries> temporaries = std::make_shared<Temporaries>();

private:
  /// Memory that may be current on the host, on the device, or on both.
  struct Storage {
    std::string_view name;
    size_t bytes = 0;
    std::shared_ptr<TensorData> argument;
    HostHandle host;
    BufferHandle device;
    bool isHostCurrent = true;
    bool isDeviceCurrent = true;
    bool isBeingUploaded = false;
    bool isConstant = false;
    bool isPlaced = false;      ///< It is a temporary in the caller's memory.
    bool isOverwritten = false; ///< It is both an input and an output, which the kernels take to be apart.
    size_t hostCapacity = 0;    ///< Of `host`, if that is spare memory.
  };
  /// The slots of one function.
  struct Frame {
    const Plan& plan;
    std::vector<Scalar> scalars;
    std::vector<std::shared_ptr<Storage>> buffers;
    int depth = 0;
  };
  enum class Flow : uint8_t { Next, Break, Continue, Return };

  // Interpreter.cpp
  Flow execute(Frame& frame, const std::vector<HostStep>& steps);
  Flow execute(Frame& frame, const HostStep& step);
  Flow loop(Frame& frame, const HostStep& step);
  void launch(Frame& frame, const HostStep& step);
  void print(Frame& frame, const HostStep& step);
  Scalar value(Frame& frame, const HostExpr& e);
  static const std::shared_ptr<Storage>& storageAt(Frame& frame, uint64_t slot);
  std::byte* element(Storage& storage, int64_t index, DataType type);

  // Calls.cpp
  void call(Frame& frame, const HostStep& step);
  void callExternal(Frame& frame, const Entry& callee);
  void allocateResult(Frame& frame, const HostStep& step);

  // Preparation.cpp
  void prepare(Frame& frame, const HostStep& step);
  PreparedWeights::Results runPreparation(Frame& frame, const HostStep& step);
  bool skipIfPrepared(Frame& frame, const HostStep& step);
  std::vector<uint32_t> dropUnreadWeights();

  // Coherence.cpp
  void holdArguments(std::span<const std::shared_ptr<TensorData>> tensors);
  std::shared_ptr<Storage> constant(std::string_view name, size_t bytes, uint64_t start);
  std::shared_ptr<Storage> temporary(const HostStep& step, size_t bytes);
  void arrangeTemporaries(PlacedTemporaries& placed);
  static void noteWrite(Storage& storage, bool isOnHost);
  void takeArgument(Storage& storage);
  void returnArgument(Storage& storage);
  std::byte* onHost(Storage& storage);
  const BufferHandle& onDevice(const std::shared_ptr<Storage>& storage);
  SpareMemory& sparesFor(const Storage& storage) { return storage.argument ? copiesOfArguments_ : *temporaries; }
  void takeHostMemory(Storage& storage);
  void release(Storage& storage);
  /// The host is about to work on a tensor, or to wait, so this call cannot be replayed from a recording.
  void noteHostWork();
  void flush();
  /// To be called once no batch will read the host's bytes again.
  void endUploads();
  std::unique_ptr<Batch> recordCommands();

  const LoadedProgram& program_;
  const Plan& plan_;
  const Entry& entry_;
  CallArguments& given_;
  std::vector<Scalar> scalars_;
  std::vector<std::pair<uint32_t, std::shared_ptr<Storage>>> arguments_;
  bool isTimed_;
  bool isInPlace_ = false; ///< Whether any argument is overwritten.
  std::optional<PlacedTemporaries> placed_;
  bool areTemporariesArranged_ = false; ///< For the present arguments.

  /// The preparations that have been run, and by slot what they gave.
  std::set<const HostStep*> donePreparations_;
  std::map<uint32_t, std::shared_ptr<Storage>> prepared_;

  /// For a host tensor on the device, and the other way round. The host reads such a copy when it waits, which may be
  /// after another call has started, so no other call shares these.
  SpareMemory copiesOfArguments_;
  std::unique_ptr<Batch> spent_;

  // Of one run.
  std::vector<Command> commands_;
  std::vector<std::shared_ptr<Storage>> uploading_;
  std::vector<Spares<HostHandle>::Block> endedWhileUploading_;
  bool isRepeatable_ = false;
  bool mustRepeat_ = false;
};

} // namespace tirc
