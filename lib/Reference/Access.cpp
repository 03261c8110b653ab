// Variables and memory, and the checks on them.

#include "IR/Collisions.h"
#include "Reference/Machine.h"
#include "Support/Integers.h"

#include <ranges>

namespace tirc::reference {

Datum& Machine::newSlot(Thread& thread, Expr var, int lane) {
  if (slotNumbers_.find(var) == nullptr)
    slotNumbers_[var] = std::exchange(slotCount_, slotCount_ + var->type.lanes);
  thread.slots.resize(slotCount_);
  return thread.slots[slotNumbers_.at(var) + static_cast<size_t>(lane)];
}

void Machine::fault(const Thread& thread, const std::string& what) const {
  if (group_ == nullptr)
    fail(location_, "{}", what);
  const Ids& ids = thread.ids;
  fail(location_, "{}, in thread ({}, {}, {}) of workgroup ({}, {}, {})", what, ids[3], ids[4], ids[5], ids[0], ids[1],
       ids[2]);
}

Scalar Machine::defined(Datum datum, std::string_view use, const Thread& thread) const {
  if (datum.taint != nullptr && !isSampling_)
    fault(thread, fmt::format("{} depends on an element of '{}' that was never written, read at line {}", use,
                              datum.taint->buffer, datum.taint->location.line));
  return datum.value;
}

Datum Machine::newStorage(Expr data, Storage storage) {
  const auto [number, isNew] = storageNumbers_.try_emplace(data, storages_.size());
  (isNew ? storages_.emplace_back() : storages_[number->second]) = std::move(storage);
  for (ParallelLoop& running : parallelLoops_)
    running.ownStorage.insert(number->second);
  return {{kHandle, number->second << kOffsetBits}};
}

Address Machine::locate(const Buffer* buffer, Exprs indices, Thread& thread, int lane) {
  const int width = buffer->type.lanes;
  const int component = lane < width ? lane : lane % width;
  int64_t element = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t index = integer(indices[i], thread, "an index", indices[i]->type.isVector() ? lane / width : 0);
    const int64_t extent = integer(buffer->shape[i], thread, "a shape");
    if ((index < 0 || index >= extent) && !isConstant(buffer->shape[i], kUnknownExtent) && !isSampling_)
      fault(thread, fmt::format("index {} is out of range for dimension {} of '{}', whose extent is {}", index, i,
                                buffer->name, extent));
    if (!buffer->strides.empty())
      element = saturatingAdd(element, saturatingMul(index, integer(buffer->strides[i], thread, "a stride")));
    else
      element = i == 0 ? index : saturatingAdd(saturatingMul(element, extent), index);
  }
  if (buffer->offset != nullptr)
    element = saturatingAdd(element, integer(buffer->offset, thread, "an offset"));
  const uint64_t pointer = slot(thread, buffer->data).value.bits;
  const int size = buffer->type.element().bytes();
  const auto start = static_cast<int64_t>(pointer & ((uint64_t{1} << kOffsetBits) - 1)) + int64_t{component} * size;
  const Address address{pointer >> kOffsetBits, saturatingAdd(saturatingMul(element, buffer->type.bytes()), start),
                        buffer};
  // Small elements may be reached through the whole word that holds the last of them.
  const int64_t bytes = storages_[address.storage].bytes;
  const bool isOutside = address.offset < 0 || address.offset >= bytes ||
                         (address.offset + size > bytes && address.offset + size > roundUp(bytes, 4));
  if (isOutside && isSampling_)
    return {address.storage, 0, buffer};
  if (isOutside)
    fault(thread, fmt::format("element {} of '{}' is out of range: its storage has {} elements", element, buffer->name,
                              bytes / buffer->type.bytes()));
  if ((address.offset & (size - 1)) != 0)
    fault(thread, fmt::format("'{}' does not start at a multiple of its element size", buffer->name));
  if (const std::optional<ImageShape>& chain = storages_[address.storage].mipChain)
    checkIsInLevel(*chain, address, thread);
  return address;
}

Memory& Machine::memoryOf(const Address& address, Thread& thread) {
  Storage& storage = storages_[address.storage];
  if (storage.scope == Scope::Global)
    return storage.global;
  return (storage.scope == Scope::Shared && group_ != nullptr ? group_->shared : thread.locals)[address.storage];
}

std::optional<Stamp> Machine::stampOf(const Address& address, const Thread& thread, bool isAtomic) const {
  const Scope scope = storages_[address.storage].scope;
  if (group_ == nullptr || !group_->function->hasExplicitBarriers || scope == Scope::Local)
    return std::nullopt;
  return Stamp{launches_,     group_->number,       thread.index,   thread.index / group_->subgroupSize(),
               group_->epoch, thread.subgroupEpoch, location_.line, isAtomic};
}

template <typename F>
void Machine::checkParallelLoops(const Address& address, const Thread& thread, bool isAtomic, F note) {
  if (group_ != nullptr && storages_[address.storage].scope != Scope::Global)
    return;
  for (ParallelLoop& running : parallelLoops_) {
    if (running.isKnownFalse || running.ownStorage.contains(address.storage))
      continue;
    // Iterations are as unordered as the workgroups of one launch.
    const Stamp now{.launch = 1, .group = running.iteration, .line = location_.line, .isAtomic = isAtomic};
    const Stamp* other = note(running.histories[{address.storage, address.offset}], now);
    if (other == nullptr)
      continue;
    const std::optional<Collision> collision = findCollisionOfIterations(running.loop);
    running.isKnownFalse = collision && collision->isCertain;
    if (!running.isKnownFalse)
      fault(thread, fmt::format("the iterations of the T.parallel loop at line {} are not independent: iteration {} "
                                "accesses an element of '{}' that iteration {} accessed at line {}, and one writes it",
                                running.loop->location.line, running.iteration, address.buffer->name, other->group,
                                other->line));
  }
}

/// Byte by byte, since some may be unwritten, tainted, or the work of a thread that this one was forked from.
Datum Machine::readBytes(const Address& address, Thread& thread) {
  const DataType type = address.buffer->type.element();
  const Memory& memory = memoryOf(address, thread);
  Datum datum;
  for (int i = 0; i < type.bytes(); ++i) {
    Memory::Byte byte = memory.byteAt(address.offset + i);
    for (const Thread* outer = thread.parent; outer != nullptr && !byte.isWritten; outer = outer->parent)
      if (const auto inherited = outer->locals.find(address.storage); inherited != outer->locals.end())
        byte = inherited->second.byteAt(address.offset + i);
    if (byte.isWritten) {
      datum.value.bits |= uint64_t{byte.value} << (8 * i);
      datum.taint = byte.taint != nullptr ? byte.taint : datum.taint;
    } else if (address.offset + i < storages_[address.storage].bytes) {
      if (unwrittenReads_.empty() || unwrittenReads_.back().location.line != location_.line ||
          unwrittenReads_.back().buffer != address.buffer->name)
        unwrittenReads_.push_back({address.buffer->name, location_});
      datum.taint = &unwrittenReads_.back();
    }
  }
  datum.value = Scalar::ofBits(type, datum.value.bits);
  return datum;
}

/// A generated value depends on its place alone, so every workgroup sees the same.
Datum Machine::readUnwrittenSample(const Address& address) {
  Storage& storage = storages_[address.storage];
  const DataType type = address.buffer->type.element();
  if (address.offset < std::ssize(storage.contents)) {
    // The word that holds the last small elements may reach past them.
    std::array<std::byte, sizeof(uint64_t)> bytes{};
    std::copy_n(&storage.contents[static_cast<size_t>(address.offset)],
                std::min<int64_t>(type.bytes(), std::ssize(storage.contents) - address.offset), bytes.begin());
    return {loadScalar(type, bytes.data())};
  }
  storage.wasGenerated = true;
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15U;
  const uint64_t spread = (static_cast<uint64_t>(address.offset) + (address.storage << kOffsetBits) + 1) * kGoldenRatio;
  const auto bits = static_cast<uint32_t>((spread ^ spread >> 32U) * kGoldenRatio >> 32U);
  return {type.isFloat() ? Scalar::ofFloat(type, bits * 0x1p-31 - 1) : Scalar::ofInt(type, bits >> 31U)};
}

void Machine::checkRead(const Address& address, Thread& thread, bool isAtomic) {
  checkParallelLoops(address, thread, isAtomic, [](History& past, const Stamp& now) { return past.noteRead(now); });
  const std::optional<Stamp> stamp = stampOf(address, thread, isAtomic);
  if (!stamp)
    return;
  History* history = memoryOf(address, thread).historyAt(address.offset);
  for (int i = 0; i < address.buffer->type.element().bytes(); ++i)
    if (const Stamp* other = history[i].noteRead(*stamp))
      fault(thread, fmt::format("data race: nothing orders this read of '{}' after another thread's write at line {}",
                                address.buffer->name, other->line));
}

void Machine::checkWrite(const Address& address, Scalar value, Thread& thread, bool isAtomic) {
  Memory& memory = memoryOf(address, thread);
  const auto changes = [&](int i) {
    const Memory::Byte old = memory.byteAt(address.offset + i);
    return !old.isWritten || old.value != static_cast<uint8_t>(value.bits >> (8 * i));
  };
  checkParallelLoops(address, thread, isAtomic, [&](History& past, const Stamp& now) {
    return past.noteWrite(now, std::ranges::any_of(std::views::iota(0, value.type.bytes()), changes));
  });
  const std::optional<Stamp> stamp = stampOf(address, thread, isAtomic);
  if (!stamp)
    return;
  History* history = memory.historyAt(address.offset);
  for (int i = 0; i < value.type.bytes(); ++i)
    if (const Stamp* other = history[i].noteWrite(*stamp, changes(i)))
      fault(thread, fmt::format("data race: nothing orders this write to '{}' after another thread's access at line {}",
                                address.buffer->name, other->line));
}

Datum Machine::read(const Address& address, Thread& thread, bool isAtomic) {
  if (mayRace())
    checkRead(address, thread, isAtomic);
  const DataType type = address.buffer->type.element();
  if (const std::optional<uint64_t> bits = memoryOf(address, thread).loadPlain(address.offset, type.bytes()))
    return {Scalar::ofBits(type, *bits)};
  return isSampling_ ? readUnwrittenSample(address) : readBytes(address, thread);
}

void Machine::write(const Address& address, const Datum& datum, Thread& thread, bool isAtomic) {
  if (datum.taint != nullptr && storages_[address.storage].isArgument)
    defined(datum, fmt::format("the value stored in '{}'", address.buffer->name), thread);
  if (mayRace())
    checkWrite(address, datum.value, thread, isAtomic);
  memoryOf(address, thread).store(address.offset, datum.value.type.bytes(), datum.value.bits, datum.taint);
}

/// Code outside the binding of an axis changes memory that others can see once, not once for each thread.
bool Machine::takesEffect(Scope scope, const Thread& thread) const {
  if (scope == Scope::Local)
    return true;
  for (size_t axis = scope == Scope::Shared ? indexOf(Axis::ThreadX) : 0; axis < kHardwareAxes; ++axis)
    if (thread.ids[axis] != 0 && (thread.boundAxes >> axis & 1U) == 0)
      return false;
  return true;
}

} // namespace tirc::reference
