#pragma once

#include "Runtime/Accelerator.h"
#include "Runtime/Vulkan/Allocator.h"

namespace tirc::vulkan {

class Context;
class Submission;

/// Kernels may access whole words and vectors at the end of a buffer, and Vulkan has no empty buffers.
constexpr VkDeviceSize paddedSize(size_t bytes) { return bytes == 0 ? 16 : (bytes + 15) / 16 * 16; }

/// A buffer of tirc's own, a range of an engine's, or a view of a part of either.
class Buffer : public DeviceBuffer, public std::enable_shared_from_this<Buffer> {
public:
  Buffer(std::shared_ptr<Context> owner, size_t size, Placement placement);
  Buffer(std::shared_ptr<Context> owner, VkBuffer borrowed, VkDeviceSize start, size_t size);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() override;

  void write(std::span<const std::byte> from) override;
  void read(std::span<std::byte> to) override;
  void clear();
  [[nodiscard]] Position position() const override;
  [[nodiscard]] BufferHandle view(size_t start, size_t size) override;

  /// Null if the host cannot reach it, and for a view.
  [[nodiscard]] std::byte* mapped() const {
    return memory_.block != nullptr && memory_.block->mapped != nullptr ? memory_.block->mapped + memory_.offset
                                                                        : nullptr;
  }
  /// Whether the host does best to read it where it is, and not from a copy in cached memory.
  [[nodiscard]] bool isReadInPlace() const { return readsInPlace(bytes); }
  /// From a mapped buffer that the device has finished with.
  void readMapped(std::byte* to, size_t count, size_t start = 0) const;
  /// The bytes to bind, or 0 if a kernel must work on a copy of it.
  [[nodiscard]] VkDeviceSize bindableBytes() const;
  void noteUse(const std::shared_ptr<Submission>& submission);
  void awaitLastUse();

  const std::shared_ptr<Context> context;
  VkBuffer handle = VK_NULL_HANDLE;
  const VkDeviceSize offset = 0;
  /// Unlike its handle, no later buffer has it.
  const uint64_t serial;
  /// Not 0 if it is too large to be bound.
  VkDeviceAddress address = 0;

private:
  void transfer(std::span<std::byte> host, bool isUpload);
  [[nodiscard]] bool readsInPlace(size_t count) const;
  /// The buffer that has the memory, and knows what used it last.
  Buffer& whole() { return viewed_ ? *viewed_ : *this; }

  std::shared_ptr<Buffer> viewed_;
  Allocation memory_;
  TIRC_OWNED(Buffer) owned_;
  std::mutex mutex_;
  std::shared_ptr<Submission> lastUse_;
};

} // namespace tirc::vulkan
