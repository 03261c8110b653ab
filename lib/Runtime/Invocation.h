#pragma once

#include "Program/Arguments.h"
#include "Runtime/Executor.h"

#include <chrono>
#include <map>

namespace tirc {

/// An entry with its arguments, ready to be run any number of times. It interprets the entry's host code.
class Invocation {
public:
  /// The executor and the plan must outlive it.
  Invocation(Executor& executor, const Plan& plan, const Entry& entry, Bindings bindings);

  /// Runs the entry in one submit, unless host code reads device memory on the way, and updates the tensors that it
  /// writes. Gives what the function returns.
  std::optional<Scalar> call();
  /// The same, but leaves the results on the device.
  std::optional<Scalar> run();
  /// Runs with a wait after each launch, and gives the time spent in each kernel.
  std::map<size_t, std::chrono::nanoseconds> profile();

private:
  /// Memory that may be current on the host, on the device, or on both.
  struct Storage {
    std::string_view name;
    size_t bytes = 0;
    std::shared_ptr<HostTensor> host;
    BufferHandle device;
    bool isHostCurrent = true;
    bool isDeviceCurrent = true;
  };
  enum class Flow : uint8_t { Next, Break, Continue, Return };

  std::optional<Scalar> execute(bool downloads);
  Flow execute(const std::vector<HostStep>& steps);
  Flow execute(const HostStep& step);
  Flow loop(const HostStep& step);
  void launch(const HostStep& step);
  void release(uint32_t slot);
  Scalar value(const HostExpr& e);
  Storage& storageAt(uint64_t slot);
  std::byte* element(uint64_t slot, int64_t index, DataType type);
  const BufferHandle& onDevice(Storage& storage);

  Executor& executor_;
  const Plan& plan_;
  const Entry& entry_;
  std::vector<Scalar> scalars_;
  std::vector<std::shared_ptr<Storage>> buffers_;
  std::multimap<size_t, BufferHandle> spare_; ///< Temporaries that have ended, by size.
  std::optional<Scalar> result_;
  std::optional<std::map<size_t, std::chrono::nanoseconds>> times_;
};

} // namespace tirc
