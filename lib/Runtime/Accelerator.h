#pragma once

// What the plan's interpreter asks of a device other than the host.

#include "Support/Image.h"
#include "tirc/Error.h"
#include "tirc/Scalar.h"

#include <array>
#include <chrono>
#include <memory>
#include <span>
#include <variant>
#include <vector>

namespace tirc {

/// Memory on a device. It keeps the device alive.
struct DeviceBuffer {
  /// Where it is, to tell whether two buffers overlap.
  struct Position {
    uint64_t allocation = 0;
    uint64_t offset = 0;
    uint64_t leastLength = 0; ///< For what takes more of these offsets than it has bytes.

    bool operator==(const Position&) const = default;
  };

  explicit DeviceBuffer(size_t size) : bytes(size) {}
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  virtual ~DeviceBuffer() = default;

  /// Each takes the buffer's first bytes, and waits for the submitted work that uses it.
  virtual void write(std::span<const std::byte> from) = 0;
  virtual void read(std::span<std::byte> to) = 0;
  [[nodiscard]] virtual Position position() const = 0;
  /// `size` of its bytes, from `start` on. The result keeps this alive.
  [[nodiscard]] virtual std::shared_ptr<DeviceBuffer> view(size_t /*start*/, size_t /*size*/) {
    throw Error("a part of this tensor cannot be used by itself");
  }

  const size_t bytes;
};

using BufferHandle = std::shared_ptr<DeviceBuffer>;
/// Points at bytes, and keeps alive whatever holds them.
using HostHandle = std::shared_ptr<std::byte>;

struct Launch {
  size_t kernel = 0;
  std::vector<BufferHandle> buffers;
  std::vector<Scalar> scalars;
  std::array<int64_t, 3> groups{};
  /// If not null, the device reads the groups from its first three words instead.
  BufferHandle groupsBuffer;
  /// Of the first buffers, which the kernel binds as images.
  std::vector<ImageShape> imageShapes;
  /// It may have one buffer as an input and an output, where reading a copy of the input would give the same result.
  bool isInPlace = false;
};

/// The host's bytes are read when the batch is submitted, or written when it has been waited for.
struct Transfer {
  HostHandle host;
  BufferHandle device;
  size_t bytes = 0;
  bool isUpload = true;
};

using Command = std::variant<Launch, Transfer>;

/// When a kernel ran, from the start of its call.
struct KernelSpan {
  std::string_view kernel;
  std::chrono::nanoseconds start;
  std::chrono::nanoseconds duration;
};

/// Commands that are ready to be submitted any number of times. It keeps their buffers alive, and waits for them before
/// it ends. Batches take effect in the order submitted. One thread at a time may use one.
class Batch {
public:
  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  virtual ~Batch() = default;

  /// First waits for its own last submit.
  virtual void submit() = 0;
  virtual void wait() = 0;
  virtual bool isDone() = 0;
  /// After `wait`, if it is timed.
  virtual std::vector<KernelSpan> spans() = 0;
  /// Waits, and then lets go of its commands and their buffers.
  virtual void reset() {}
};

/// For an accelerator that runs nothing.
struct IdleBatch final : Batch {
  void submit() override {}
  void wait() override {}
  bool isDone() override { return true; }
  std::vector<KernelSpan> spans() override { return {}; }
};

/// One program's kernels on one device. Any number of threads may use it.
class Accelerator {
public:
  Accelerator() = default;
  Accelerator(const Accelerator&) = delete;
  Accelerator& operator=(const Accelerator&) = delete;
  virtual ~Accelerator() = default;

  /// `name` is for errors.
  virtual BufferHandle allocate(size_t bytes, std::string_view name) = 0;
  /// The batch must not outlive this.
  virtual std::unique_ptr<Batch> record(std::span<const Command> commands, bool isTimed) = 0;
  /// The same, with what can be kept of one of its batches that has been reset.
  virtual std::unique_ptr<Batch> recordAgain(std::unique_ptr<Batch> /*spent*/, std::span<const Command> commands,
                                             bool isTimed) {
    return record(commands, isTimed);
  }
};

} // namespace tirc
