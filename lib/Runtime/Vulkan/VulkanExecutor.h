#pragma once

#include "Runtime/Vulkan/CommandStream.h"

namespace tirc::vulkan {

class VulkanExecutor final : public Executor {
public:
  /// The program must outlive it. `alwaysStages` takes a discrete GPU's path for transfers on any device.
  VulkanExecutor(const Adapter& adapter, const Program& program, bool alwaysStages = false);

  BufferHandle allocate(size_t bytes, std::string_view name) override;
  void upload(const BufferHandle& buffer, std::span<const std::byte> from) override;
  void download(const BufferHandle& buffer, std::span<std::byte> to) override;
  void launch(size_t kernel, std::span<const BufferHandle> buffers, std::span<const Scalar> scalars,
              std::array<int64_t, 3> groups) override;
  void finish() override;
  void abandon() noexcept override;

  [[nodiscard]] const Counters& counters() const { return commands_.counters; }

private:
  struct PackedBuffer {
    BufferUse use;
    VkDeviceSize offset;
  };

  std::shared_ptr<Buffer> hostCopyOf(std::span<const std::byte> bytes);
  std::vector<PackedBuffer> pack(const KernelInterface& kernel, std::span<const BufferHandle> buffers,
                                 std::span<std::byte> scalars);

  const Program& program_;
  Device device_;
  Placement placement_;
  Allocator allocator_;
  std::vector<std::unique_ptr<Pipeline>> pipelines_; ///< Each is made when it is first launched.
  std::shared_ptr<Buffer> canary_;
  std::shared_ptr<Buffer> packed_;
  std::vector<std::pair<std::shared_ptr<Buffer>, std::span<std::byte>>> downloads_;
  CommandStream commands_;
  size_t launchesPending_ = 0;
};

} // namespace tirc::vulkan
