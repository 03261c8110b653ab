#include "tirc/Runtime.h"
#include "Support/Diagnostic.h"

#include "Program/Pimpl.h"
#include "Runtime/Api/SharedInvocation.h"
#include "Runtime/Selection.h"

#include <fmt/ranges.h>

namespace tirc {
namespace {

RuntimeArgument runtimeArgumentOf(const CallArgument& argument) {
  if (const auto* tensor = std::get_if<Tensor>(&argument))
    return Pimpl::of(*tensor);
  if (const auto* scalar = std::get_if<Scalar>(&argument))
    return *scalar;
  return {};
}

/// Empty if its program did not note them.
std::string shapesOf(const KernelInterface& kernel) {
  std::array<std::vector<std::string_view>, 2> sides;
  for (const KernelBuffer& buffer : kernel.buffers)
    if (!buffer.shape.empty())
      sides[buffer.isWritten ? 1 : 0].push_back(buffer.shape);
  if (sides[1].empty())
    return {};
  return fmt::format("{}{}-> {}", fmt::join(sides[0], " "), sides[0].empty() ? "" : " ", fmt::join(sides[1], " "));
}

} // namespace

std::optional<Scalar> Completion::wait() const {
  return self_->use([](Invocation& call) { return call.wait(); });
}

bool Completion::isDone() const {
  const std::unique_lock lock(self_->mutex, std::try_to_lock);
  return lock.owns_lock() && self_->invocation.isDone();
}

Completion Call::start() const {
  self_->use([](Invocation& call) { call.start(); });
  return Pimpl::wrap<Completion>(self_);
}

std::optional<Scalar> Call::run() const {
  return self_->use([](Invocation& call) { return call.run(); });
}

void Call::set(size_t position, const CallArgument& value) const {
  self_->invocation.arguments().set(position, runtimeArgumentOf(value));
}

void Call::shareTemporaries(const Call& other) const {
  if (&self_->invocation.device() != &other.self_->invocation.device())
    fail("calls on different devices cannot share their temporaries");
  std::shared_ptr<Temporaries> shared = other.self_->use([](Invocation& call) { return call.temporaries(); });
  self_->use([&](Invocation& call) { call.useTemporaries(std::move(shared)); });
}

size_t Call::temporaryBytes() const {
  return self_->use([](Invocation& call) { return call.temporaryBytes(); });
}

void Call::placeTemporaries(const Tensor& memory) const {
  self_->use([&](Invocation& call) { call.placeTemporaries(Pimpl::of(memory)); });
}

Tensor Call::tensor(size_t position) const {
  return Pimpl::wrap<Tensor>(self_->invocation.arguments().tensor(position));
}

std::vector<KernelTime> Call::kernelTimes() const {
  return self_->use([](Invocation& call) {
    call.wait();
    std::vector<KernelTime> times;
    std::map<std::string_view, std::string> shapes;
    for (const KernelInterface& kernel : call.plan().kernels)
      shapes[kernel.name] = shapesOf(kernel);
    for (const KernelSpan& span : call.spans())
      times.push_back({std::string(span.kernel), span.start, span.duration, shapes[span.kernel]});
    return times;
  });
}

Device Device::open(const DeviceOptions& options) { return Pimpl::wrap<Device>(selectDevice(options, nullptr)); }

const Target& Device::target() const { return self_->target; }

bool Device::isCpu() const { return !self_->vulkan; }

const std::string& Device::fallbackReason() const { return self_->fallbackReason; }

Tensor Device::allocate(DataType type, std::vector<int64_t> shape) const {
  return Pimpl::wrap<Tensor>(self_->allocate({type, std::move(shape)}));
}

Tensor Device::upload(const Tensor& tensor) const {
  const TensorData& original = *Pimpl::of(tensor);
  original.lastCall->wait();
  const HostHandle bytes = original.device ? allocateOnHost(original.byteCount()) : original.host;
  if (original.device)
    original.read(bytes.get());
  const std::shared_ptr<TensorData> copy = self_->allocate(original);
  copy->write(bytes.get());
  return Pimpl::wrap<Tensor>(copy);
}

Executable Executable::load(const CompiledProgram& program, const Device& device) {
  return Pimpl::wrap<Executable>(
      std::make_shared<const LoadedProgram>(Pimpl::of(device), Pimpl::of(program), LoadedProgram::Pipelines::Now));
}

Executable Executable::load(const CompiledProgram& program, const DeviceOptions& options) {
  Executable loaded;
  selectDevice(options,
               [&](const std::shared_ptr<OpenDevice>& device) { loaded = load(program, Pimpl::wrap<Device>(device)); });
  return loaded;
}

Executable Executable::loadFor(const DeviceOptions& options,
                               const std::function<CompiledProgram(const Device&)>& programFor) {
  // Falling back needs every failure to come now.
  const auto when =
      options.kind == DeviceKind::Auto ? LoadedProgram::Pipelines::Now : LoadedProgram::Pipelines::WhenFirstUsed;
  Executable loaded;
  selectDevice(options, [&](const std::shared_ptr<OpenDevice>& device) {
    const CompiledProgram program = programFor(Pimpl::wrap<Device>(device));
    loaded.self_ = std::make_shared<const LoadedProgram>(device, Pimpl::of(program), when);
  });
  return loaded;
}

Device Executable::device() const { return Pimpl::wrap<Device>(self_->device); }

void Executable::onPrint(std::function<void(const std::string&)> handler) const {
  self_->setPrintHandler(std::move(handler));
}

void Executable::define(std::string name, std::function<void(const std::vector<CallArgument>&)> function) const {
  self_->define(std::move(name), [run = std::move(function)](std::span<const RuntimeArgument> arguments) {
    std::vector<CallArgument> given;
    for (const RuntimeArgument& argument : arguments) {
      if (const auto* scalar = std::get_if<Scalar>(&argument))
        given.emplace_back(*scalar);
      else
        given.emplace_back(Pimpl::wrap<Tensor>(std::get<std::shared_ptr<TensorData>>(argument)));
    }
    run(given);
  });
}

Call Executable::bind(std::string_view entry, const std::vector<CallArgument>& arguments, bool isTimed) const {
  std::vector<RuntimeArgument> given;
  std::ranges::transform(arguments, std::back_inserter(given), runtimeArgumentOf);
  return Pimpl::wrap<Call>(
      std::make_shared<SharedInvocation>(self_, entry, std::span<const RuntimeArgument>(given), isTimed));
}

} // namespace tirc
