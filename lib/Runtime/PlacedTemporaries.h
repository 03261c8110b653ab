#pragma once

// A call's temporaries in memory that its caller supplies. A temporary lasts until its list of steps ends, so they are
// laid out as a stack, before the call runs.

#include "Runtime/TensorData.h"

#include <map>

namespace tirc {

/// Where an entry's temporaries go, for some values of its scalars. It has those that kernels use, and whose sizes are
/// known before the call runs.
struct TemporaryLayout {
  struct Range {
    size_t start = 0;
    size_t bytes = 0;

    bool operator==(const Range&) const = default;
  };

  /// `isPrepared` tells the buffer slots that hold prepared weights, and so take no memory in a run.
  static TemporaryLayout of(const Entry& entry, std::vector<Scalar> scalars,
                            const std::function<bool(uint32_t)>& isPrepared);

  std::map<const HostStep*, Range> ranges; ///< By Allocate step.
  size_t bytes = 0;
};

class PlacedTemporaries {
public:
  /// Refuses memory that is not in the device's own, or that kernels cannot write.
  PlacedTemporaries(std::shared_ptr<TensorData> memory, bool isForCpu);

  /// Refuses a layout that does not fit.
  void arrange(TemporaryLayout layout);
  /// The part of the memory for an Allocate step, or null if it has none.
  [[nodiscard]] const TensorData* find(const HostStep& step) const;
  [[nodiscard]] const TensorData& memory() const { return *memory_; }

private:
  std::shared_ptr<TensorData> memory_;
  TemporaryLayout layout_;
  std::map<const HostStep*, std::shared_ptr<TensorData>> parts_;
};

} // namespace tirc
