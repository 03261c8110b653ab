#include "Runtime/Vulkan/Recording.h"

#include "Runtime/Vulkan/LoopCanary.h"
#include "Support/HostTensor.h"

#include <algorithm>

namespace tirc::vulkan {
namespace {

/// Past this many uses with no barrier, one is placed anyway, which keeps the search for conflicts short.
constexpr size_t kMostUsesBetweenBarriers = 1024;

bool overlap(const Buffer& a, const Buffer& b) {
  return &a == &b || (a.handle == b.handle && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes);
}

void checkGroups(const Launch& launch, const KernelInterface& kernel, const Target& target) {
  const std::array limits{target.maxGroupsX, target.maxGroupsY, target.maxGroupsZ};
  for (size_t axis = 0; axis < limits.size(); ++axis)
    if (launch.groups[axis] > limits[axis])
      fail("kernel '{}' needs {} workgroups on one axis, which exceeds the limit of {} on {}", kernel.name,
           launch.groups[axis], limits[axis], target.name);
}

} // namespace

Recording::Recording(std::shared_ptr<Context> context, bool isTimed)
    : context_(std::move(context)), isTimed_(isTimed), submission_(std::make_shared<Submission>(context_)) {
  ++context_->counters.batches;
}

Recording::~Recording() {
  try {
    submission_->wait();
  } catch (const Error&) { // NOLINT(bugprone-empty-catch): a lost device runs nothing more.
  }
}

Recording::Handle Recording::own(const BufferHandle& buffer) const {
  Handle own = std::static_pointer_cast<Buffer>(buffer);
  if (own->context != context_)
    fail("a tensor belongs to another device");
  return own;
}

void Recording::append(Step step, std::span<const Use> uses) {
  const auto conflicts = [&](const Use& use) {
    return std::ranges::any_of(sinceBarrier_, [&](const Use& earlier) {
      return (use.writes || earlier.writes) && overlap(*use.buffer, *earlier.buffer);
    });
  };
  step.waits = sinceBarrier_.size() > kMostUsesBetweenBarriers || std::ranges::any_of(uses, conflicts);
  if (step.waits) {
    sinceBarrier_.clear();
    ++context_->counters.barriers;
  }
  for (const Use& use : uses) {
    sinceBarrier_.push_back(use);
    buffers_.emplace(use.buffer.get(), use.buffer);
  }
  steps_.push_back(std::move(step));
}

void Recording::copy(const Handle& from, VkDeviceSize fromOffset, const Handle& to, VkDeviceSize toOffset,
                     VkDeviceSize bytes) {
  if (bytes != 0)
    append(
        {.from = from->handle, .to = to->handle, .region = {from->offset + fromOffset, to->offset + toOffset, bytes}},
        std::array{Use{from, false}, Use{to, true}});
}

Recording::Handle Recording::stagingCopyOf(std::span<const std::byte> bytes) {
  Handle buffer = context_->allocateStaging(bytes.size());
  std::ranges::copy(bytes, buffer->mapped());
  return buffer;
}

void Recording::add(const Transfer& transfer) {
  const Handle buffer = own(transfer.device);
  // The host's side of an upload happens before every command, and of a download after them all.
  const bool isDirect = buffer->mapped() != nullptr && (!transfer.isUpload || !buffers_.contains(buffer.get()));
  const Handle mapped = isDirect ? buffer : context_->allocateStaging(transfer.bytes);
  if (!isDirect)
    transfer.isUpload ? copy(mapped, 0, buffer, 0, transfer.bytes) : copy(buffer, 0, mapped, 0, transfer.bytes);
  buffers_.emplace(mapped.get(), mapped);
  (transfer.isUpload ? uploads_ : downloads_).push_back({transfer.host, mapped, transfer.bytes});
}

VkDescriptorSet Recording::describe(const Pipeline& pipeline, std::span<const Use> bindings) {
  const Device& device = context_->device;
  const auto count = static_cast<uint32_t>(bindings.size());
  if (descriptorPools_.empty() || descriptorPools_.back().room < count) {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                    std::max(count, 16U << std::min<size_t>(descriptorPools_.size(), 8))};
    const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                          .maxSets = size.descriptorCount,
                                          .poolSizeCount = 1,
                                          .pPoolSizes = &size};
    descriptorPools_.push_back({TIRC_CREATE(device, vkCreateDescriptorPool, &info), size.descriptorCount});
  }
  descriptorPools_.back().room -= count;
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = descriptorPools_.back().handle.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &pipeline.setLayout.get()};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(device.vk.vkAllocateDescriptorSets(device.handle, &info, &set), "vkAllocateDescriptorSets");
  std::vector<VkDescriptorBufferInfo> ranges(count);
  std::vector<VkWriteDescriptorSet> writes(count);
  for (uint32_t i = 0; i < count; ++i) {
    ranges[i] = {bindings[i].buffer->handle, bindings[i].buffer->offset, bindings[i].buffer->bindableBytes()};
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = set,
                 .dstBinding = i,
                 .descriptorCount = 1,
                 .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                 .pBufferInfo = &ranges[i]};
  }
  device.vk.vkUpdateDescriptorSets(device.handle, count, writes.data(), 0, nullptr);
  return set;
}

/// A buffer that cannot be bound where it is, or has no binding of its own, is copied for the kernel, and back.
void Recording::add(const Launch& launch, const KernelInterface& kernel, const Pipeline& pipeline) {
  checkGroups(launch, kernel, context_->device.adapter.target);
  Step step{.pipeline = &pipeline, .constants = std::vector<std::byte>(kernel.scalarBytes)};
  std::ranges::transform(launch.groups, step.groups.begin(),
                         [](int64_t count) { return static_cast<uint32_t>(count); });
  for (size_t i = 0; i < launch.scalars.size(); ++i)
    storeScalar(launch.scalars[i], &step.constants[kernel.scalars[i].offset]);

  struct Moved {
    Use original;
    Handle copy; ///< Null if it shares the last binding.
    VkDeviceSize offset;
  };
  std::vector<Moved> moved;
  std::vector<Use> bindings;
  VkDeviceSize packedBytes = 0;
  for (size_t i = 0; i < launch.buffers.size(); ++i) {
    const KernelBuffer& described = kernel.buffers[i];
    Use use{own(launch.buffers[i]), described.isWritten};
    for (size_t other = 0; other < described.binding && described.packedOffsetAt; ++other)
      if (launch.buffers[other] == launch.buffers[i] && (use.writes || kernel.buffers[other].isWritten))
        fail("'{}' is passed twice to kernel '{}', whose {} buffers exceed the target's limit of {}", described.name,
             kernel.name, launch.buffers.size(), kernel.bindingCount());
    if (described.packedOffsetAt || use.buffer->bindableBytes() == 0) {
      auto part = std::ranges::find_if(moved, [&](const Moved& each) {
        return each.original.buffer == use.buffer && !each.copy == described.packedOffsetAt.has_value();
      });
      if (part == moved.end() && described.packedOffsetAt)
        part =
            moved.insert(part, {use, nullptr, std::exchange(packedBytes, packedBytes + paddedSize(use.buffer->bytes))});
      else if (part == moved.end())
        part = moved.insert(part, {use, context_->allocate(use.buffer->bytes, described.name), 0});
      part->original.writes |= use.writes;
      use.buffer = part->copy;
      if (described.packedOffsetAt)
        storeScalar(Scalar::ofBits(kUInt32, part->offset), &step.constants[*described.packedOffsetAt]);
    }
    if (use.buffer)
      bindings.push_back(std::move(use));
  }
  if (packedBytes != 0) {
    if (!packed_ || packed_->bytes < packedBytes)
      packed_ = context_->allocate(packedBytes, "the buffers that share a binding");
    bindings.push_back({packed_, true});
  }
  if (kernel.scalarBinding)
    bindings.push_back({stagingCopyOf(std::exchange(step.constants, {})), false});
  if (pipeline.hasCanary)
    bindings.push_back({canary_ = canary_ ? canary_ : stagingCopyOf(std::as_bytes(std::span(kCanaryWords))), true});

  for (const auto& [original, copied, offset] : moved)
    copy(original.buffer, 0, copied ? copied : packed_, offset, original.buffer->bytes);
  step.set = bindings.empty() ? VK_NULL_HANDLE : describe(pipeline, bindings);
  append(std::move(step), bindings);
  for (const auto& [original, copied, offset] : moved)
    if (original.writes)
      copy(copied ? copied : packed_, offset, original.buffer, 0, original.buffer->bytes);
}

} // namespace tirc::vulkan
