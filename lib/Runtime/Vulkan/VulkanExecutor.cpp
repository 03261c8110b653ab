#include "Runtime/Vulkan/VulkanExecutor.h"

#include "Runtime/Vulkan/LoopCanary.h"
#include "Support/Diagnostic.h"
#include "Support/HostTensor.h"

#include <algorithm>

namespace tirc::vulkan {
namespace {

/// Some drivers lose the device on a very large command buffer.
constexpr size_t kMostLaunchesInASubmit = 4096;

std::shared_ptr<Buffer> own(const BufferHandle& buffer) { return std::static_pointer_cast<Buffer>(buffer); }

} // namespace

VulkanExecutor::VulkanExecutor(const Adapter& adapter, const Program& program, bool alwaysStages)
    : program_(program), device_(adapter, program.plan.kernels),
      // What a discrete GPU lets the host map is small, and slow to read.
      placement_(alwaysStages || adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                     ? Placement::DeviceUnmapped
                     : Placement::Device),
      allocator_(device_), pipelines_(program.plan.kernels.size()), commands_(device_) {
  if (adapter.mayCutLoopsShort)
    canary_ = hostCopyOf(std::as_bytes(std::span(kCanaryWords)));
}

std::shared_ptr<Buffer> VulkanExecutor::hostCopyOf(std::span<const std::byte> bytes) {
  std::shared_ptr<Buffer> buffer = allocator_.allocate(bytes.size(), Placement::Host);
  std::ranges::copy(bytes, buffer->mapped());
  return buffer;
}

BufferHandle VulkanExecutor::allocate(size_t bytes, std::string_view name) {
  const Target& target = device_.adapter.target;
  if (std::cmp_greater(bytes, target.maxBufferBytes))
    fail("buffer '{}' of {} bytes exceeds the limit of {} on {}", name, bytes, target.maxBufferBytes, target.name);
  return allocator_.allocate(bytes, placement_);
}

void VulkanExecutor::upload(const BufferHandle& buffer, std::span<const std::byte> from) {
  if (const std::shared_ptr<Buffer> to = own(buffer); to->mapped() != nullptr && !commands_.isPending(*to))
    std::ranges::copy(from, to->mapped());
  else
    commands_.copy(hostCopyOf(from), 0, to, 0, paddedSize(from.size()));
}

void VulkanExecutor::download(const BufferHandle& buffer, std::span<std::byte> to) {
  std::shared_ptr<Buffer> from = own(buffer);
  if (from->mapped() == nullptr) {
    from = allocator_.allocate(to.size(), Placement::Host);
    commands_.copy(own(buffer), 0, from, 0, paddedSize(to.size()));
  }
  downloads_.emplace_back(from, to);
}

/// Copies the buffers that have no binding of their own into one, and writes their offsets among the scalars.
std::vector<VulkanExecutor::PackedBuffer> VulkanExecutor::pack(const KernelInterface& kernel,
                                                               std::span<const BufferHandle> buffers,
                                                               std::span<std::byte> scalars) {
  std::vector<PackedBuffer> parts;
  VkDeviceSize size = 0;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const KernelBuffer& described = kernel.buffers[i];
    if (!described.packedOffsetAt)
      continue;
    for (size_t other = 0; other < described.binding; ++other)
      if (buffers[other] == buffers[i] && (described.isWritten || kernel.buffers[other].isWritten))
        fail("'{}' is passed twice to kernel '{}', whose {} buffers exceed the target's limit of {}", described.name,
             kernel.name, buffers.size(), kernel.bindingCount());
    auto part = std::ranges::find(parts, own(buffers[i]), [](const PackedBuffer& packed) { return packed.use.buffer; });
    if (part == parts.end())
      part = parts.insert(part, {{own(buffers[i]), false}, std::exchange(size, size + paddedSize(buffers[i]->bytes))});
    part->use.writes |= described.isWritten;
    storeScalar(Scalar::ofBits(kUInt32, part->offset), &scalars[*described.packedOffsetAt]);
  }
  if (size > (packed_ ? packed_->bytes : 0))
    packed_ = own(allocate(size, "the buffers that share a binding"));
  for (const PackedBuffer& part : parts)
    commands_.copy(part.use.buffer, 0, packed_, part.offset, paddedSize(part.use.buffer->bytes));
  return parts;
}

void VulkanExecutor::launch(size_t kernel, std::span<const BufferHandle> buffers, std::span<const Scalar> scalars,
                            std::array<int64_t, 3> groups) {
  const KernelInterface& interface = program_.plan.kernels[kernel];
  const Target& target = device_.adapter.target;
  const std::array limits{target.maxGroupsX, target.maxGroupsY, target.maxGroupsZ};
  for (size_t axis = 0; axis < groups.size(); ++axis)
    if (groups[axis] > limits[axis])
      fail("kernel '{}' needs {} workgroups on one axis, which exceeds the limit of {} on {}", interface.name,
           groups[axis], limits[axis], target.name);
  if (!pipelines_[kernel])
    pipelines_[kernel] = std::make_unique<Pipeline>(device_, program_, interface);

  std::vector<std::byte> constants(interface.scalarBytes);
  for (size_t i = 0; i < scalars.size(); ++i)
    storeScalar(Scalar::ofBits(interface.scalars[i].type, scalars[i].bits), &constants[interface.scalars[i].offset]);
  std::vector<BufferUse> bindings;
  for (size_t i = 0; i < buffers.size() && !interface.buffers[i].packedOffsetAt; ++i)
    bindings.push_back({own(buffers[i]), interface.buffers[i].isWritten});
  const std::vector<PackedBuffer> parts = pack(interface, buffers, constants);
  if (!parts.empty())
    bindings.push_back({packed_, true});
  if (interface.scalarBinding)
    bindings.push_back({hostCopyOf(std::exchange(constants, {})), false});
  if (pipelines_[kernel]->hasCanary)
    bindings.push_back({canary_, true});
  commands_.dispatch(
      *pipelines_[kernel], bindings, constants,
      {static_cast<uint32_t>(groups[0]), static_cast<uint32_t>(groups[1]), static_cast<uint32_t>(groups[2])});
  for (const PackedBuffer& part : parts)
    if (part.use.writes)
      commands_.copy(packed_, part.offset, part.use.buffer, 0, paddedSize(part.use.buffer->bytes));
  if (++launchesPending_ == kMostLaunchesInASubmit)
    finish();
}

void VulkanExecutor::finish() {
  commands_.submitAndWait();
  launchesPending_ = 0;
  if (canary_ && std::exchange(*canary_->mapped(), std::byte{0}) != std::byte{0})
    fail("{} ({}) cut a kernel's loops short at its limit of 65535 iterations, so the result would be wrong; use Mesa "
         "26.2.3 or later",
         device_.adapter.target.name, device_.adapter.driver);
  for (const auto& [from, to] : std::exchange(downloads_, {}))
    std::copy_n(from->mapped(), to.size(), to.begin());
}

void VulkanExecutor::abandon() noexcept {
  commands_.discard();
  downloads_.clear();
  launchesPending_ = 0;
}

} // namespace tirc::vulkan
