#include "Runtime/PlacedTemporaries.h"

#include "Support/Diagnostic.h"
#include "Support/Integers.h"
#include "Support/Limits.h"

#include <algorithm>
#include <set>

namespace tirc {
namespace {

/// No Vulkan device asks more of a storage buffer's offset, and it is whole cache lines.
constexpr int64_t kTemporaryAlignment = 256;
/// What a kernel's widest access needs.
constexpr uint64_t kVectorBytes = 16;

void notePassedSlots(const std::vector<HostStep>& steps, std::set<uint32_t>& slots) {
  for (const HostStep& step : steps) {
    slots.insert(step.buffers.begin(), step.buffers.end());
    notePassedSlots(step.body, slots);
    notePassedSlots(step.otherwise, slots);
  }
}

/// Follows host code as far as its scalars alone decide it. A slot whose value is not known has no type.
class TemporaryStacker {
public:
  TemporaryStacker(std::vector<Scalar> scalars, std::set<uint32_t> slots)
      : scalars_(std::move(scalars)), slots_(std::move(slots)) {}

  void stack(const std::vector<HostStep>& steps, size_t top) {
    for (const HostStep& step : steps) {
      const bool isWanted = step.kind == HostStep::Kind::Allocate && slots_.contains(step.slot);
      const Scalar value = isWanted || step.kind == HostStep::Kind::Let || step.kind == HostStep::Kind::If
                               ? valueOf(step.exprs[0])
                               : Scalar();
      const bool isKnown = !value.type.isVoid();
      if (step.kind == HostStep::Kind::Let)
        scalars_[step.slot] = value;
      if (isWanted && isKnown)
        top += push(step, value.asInt(), top);
      const bool isDecided = step.kind == HostStep::Kind::If && isKnown;
      if (!isDecided || value.bits != 0)
        stack(step.body, top);
      if (!isDecided || value.bits == 0)
        stack(step.otherwise, top);
    }
  }

  TemporaryLayout layout;

private:
  [[nodiscard]] bool isKnowable(const HostExpr& e) const {
    if (e.op == Op::Var)
      return !scalars_[e.value].type.isVoid();
    return e.op != Op::Load && std::ranges::all_of(e.args, [&](const HostExpr& arg) { return isKnowable(arg); });
  }

  [[nodiscard]] Scalar valueOf(const HostExpr& e) const {
    try {
      return isKnowable(e) ? evaluate(e, scalars_) : Scalar();
    } catch (const Error&) {
      return {}; // A division by zero, which the run reports if it gets there.
    }
  }

  /// Gives the bytes that it takes. A count that is out of range is the run's to report too.
  size_t push(const HostStep& step, int64_t count, size_t top) {
    if (count < 0 || count > kMaxElements)
      return 0;
    const auto bytes =
        static_cast<size_t>(roundUp(std::max<int64_t>(count, 1) * step.type.bytes(), kTemporaryAlignment));
    layout.ranges[&step] = {top, bytes};
    layout.bytes = std::max(layout.bytes, top + bytes);
    return bytes;
  }

  std::vector<Scalar> scalars_;
  std::set<uint32_t> slots_;
};

} // namespace

TemporaryLayout TemporaryLayout::of(const Entry& entry, std::vector<Scalar> scalars,
                                    const std::function<bool(uint32_t)>& isPrepared) {
  std::set<uint32_t> slots;
  notePassedSlots(entry.body, slots);
  std::erase_if(slots, isPrepared);
  TemporaryStacker stacker(std::move(scalars), std::move(slots));
  stacker.stack(entry.body, 0);
  return std::move(stacker.layout);
}

PlacedTemporaries::PlacedTemporaries(std::shared_ptr<TensorData> memory, bool isForCpu) : memory_(std::move(memory)) {
  if (isForCpu == (memory_->device != nullptr))
    fail("the memory for this call's temporaries must be on {}", isForCpu ? "the host" : "its Vulkan device");
  if (memory_->isReadOnly)
    fail("the memory for temporaries is read-only");
  if (memory_->position().offset % kVectorBytes != 0)
    fail("the memory for temporaries must start at a multiple of {} bytes", kVectorBytes);
}

void PlacedTemporaries::arrange(TemporaryLayout layout) {
  if (layout.bytes > memory_->byteCount())
    fail("with these arguments the call needs {} bytes for its temporaries, but was given {}", layout.bytes,
         memory_->byteCount());
  // The same parts keep their descriptor sets.
  if (layout.ranges == layout_.ranges)
    return;
  std::map<const HostStep*, std::shared_ptr<TensorData>> parts;
  for (const auto& [step, range] : layout.ranges)
    parts[step] = memory_->view(range.start, {kUInt64, {static_cast<int64_t>(range.bytes / sizeof(uint64_t))}});
  parts_ = std::move(parts);
  layout_ = std::move(layout);
}

const TensorData* PlacedTemporaries::find(const HostStep& step) const {
  const auto found = parts_.find(&step);
  return found != parts_.end() ? found->second.get() : nullptr;
}

} // namespace tirc
