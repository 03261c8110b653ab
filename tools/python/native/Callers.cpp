// Calls an entry with Python's values. A call that is bound once serves each later one.

#include "Arguments.h"
#include "Interruptible.h"
#include "tirc/Compiler.h"
#include "tirc/TensorIO.h"

#include <algorithm>
#include <cmath>

namespace tirc::python {
namespace {

/// What a function returns, and the outputs that were left out.
struct Outcome {
  std::optional<Scalar> returned;
  std::vector<TensorHandle> outputs;
};

nb::tuple pairOf(Outcome outcome) {
  nb::list outputs;
  for (TensorHandle& output : outcome.outputs)
    outputs.append(std::move(output));
  return nb::make_tuple(outcome.returned ? numberOf(*outcome.returned) : nb::none(), outputs);
}

std::shared_ptr<const CallSignature> callSignatureOf(const EntryPoint& entry,
                                                     std::vector<std::optional<TensorHandle>> weights) {
  CallSignature signature{entry, entry.parameters(), std::move(weights)};
  std::ranges::copy(entry.sizes(), std::back_inserter(signature.slots));
  signature.weights.resize(signature.slots.size());
  for (size_t position = 0; position < signature.slots.size(); ++position)
    if (!signature.weights[position])
      signature.open.push_back(position);
  return std::make_shared<const CallSignature>(std::move(signature));
}

/// Runs `check`, whose refusals are the arguments' fault.
template <typename F> auto checkArguments(const F& check) {
  try {
    return check();
  } catch (const Error& error) {
    if (error.kind != Error::Kind::Refused)
      throw;
    throw ArgumentError(error.what());
  }
}

/// Handing a call to another thread takes tens of microseconds, which a quick call cannot afford, and does not need in
/// order to be interrupted. This guesses from the earlier calls whether the next is one.
class QuickCalls {
public:
  [[nodiscard]] bool expects(const std::vector<CallArgument>& values) const {
    if (largest_.empty())
      return false;
    for (size_t i = 0; i < values.size(); ++i)
      if (magnitudeOf(values[i]) > kGrowth * largest_[i])
        return false;
    return true;
  }

  void note(const std::vector<CallArgument>& values, std::chrono::nanoseconds taken) {
    largest_.resize(taken < kQuick ? values.size() : 0);
    for (size_t i = 0; i < largest_.size(); ++i)
      largest_[i] = std::max(largest_[i], magnitudeOf(values[i]));
  }

private:
  static constexpr std::chrono::milliseconds kQuick{100};
  static constexpr double kGrowth = 2;

  /// Tensors' sizes and integers set the amount of work. Floats seldom do.
  static double magnitudeOf(const CallArgument& value) {
    if (const auto* tensor = std::get_if<Tensor>(&value))
      return static_cast<double>(tensor->byteCount());
    const auto* scalar = std::get_if<Scalar>(&value);
    return scalar != nullptr && scalar->type.isInteger() ? std::max(std::abs(scalar->asFloat()), 1.0) : 0;
  }

  /// For each slot, among the calls since the last slow one.
  std::vector<double> largest_;
};

/// One call of the runtime's, with its arguments. One thread at a time uses it.
class BoundCall {
public:
  BoundCall(std::shared_ptr<const CallSignature> signature, Executable executable, const DeviceHandle& device)
      : arguments(std::move(signature)), executable_(std::move(executable)), device_(device) {}

  [[nodiscard]] bool isLikelyQuick() const { return quickCalls_.expects(arguments.values()); }

  /// Needs no lock. The outputs are new tensors, on the device or on the host.
  Outcome run(bool leavesOnDevice) {
    const auto start = std::chrono::steady_clock::now();
    const Call& call = boundToArguments();
    const std::vector<ParameterInfo>& slots = arguments.signature().slots;
    // The call would write its own outputs again in the next run, and only a graph is sure to write all of one.
    const auto needsNewMemory = [&](size_t position) {
      return !slots[position].isResult || (leavesOnDevice && slots[position].shape);
    };
    std::vector<std::pair<size_t, Tensor>> fresh;
    for (const size_t position : arguments.signature().open) {
      if (arguments.isLeftOut(position) && needsNewMemory(position)) {
        const Tensor own = call.tensor(position);
        fresh.emplace_back(position, device_.device.allocate(own.type(), own.shape()));
      }
    }
    for (const auto& [position, tensor] : fresh)
      call.set(position, tensor);

    Outcome outcome{call.run()};
    arguments.writeBack();
    for (const size_t position : arguments.signature().open) {
      if (!arguments.isLeftOut(position))
        continue;
      const Tensor output = call.tensor(position);
      if (!leavesOnDevice)
        outcome.outputs.push_back(copyToHost(output));
      else
        outcome.outputs.push_back(handleOn(device_, needsNewMemory(position) ? output : device_.device.upload(output)));
    }
    quickCalls_.note(arguments.values(), std::chrono::steady_clock::now() - start);
    return outcome;
  }

  Arguments arguments;

private:
  const Call& boundToArguments() {
    const CallSignature& signature = arguments.signature();
    const std::vector<CallArgument>& values = arguments.values();
    // A call keeps the constants that it was bound with.
    if (!call_ || constants_ != arguments.constants()) {
      constants_ = arguments.constants();
      return call_.emplace(checkArguments([&] { return executable_.bind(signature.entry.name(), values); }));
    }
    const Call& call = *call_;
    std::optional<size_t> anyTensor;
    for (const size_t position : signature.open) {
      if (constants_[position])
        continue;
      call.set(position, values[position]);
      if (signature.slots[position].isTensor)
        anyTensor = position;
    }
    // Asking for a tensor has the changes checked now, apart from what may go wrong in the run.
    if (anyTensor)
      checkArguments([&] { return call.tensor(*anyTensor); });
    return call;
  }

  Executable executable_;
  const DeviceHandle& device_;
  std::optional<Call> call_;
  Arguments::Constants constants_;
  QuickCalls quickCalls_;
};

/// Any number of threads may call it at once, and each then has a BoundCall of its own.
class DeviceCaller {
public:
  DeviceCaller(const DeviceHandle& device, Executable executable, const EntryPoint& entry,
               std::vector<std::optional<TensorHandle>> weights)
      : device_(device), executable_(std::move(executable)), signature_(callSignatureOf(entry, std::move(weights))) {}

  nb::tuple call(const nb::tuple& given, nb::handle adapt, bool leavesOnDevice) {
    static_cast<void>(device_.usable());
    // One that fails, or is abandoned, does not come back.
    const std::shared_ptr<BoundCall> bound = takeIdle();
    bound->arguments.take(given, adapt, device_);
    Outcome outcome;
    if (bound->isLikelyQuick()) {
      const nb::gil_scoped_release unlocked;
      outcome = bound->run(leavesOnDevice);
    } else {
      outcome = runInterruptibly([=](const std::atomic<bool>&) { return bound->run(leavesOnDevice); });
    }
    bound->arguments.release();
    idle_.push_back(bound);
    return pairOf(std::move(outcome));
  }

private:
  std::shared_ptr<BoundCall> takeIdle() {
    if (idle_.empty())
      return std::make_shared<BoundCall>(signature_, executable_, device_);
    std::shared_ptr<BoundCall> bound = std::move(idle_.back());
    idle_.pop_back();
    return bound;
  }

  const DeviceHandle& device_;
  Executable executable_;
  std::shared_ptr<const CallSignature> signature_;
  /// The interpreter's lock guards them.
  std::vector<std::shared_ptr<BoundCall>> idle_;
};

/// Calls an entry on the reference executor. Its tensors are the CPU's.
class ReferenceCaller {
public:
  ReferenceCaller(const DeviceHandle& cpu, ParsedModule parsed, CompileSettings settings,
                  std::vector<std::optional<TensorHandle>> weights)
      : cpu_(cpu), parsed_(std::move(parsed)), settings_(std::move(settings)),
        signature_(callSignatureOf(parsed_.entry(settings_), std::move(weights))) {
    settings_.print = printLine;
  }

  [[nodiscard]] nb::tuple call(const nb::tuple& given, nb::handle adapt, bool /*leavesOnDevice*/) const {
    const auto arguments = std::make_shared<Arguments>(signature_);
    arguments->take(given, adapt, cpu_);
    return pairOf(runInterruptibly([*this, arguments](const std::atomic<bool>&) { return run(*arguments); }));
  }

private:
  [[nodiscard]] Outcome run(const Arguments& arguments) const {
    NamedArguments named(signature_->entry);
    for (size_t position = 0; position < arguments.values().size(); ++position)
      named.set(position, arguments.values()[position]);
    std::vector<CallArgument> values = checkArguments([&] { return named.values(); });

    std::vector<std::variant<Scalar, HostArray>> onHost;
    for (const CallArgument& value : values) {
      if (const auto* tensor = std::get_if<Tensor>(&value))
        onHost.emplace_back(
            HostArray{tensor->type(), tensor->shape(), const_cast<std::byte*>(tensor->hostBytes().data())});
      else
        onHost.emplace_back(std::get<Scalar>(value));
    }
    Outcome outcome{parsed_.interpret(settings_, onHost, [&](size_t position, const HostArray& made) {
      values[position] = cpu_.device.upload(Tensor::onHost(made.type, made.shape, made.data));
    })};
    arguments.writeBack();
    for (const size_t position : signature_->open)
      if (arguments.isLeftOut(position))
        outcome.outputs.push_back({std::get<Tensor>(values[position])});
    return outcome;
  }

  const DeviceHandle& cpu_;
  ParsedModule parsed_;
  CompileSettings settings_;
  std::shared_ptr<const CallSignature> signature_;
};

} // namespace

void bindCallers(nb::module_& module) {
  using Weights = std::vector<std::optional<TensorHandle>>;
  nb::class_<DeviceCaller>(module, "DeviceCaller")
      .def(nb::init<const DeviceHandle&, Executable, const EntryPoint&, Weights>())
      .def("call", &DeviceCaller::call);
  nb::class_<ReferenceCaller>(module, "ReferenceCaller")
      .def(nb::init<const DeviceHandle&, ParsedModule, CompileSettings, Weights>())
      .def("call", &ReferenceCaller::call);
}

} // namespace tirc::python
