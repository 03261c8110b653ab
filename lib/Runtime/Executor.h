#pragma once

#include "Program/Program.h"

#include <memory>

namespace tirc {

/// Memory on a device. Each executor has its own kind.
struct DeviceBuffer {
  explicit DeviceBuffer(size_t size) : bytes(size) {}
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  virtual ~DeviceBuffer() = default;

  const size_t bytes;
};

using BufferHandle = std::shared_ptr<DeviceBuffer>;

/// One program's kernels on one device. Work takes effect in the order given, by the time `finish` returns.
/// It is used by one thread at a time, and must outlive its buffers.
class Executor {
public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// `name` is for errors.
  virtual BufferHandle allocate(size_t bytes, std::string_view name) = 0;
  virtual void upload(const BufferHandle& buffer, std::span<const std::byte> from) = 0;
  /// `to` must stay valid, and the buffer unchanged, until `finish`.
  virtual void download(const BufferHandle& buffer, std::span<std::byte> to) = 0;
  virtual void launch(size_t kernel, std::span<const BufferHandle> buffers, std::span<const Scalar> scalars,
                      std::array<int64_t, 3> groups) = 0;
  virtual void finish() = 0;
  /// Drops the work that has not started, after an error.
  virtual void abandon() noexcept = 0;
};

} // namespace tirc
