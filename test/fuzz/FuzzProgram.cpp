#include "Program/KernelModule.h"
#include "Runtime/Invocation.h"

#include <algorithm>

namespace {

using namespace tirc;

/// Takes whatever a plan asks for, and runs nothing.
class IdleExecutor final : public Executor {
public:
  BufferHandle allocate(size_t bytes, std::string_view /*name*/) override {
    return std::make_shared<DeviceBuffer>(bytes);
  }
  void upload(const BufferHandle& /*buffer*/, std::span<const std::byte> /*from*/) override {}
  void download(const BufferHandle& /*buffer*/, std::span<std::byte> /*to*/) override {}
  void launch(size_t /*kernel*/, std::span<const BufferHandle> /*buffers*/, std::span<const Scalar> /*scalars*/,
              std::array<int64_t, 3> /*groups*/) override {}
  void finish() override {}
  void abandon() noexcept override {}
};

/// A plan may rightly loop for ever or ask for gigabytes. Makes each loop a branch, and each temporary small.
void tame(std::vector<HostStep>& steps) {
  for (HostStep& step : steps) {
    if (step.kind == HostStep::Kind::For || step.kind == HostStep::Kind::While)
      step.kind = HostStep::Kind::If;
    if (step.kind == HostStep::Kind::Allocate)
      step.exprs[0] = {Op::Const, kInt32, 5};
    tame(step.body);
    tame(step.otherwise);
  }
}

void exercise(Program& program) {
  for (Entry& entry : program.plan.entries) {
    tame(entry.body);
    std::vector<Argument> arguments;
    for (EntryParameter& parameter : entry.signature.parameters) {
      const DataType type = parameter.type.isVoid() ? kUInt8 : parameter.type;
      const std::vector<int64_t> shape(std::min<size_t>(parameter.shape ? parameter.shape->size() : 1, 4), 3);
      arguments.push_back(parameter.isTensor ? Argument(std::make_shared<HostTensor>(type, shape))
                                             : Scalar::ofInt(type, 3));
      if (parameter.shape)
        std::ranges::for_each(*parameter.shape,
                              [](HostExpr& extent) { extent.value = extent.op == Op::Const ? 3 : extent.value; });
    }
    IdleExecutor executor;
    Invocation(executor, program.plan, entry, bindArguments(entry.signature, arguments)).call();
  }
  for (const KernelInterface& kernel : program.plan.kernels)
    extractKernel(program, kernel, {32, 32});
}

/// The checksum would stop nearly every mutation, so this takes the plan and the code without it.
Program unchecked(std::string_view bytes) {
  Words code(bytes.size() / 4);
  bytes.copy(reinterpret_cast<char*>(code.data()), 4 * code.size());
  const std::string_view plan = bytes.substr(std::min(bytes.find("{\"version"), bytes.size()));
  return {code, Plan::fromJson(plan.substr(0, plan.find('\0')))};
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const auto read : {Program::decode, unchecked}) {
    try {
      Program program = read({reinterpret_cast<const char*>(data), size});
      exercise(program);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): a refusal is a right answer.
    }
  }
  return 0;
}
