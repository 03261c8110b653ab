#include "Runtime/Vulkan/Recording.h"

#include "Program/Arguments.h"
#include "Runtime/Vulkan/Patches/Addresses.h"
#include "Runtime/Vulkan/Patches/LoopCanary.h"
#include "Support/HostTensor.h"

#include <algorithm>

namespace tirc::vulkan {
namespace {

/// Past this many uses with no barrier, one is placed anyway, which keeps the search for conflicts short.
constexpr size_t kMostUsesBetweenBarriers = 1024;

/// A GPU does about this many operations in the time that it takes to move a byte.
constexpr double kWorkForAByte = 16;
/// For a program whose plan does not say.
constexpr double kGuessedWorkForAThread = 4096;
/// For an indirect dispatch, of which neither the threads nor the trips are known.
constexpr double kGuessedThreads = 1 << 17;

double workOf(const Launch& launch, const KernelInterface& kernel) {
  if (launch.groupsBuffer)
    return kGuessedThreads * kGuessedWorkForAThread;
  double work = kernel.work.empty() ? kGuessedWorkForAThread : 0;
  for (const WorkTerm& term : kernel.work) {
    auto operations = static_cast<double>(term.operations);
    for (const HostExpr& trips : term.trips)
      operations *= std::max(evaluate(trips, launch.scalars).asFloat(), 0.0);
    work += operations;
  }
  for (size_t axis = 0; axis < launch.groups.size(); ++axis)
    work *= static_cast<double>(launch.groups[axis]) * kernel.workgroup[axis];
  return work;
}

bool overlap(const Buffer& a, const Buffer& b) {
  if (a.handle != b.handle)
    return false;
  if (a.handle == VK_NULL_HANDLE) // Both are images.
    return a.position().allocation == b.position().allocation;
  return &a == &b || (a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes);
}

void checkGroups(const Launch& launch, const KernelInterface& kernel, const Target& target) {
  const std::array limits{target.maxGroupsX, target.maxGroupsY, target.maxGroupsZ};
  for (size_t axis = 0; axis < limits.size(); ++axis)
    if (launch.groups[axis] > limits[axis])
      fail("kernel '{}' needs {} workgroups on one axis, which exceeds the limit of {} on {}", kernel.name,
           launch.groups[axis], limits[axis], target.name);
}

/// A buffer that shares the last binding is a copy, so it would not see writes through a binding of its own.
void checkPackedAliases(const Launch& launch, const KernelInterface& kernel) {
  for (size_t i = 0; i < launch.buffers.size(); ++i) {
    const KernelBuffer& described = kernel.buffers[i];
    for (size_t other = 0; other < described.binding && described.packedOffsetAt; ++other)
      if (launch.buffers[other] == launch.buffers[i] && (described.isWritten || kernel.buffers[other].isWritten))
        fail("'{}' is passed twice to kernel '{}', whose {} buffers exceed the target's limit of {}", described.name,
             kernel.name, launch.buffers.size(), kernel.bindingCount());
  }
}

} // namespace

Recording::Recording(std::shared_ptr<Context> context, bool isTimed)
    : context_(std::move(context)), isTimed_(isTimed), descriptorSets_(context_->device, false),
      setsWithImages_(context_->device, true), submission_(std::make_shared<Submission>(context_)) {
  ++context_->counters.batches;
}

Recording::~Recording() {
  try {
    submission_->wait();
  } catch (const Error&) { // NOLINT(bugprone-empty-catch): a lost device runs nothing more.
  }
}

void Recording::reset() {
  submission_->wait();
  isSubmitted_ = false;
  hasIndirectDispatches_ = false;
  for (auto& [direction, buffer] : stagings_)
    spareStagings_[direction].give({buffer, buffer->bytes});
  // What served a buffer that the last commands did not use is unlikely to be needed again.
  for (auto* helpers : {&alignedCopies_, &addresses_, &standIns_})
    std::erase_if(*helpers, [&](const auto& entry) { return !buffers_.contains(entry.second.get()); });
  stagings_.clear();
  recorded_.clear();
  sinceBarrier_.clear();
  buffers_.clear();
  uploads_.clear();
  downloads_.clear();
  mirrored_.clear();
  descriptorSets_.restart();
  setsWithImages_.restart();
  writtenCommandBuffers_ = 0;
}

Recording::Handle Recording::staging(size_t bytes, Placement direction) {
  const auto allocate = [&](size_t size) { return context_->allocateStaging(size, direction); };
  return stagings_.emplace_back(direction, spareStagings_[direction].take(bytes, allocate).memory).second;
}

Recording::Handle Recording::own(const BufferHandle& buffer) const {
  Handle own = std::static_pointer_cast<Buffer>(buffer);
  if (own->context != context_)
    fail("a tensor belongs to another device");
  return own;
}

void Recording::append(Action action, double work, std::span<const Use> uses) {
  RecordedCommand command{std::move(action), work};
  const auto conflicts = [&](const Use& use) {
    return std::ranges::any_of(sinceBarrier_, [&](const Use& earlier) {
      return (use.writes || earlier.writes) && overlap(*use.buffer, *earlier.buffer);
    });
  };
  command.waits = sinceBarrier_.size() > kMostUsesBetweenBarriers || std::ranges::any_of(uses, conflicts);
  if (command.waits) {
    sinceBarrier_.clear();
    ++context_->counters.barriers;
  }
  for (const Use& use : uses) {
    sinceBarrier_.push_back(use);
    buffers_.emplace(use.buffer.get(), use.buffer);
    if (use.writes)
      std::erase_if(mirrored_, [&](const Handle& original) { return overlap(*original, *use.buffer); });
  }
  recorded_.push_back(std::move(command));
}

void Recording::copy(const Handle& from, VkDeviceSize fromOffset, const Handle& to, VkDeviceSize toOffset,
                     VkDeviceSize bytes) {
  if (bytes == 0)
    return;
  const double work = kWorkForAByte * static_cast<double>(bytes);
  if (Image::in(from) != nullptr)
    return copyTexels(from, to, toOffset, false, work);
  if (Image::in(to) != nullptr)
    return copyTexels(to, from, fromOffset, true, work);
  append(Copy{from->handle, to->handle, {from->offset + fromOffset, to->offset + toOffset, bytes}}, work,
         std::array{Use{from, false}, Use{to, true}});
}

void Recording::addClear(const Handle& buffer) {
  append(Clear{buffer->handle}, kWorkForAByte * static_cast<double>(buffer->bytes), std::array{Use{buffer, true}});
}

void Recording::add(const Transfer& transfer) {
  const Handle buffer = own(transfer.device);
  // The host's side of an upload happens before every command, and of a download after them all.
  const bool isDirect =
      transfer.isUpload ? buffer->mapped() != nullptr && !buffers_.contains(buffer.get()) : buffer->isReadInPlace();
  Handle mapped = buffer;
  if (!isDirect && transfer.isUpload) {
    mapped = staging(transfer.bytes, Placement::Upload);
    copy(mapped, 0, buffer, 0, transfer.bytes);
  } else if (!isDirect) {
    mapped = staging(transfer.bytes, Placement::Download);
    // Mip levels leave parts of their tensor unused.
    if (const Image* image = Image::in(buffer); image != nullptr && image->description().shape.levels > 1)
      addClear(mapped);
    copy(buffer, 0, mapped, 0, transfer.bytes);
  }
  buffers_.emplace(mapped.get(), mapped);
  (transfer.isUpload ? uploads_ : downloads_).push_back({transfer.host, mapped, transfer.bytes});
}

const Recording::Handle& Recording::scratch(Handle& held, size_t bytes, std::string_view name) {
  if (!held || held->bytes < bytes)
    held = context_->allocate(bytes, name);
  return held;
}

const Recording::Handle& Recording::canary() {
  if (!canary_) {
    canary_ = context_->allocateStaging(sizeof kCanaryWords, Placement::Upload);
    canary_->write(std::as_bytes(std::span(kCanaryWords)));
  }
  return canary_;
}

/// A buffer that cannot be bound where it is, or has no binding of its own, is copied for the kernel, and back.
const Recording::Relocation& Recording::relocate(const Use& use, const KernelBuffer& described,
                                                 BoundArguments& arguments) {
  const bool isPacked = described.packedOffsetAt.has_value();
  for (Relocation& earlier : arguments.relocations)
    if (earlier.original.buffer == use.buffer && (earlier.copy == nullptr) == isPacked) {
      earlier.original.writes |= use.writes;
      return earlier;
    }
  Relocation relocation{use, nullptr, 0};
  if (isPacked) {
    relocation.offset = arguments.packedBytes;
    arguments.packedBytes += paddedSize(use.buffer->bytes);
  } else {
    relocation.copy = scratch(alignedCopies_[use.buffer.get()], use.buffer->bytes, described.name);
  }
  return arguments.relocations.emplace_back(std::move(relocation));
}

Recording::BoundArguments Recording::bindArguments(const Launch& launch, const KernelInterface& kernel) {
  BoundArguments arguments{std::vector<std::byte>(kernel.scalarBytes)};
  for (size_t i = 0; i < launch.scalars.size(); ++i)
    storeScalar(launch.scalars[i], &arguments.scalars[kernel.scalars[i].offset]);
  for (size_t i = 0; i < launch.buffers.size(); ++i) {
    const KernelBuffer& described = kernel.buffers[i];
    Use use{own(launch.buffers[i]), described.isWritten};
    if (described.image) {
      bindImage(std::move(use), described, *described.image, launch, arguments);
      continue;
    }
    if (described.packedOffsetAt) {
      const VkDeviceSize offset = relocate(use, described, arguments).offset;
      storeScalar(Scalar::ofBits(kUInt32, offset), &arguments.scalars[*described.packedOffsetAt]);
      continue;
    }
    if (Image::in(use.buffer) != nullptr || use.buffer->bindableBytes() == 0)
      use.buffer = relocate(use, described, arguments).copy;
    arguments.bindings.push_back(std::move(use));
  }
  if (arguments.packedBytes != 0)
    arguments.bindings.push_back({scratch(packed_, arguments.packedBytes, "the buffers that share a binding"), true});
  return arguments;
}

void Recording::bindAddresses(BoundArguments& arguments) {
  for (uint32_t binding = 0; binding < arguments.bindings.size(); ++binding) {
    Use& use = arguments.bindings[binding];
    if (use.buffer->address == 0)
      continue;
    const Handle& record = scratch(addresses_[use.buffer.get()], sizeof(BufferAddress), "an address");
    if (!buffers_.contains(record.get())) {
      const BufferAddress contents{use.buffer->address,
                                   static_cast<uint32_t>(paddedSize(use.buffer->bytes) / BufferAddress::kUnitBytes)};
      const std::span bytes = std::as_bytes(std::span(&contents, 1));
      append(Update{record->handle, {bytes.begin(), bytes.end()}}, 0, std::array{Use{record, true}});
    }
    arguments.addressed.push_back(binding);
    arguments.reached.push_back(std::exchange(use, {record, false}));
  }
}

/// For a kernel that has more of them than push constants hold.
void Recording::moveScalarsToBuffer(BoundArguments& arguments) {
  arguments.bindings.push_back({scratch(scalars_, arguments.scalars.size(), "the scalars"), false});
  append(Update{scalars_->handle, std::exchange(arguments.scalars, {})}, 0, std::array{Use{scalars_, true}});
}

void Recording::copyIn(std::span<const Relocation> relocations) {
  for (const auto& [original, copied, offset] : relocations)
    copy(original.buffer, 0, copied ? copied : packed_, offset, original.buffer->bytes);
}

void Recording::copyBack(std::span<const Relocation> relocations) {
  for (const auto& [original, copied, offset] : relocations)
    if (original.writes)
      copy(copied ? copied : packed_, offset, original.buffer, 0, original.buffer->bytes);
}

void Recording::dispatch(const Launch& launch, const Pipeline& pipeline, BoundArguments& arguments, double work) {
  std::vector<const Buffer*> buffers;
  for (const Use& use : arguments.bindings)
    buffers.push_back(use.buffer.get());
  DescriptorSets& sets = arguments.images.empty() ? descriptorSets_ : setsWithImages_;
  Dispatch action{&pipeline, sets.setFor(pipeline, buffers, arguments.images), std::exchange(arguments.scalars, {})};
  std::ranges::transform(launch.groups, action.groups.begin(),
                         [](int64_t count) { return static_cast<uint32_t>(count); });
  std::ranges::copy(arguments.bindings, std::back_inserter(arguments.reached));
  if (launch.groupsBuffer) {
    action.groupsBuffer = arguments.reached.emplace_back(Use{own(launch.groupsBuffer), false}).buffer.get();
    hasIndirectDispatches_ = true;
  }
  append(std::move(action), work, arguments.reached);
}

void Recording::add(const Launch& launch, const KernelInterface& kernel, const Pipeline& pipeline) {
  checkGroups(launch, kernel, context_->device.adapter.target);
  if (!launch.isInPlace)
    checkPackedAliases(launch, kernel);
  BoundArguments arguments = bindArguments(launch, kernel);
  bindAddresses(arguments);
  if (kernel.scalarBinding)
    moveScalarsToBuffer(arguments);
  if (pipeline.hasCanary)
    arguments.bindings.push_back({canary(), true});
  copyIn(arguments.relocations);
  dispatch(launch, pipeline.addressing(arguments.addressed), arguments, workOf(launch, kernel));
  copyBack(arguments.relocations);
  for (const Handle& original : arguments.writtenStandIns)
    copyToOrFromStandIn(original, false);
}

} // namespace tirc::vulkan
