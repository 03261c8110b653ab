#include "Runtime/Interpreter.h"

#include "Support/Diagnostic.h"
#include "Support/PrintFormat.h"

#include <algorithm>
#include <utility>

namespace tirc {
namespace {

using Kind = HostStep::Kind;

/// A host loop that launches without end must not collect without end.
constexpr size_t kMostCommands = 1 << 16;

} // namespace

Interpreter::Interpreter(const LoadedProgram& program, std::string_view entry, CallArguments& arguments, bool isTimed)
    : program_(program), plan_(program.planFor(entry)), entry_(plan_.entry(entry)), given_(arguments),
      isTimed_(isTimed) {
  followArguments();
}

bool Interpreter::followArguments() {
  std::optional<BindingsOf<TensorData>> bindings = given_.takeChange();
  if (!bindings)
    return false;
  for (const auto& [slot, storage] : arguments_) {
    // No batch will be submitted with the old arguments again.
    storage->isBeingUploaded = false;
    release(*storage);
  }
  arguments_.clear();
  scalars_ = std::move(bindings->scalars);
  holdArguments(bindings->tensors);
  areTemporariesArranged_ = false;
  return true;
}

std::unique_ptr<Batch> Interpreter::run(bool mustRepeat) {
  if (placed_ && !areTemporariesArranged_)
    arrangeTemporaries(*placed_);
  mustRepeat_ = mustRepeat;
  isRepeatable_ = true;
  commands_.clear();
  endUploads();
  result.reset();
  Frame frame{plan_, scalars_, std::vector<std::shared_ptr<Storage>>(entry_.signature.bufferSlots)};
  for (const auto& [slot, storage] : arguments_)
    takeArgument(*(frame.buffers[slot] = storage));
  execute(frame, entry_.body);
  for (const auto& [slot, storage] : arguments_)
    returnArgument(*storage);
  if (commands_.empty() && !mustRepeat)
    return nullptr;
  if (!program_.accelerator)
    fail("a call on the CPU cannot be recorded for Vulkan");
  return recordCommands();
}

std::unique_ptr<Batch> Interpreter::recordCommands() {
  Accelerator& accelerator = isInPlace_ ? program_.acceleratorInPlace() : *program_.accelerator;
  std::unique_ptr<Batch> batch = spent_ ? accelerator.recordAgain(std::move(spent_), commands_, isTimed_)
                                        : accelerator.record(commands_, isTimed_);
  commands_.clear();
  return batch;
}

void Interpreter::recycle(std::unique_ptr<Batch> batch) {
  if (!batch)
    return;
  batch->reset();
  spent_ = std::move(batch);
}

void Interpreter::finish(Batch& batch) {
  batch.wait();
  const std::chrono::nanoseconds before =
      spans.empty() ? std::chrono::nanoseconds() : spans.back().start + spans.back().duration;
  for (const KernelSpan& span : isTimed_ ? batch.spans() : std::vector<KernelSpan>())
    spans.push_back({span.kernel, before + span.start, span.duration});
}

const std::shared_ptr<Interpreter::Storage>& Interpreter::storageAt(Frame& frame, uint64_t slot) {
  if (!frame.buffers[slot])
    fail("the program is damaged: it uses a buffer that does not exist");
  return frame.buffers[slot];
}

std::byte* Interpreter::element(Storage& storage, int64_t index, DataType type) {
  const auto size = static_cast<size_t>(type.bytes());
  if (index < 0 || static_cast<uint64_t>(index) >= storage.bytes / size)
    fail("index {} is out of range for '{}', which has {} elements", index, storage.name, storage.bytes / size);
  return onHost(storage) + static_cast<size_t>(index) * size;
}

Scalar Interpreter::value(Frame& frame, const HostExpr& e) {
  return evaluate(e, frame.scalars, [this, &frame](const HostExpr& load, int64_t index) {
    return loadScalar(load.type, element(*storageAt(frame, load.value), index, load.type));
  });
}

void Interpreter::launch(Frame& frame, const HostStep& step) {
  Launch launch{step.slot};
  const bool isOnCpu = &frame.plan == &program_.program->cpuPlan;
  const size_t scalarCount = step.exprs.size() - launch.groups.size();
  launch.scalars.reserve(scalarCount);
  for (const HostExpr& e : std::span(step.exprs).first(scalarCount))
    launch.scalars.push_back(value(frame, e));
  if (step.isIndirect && !isOnCpu) {
    const std::shared_ptr<Storage>& groups = storageAt(frame, step.exprs.back().value);
    if (groups->argument || groups->bytes < launch.groups.size() * sizeof(int32_t))
      fail("the program is damaged: an indirect launch has no temporary for its workgroups");
    launch.groupsBuffer = onDevice(groups);
  } else {
    for (size_t axis = 0; axis < launch.groups.size(); ++axis)
      launch.groups[axis] = value(frame, step.exprs[scalarCount + axis]).asInt();
    if (std::ranges::min(launch.groups) <= 0)
      return;
  }
  const KernelInterface& kernel = frame.plan.kernels[step.slot];
  for (size_t i = 0; i < launch.scalars.size(); ++i)
    launch.scalars[i] = Scalar::ofBits(kernel.scalars[i].type, launch.scalars[i].bits);

  std::vector<cpu::Memory> memories;
  for (size_t i = 0; i < step.buffers.size(); ++i) {
    const std::shared_ptr<Storage>& storage = storageAt(frame, step.buffers[i]);
    // A small atomic reaches the whole word around its element.
    if (isOnCpu)
      memories.push_back({onHost(*storage), (storage->bytes + 3) / 4 * 4, storage->isOverwritten});
    else
      launch.buffers.push_back(onDevice(storage));
    launch.isInPlace |= storage->isOverwritten;
    if (const std::optional<KernelImage>& image = kernel.buffers[i].image) {
      if (!storage->argument)
        fail("the program is damaged: its image '{}' is not an argument", storage->name);
      launch.imageShapes.push_back(ImageShape::of(image->format, *storage->argument, storage->name));
    }
    if (kernel.buffers[i].isWritten)
      noteWrite(*storage, isOnCpu);
  }
  if (!isOnCpu) {
    commands_.emplace_back(std::move(launch));
    if (commands_.size() >= kMostCommands)
      flush();
    return;
  }
  noteHostWork();
  const auto start = std::chrono::steady_clock::now();
  program_.device->processor.launch(*program_.cpuKernels[step.slot], memories, launch.scalars, launch.groups);
  if (isTimed_)
    spans.push_back({kernel.name,
                     spans.empty() ? std::chrono::nanoseconds() : spans.back().start + spans.back().duration,
                     std::chrono::steady_clock::now() - start});
}

void Interpreter::print(Frame& frame, const HostStep& step) {
  noteHostWork();
  const LineHandler handler = program_.printHandler();
  if (!handler)
    return;
  std::vector<Scalar> values;
  values.reserve(step.exprs.size());
  for (const HostExpr& e : step.exprs)
    values.push_back(value(frame, e));
  handler(formatLine(step.text, values));
}

Interpreter::Flow Interpreter::loop(Frame& frame, const HostStep& step) {
  Flow flow = Flow::Next;
  const int64_t extent = step.kind == Kind::For ? value(frame, step.exprs[0]).asInt() : 0;
  for (int64_t i = 0; step.kind == Kind::For ? i < extent : value(frame, step.exprs[0]).bits != 0; ++i) {
    if (step.kind == Kind::For)
      frame.scalars[step.slot] = Scalar::ofInt(step.exprs[0].type, i);
    flow = execute(frame, step.body);
    if (flow == Flow::Break || flow == Flow::Return)
      break;
  }
  return flow == Flow::Return ? flow : Flow::Next;
}

Interpreter::Flow Interpreter::execute(Frame& frame, const HostStep& step) {
  if (step.isPrepared && skipIfPrepared(frame, step))
    return Flow::Next;
  switch (step.kind) {
  case Kind::Let: frame.scalars[step.slot] = value(frame, step.exprs[0]); break;
  case Kind::Allocate:
  case Kind::Constant: {
    const auto bytes =
        static_cast<size_t>(elementCount(std::array{value(frame, step.exprs[0]).asInt()}) * step.type.bytes());
    if (step.kind == Kind::Constant)
      frame.buffers[step.slot] = constant(step.text, bytes, value(frame, step.exprs[1]).bits);
    else
      frame.buffers[step.slot] = temporary(step, bytes);
    break;
  }
  case Kind::Store: {
    const Scalar stored = value(frame, step.exprs[1]);
    Storage& storage = *storageAt(frame, step.slot);
    std::byte* place = element(storage, value(frame, step.exprs[0]).asInt(), stored.type);
    noteWrite(storage, true);
    storeScalar(stored, place);
    break;
  }
  case Kind::If: return execute(frame, value(frame, step.exprs[0]).bits != 0 ? step.body : step.otherwise);
  case Kind::For:
  case Kind::While: return loop(frame, step);
  case Kind::Break: return Flow::Break;
  case Kind::Continue: return Flow::Continue;
  case Kind::Return:
    result = step.exprs.empty() ? std::nullopt : std::optional(value(frame, step.exprs[0]));
    return Flow::Return;
  case Kind::Assert:
    if (value(frame, step.exprs[0]).bits == 0)
      fail("assertion failed{}{}", step.text.empty() ? "" : ": ", step.text);
    break;
  case Kind::Print: print(frame, step); break;
  case Kind::Launch: launch(frame, step); break;
  case Kind::Call: call(frame, step); break;
  }
  return Flow::Next;
}

Interpreter::Flow Interpreter::execute(Frame& frame, const std::vector<HostStep>& steps) {
  Flow flow = Flow::Next;
  for (size_t i = 0; i < steps.size() && flow == Flow::Next; ++i) {
    try {
      flow = execute(frame, steps[i]);
    } catch (Error& error) {
      if (error.location.line == 0)
        error.location = steps[i].location;
      throw;
    }
  }
  for (const HostStep& step : steps)
    if (step.kind == Kind::Allocate && frame.buffers[step.slot])
      release(*std::exchange(frame.buffers[step.slot], nullptr));
  return flow;
}

} // namespace tirc
