#include "CodeGen/Spirv/Validate.h"
#include "Conform/Evidence.h"
#include "Conform/Text.h"
#include "Program/KernelModule.h"
#include "Runtime/Invocation.h"
#include "Support/Diagnostic.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace tirc::conform {
namespace {

/// By Feature: what Amber must be asked for.
constexpr std::array<std::string_view, kFeatureCount> kRequirements{
    "DEVICE_EXTENSION VK_KHR_shader_float16_int8\nDEVICE_FEATURE Float16Int8Features.shaderInt8",
    "DEVICE_FEATURE shaderInt16",
    "DEVICE_FEATURE shaderInt64",
    "DEVICE_EXTENSION VK_KHR_shader_float16_int8\nDEVICE_FEATURE Float16Int8Features.shaderFloat16",
    "DEVICE_FEATURE shaderFloat64",
    "DEVICE_EXTENSION VK_KHR_8bit_storage\nDEVICE_FEATURE Storage8BitFeatures.storageBuffer8BitAccess",
    "DEVICE_EXTENSION VK_KHR_16bit_storage\nDEVICE_FEATURE Storage16BitFeatures.storageBuffer16BitAccess",
    "DEVICE_EXTENSION VK_KHR_shader_atomic_int64\nDEVICE_FEATURE ShaderAtomicInt64Features.shaderBufferInt64Atomics\n"
    "DEVICE_FEATURE ShaderAtomicInt64Features.shaderSharedInt64Atomics",
    "DEVICE_EXTENSION VK_EXT_shader_atomic_float\n"
    "DEVICE_FEATURE ShaderAtomicFloatFeaturesEXT.shaderBufferFloat32AtomicAdd\n"
    "DEVICE_FEATURE ShaderAtomicFloatFeaturesEXT.shaderSharedFloat32AtomicAdd",
    "DEVICE_FEATURE SubgroupSupportedOperations.arithmetic",
    "DEVICE_FEATURE SubgroupSupportedOperations.shuffle",
    "DEVICE_EXTENSION VK_KHR_shader_integer_dot_product\n# Needs shaderIntegerDotProduct, which Amber has no name for.",
    "DEVICE_EXTENSION VK_KHR_vulkan_memory_model\nDEVICE_FEATURE VulkanMemoryModelFeatures.vulkanMemoryModel\n"
    "DEVICE_FEATURE VulkanMemoryModelFeatures.vulkanMemoryModelDeviceScope",
    "DEVICE_EXTENSION VK_KHR_cooperative_matrix\nDEVICE_FEATURE CooperativeMatrixFeaturesKHR.cooperativeMatrix",
    "DEVICE_FEATURE SubgroupSupportedOperations.ballot"};

struct NamedBuffer final : DeviceBuffer {
  NamedBuffer(size_t size, std::string own) : DeviceBuffer(size), name(std::move(own)), contents(size) {}
  void write(std::span<const std::byte> from) override { std::ranges::copy(from, contents.begin()); }
  void read(std::span<std::byte> to) override { std::copy_n(contents.begin(), to.size(), to.begin()); }
  [[nodiscard]] Position position() const override { return {reinterpret_cast<uintptr_t>(this), 0}; }

  std::string name;
  std::vector<std::byte> contents;
};

/// A device that only notes what it is asked to do.
struct Scribe final : Accelerator {
  BufferHandle allocate(size_t bytes, std::string_view /*name*/) override {
    return buffers.emplace_back(std::make_shared<NamedBuffer>(bytes, fmt::format("buffer{}", buffers.size())));
  }
  std::unique_ptr<Batch> record(std::span<const Command> commands, bool /*isTimed*/) override {
    for (const Command& command : commands) {
      if (!std::holds_alternative<Launch>(command))
        fail("it does more on the device than launch kernels");
      if (std::get<Launch>(command).groupsBuffer)
        fail("it has an indirect dispatch");
      launches.push_back(std::get<Launch>(command));
    }
    return std::make_unique<IdleBatch>();
  }

  std::vector<std::shared_ptr<NamedBuffer>> buffers;
  std::vector<Launch> launches;
};

/// Every buffer holds unsigned integers. Amber has no way to write a NaN in a buffer of floats, lets a NaN pass any
/// tolerance, and reads a hexadecimal number there as a value, not as bits.
std::string declaration(const std::string& name, DataType type, std::vector<std::byte> bytes) {
  bytes.resize(std::max<size_t>((bytes.size() + 15) / 16 * 16, 16));
  const DataType bits = type.withKind(DataType::Kind::UInt);
  std::string text = fmt::format("BUFFER {} DATA_TYPE {} DATA", name, bits.name());
  for (size_t i = 0; i * type.bytes() < bytes.size(); ++i)
    text += fmt::format("{}{:#x}", i % 8 == 0 ? "\n  " : " ", loadScalar(bits, &bytes[i * type.bytes()]).bits);
  return text + "\nEND\n";
}

std::string dispatch(const Launch& launch, const KernelInterface& kernel, size_t number) {
  if (kernel.bindingCount() != kernel.buffers.size() ||
      (!kernel.buffers.empty() && kernel.buffers.back().packedOffsetAt))
    fail("its buffers or scalars share a binding");
  if (kernel.imageCount() != 0)
    fail("it binds images");
  std::vector<std::byte> constants(kernel.scalarBytes);
  for (size_t i = 0; i < launch.scalars.size(); ++i)
    storeScalar(launch.scalars[i], &constants[kernel.scalars[i].offset]);
  std::string text = constants.empty() ? "" : declaration(fmt::format("constants{}", number), kUInt32, constants);
  text +=
      fmt::format("PIPELINE compute launch{}\n  ATTACH kernel{} ENTRY_POINT {}\n", number, launch.kernel, kernel.name);
  if (kernel.subgroupSize != 0)
    text += fmt::format("  SUBGROUP kernel{}\n    FULLY_POPULATED on\n    REQUIRED_SIZE {}\n  END\n", launch.kernel,
                        kernel.subgroupSize);
  for (size_t i = 0; i < launch.buffers.size(); ++i)
    text += fmt::format("  BIND BUFFER {} AS storage DESCRIPTOR_SET 0 BINDING {}\n",
                        static_cast<NamedBuffer&>(*launch.buffers[i]).name, i);
  if (!constants.empty())
    text += fmt::format("  BIND BUFFER constants{} AS push_constant\n", number);
  return text +
         fmt::format("END\nRUN launch{} {} {} {}\n\n", number, launch.groups[0], launch.groups[1], launch.groups[2]);
}

/// Comparisons that the bits of any right value pass. Floats of one sign are in the order of their bits.
std::vector<std::string> conditionsOn(Scalar expected, double tolerance) {
  if (!expected.type.isFloat() || std::isinf(expected.asFloat()))
    return {fmt::format("EQ {}", Scalar::ofBits(expected.type.withKind(DataType::Kind::UInt), expected.bits).bits)};
  const auto bitsOf = [&](double value) { return Scalar::ofFloat(expected.type, value).bits; };
  const double value = expected.asFloat();
  // For NaN and around zero, either sign is right, and one range can only hold the right values among others.
  if (std::isnan(value))
    return {fmt::format("GT {}", bitsOf(INFINITY))};
  if (std::abs(value) <= std::max(tolerance, leastNormal(expected.type)))
    return {fmt::format("LE {}", bitsOf(-std::abs(std::min(value - tolerance, 0.0))))};
  if (tolerance == 0)
    return {fmt::format("EQ {}", expected.bits)};
  const double outwards = std::copysign(tolerance, value);
  return {fmt::format("GE {}", bitsOf(value - outwards)), fmt::format("LE {}", bitsOf(value + outwards))};
}

std::string expectations(const std::string& name, const HostTensor& expected, const HostTensor* actual,
                         const Tolerance& tolerance) {
  std::string text;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Scalar value = expected.get(i);
    std::vector<std::string> conditions = conditionsOn(value, tolerance.at(i, value));
    if (actual != nullptr && value.type.isFloat() && !tolerance.admits(i, actual->get(i), value))
      conditions.push_back(fmt::format("NE {}", actual->get(i).bits));
    if (value.type.isFloat())
      text += fmt::format("# {}\n", value.text());
    for (const std::string& condition : conditions)
      text += fmt::format("EXPECT {} IDX {} {}\n", name, i * expected.type.bytes(), condition);
  }
  return text;
}

/// Adds what a device must have for a kernel's execution modes.
void requireFloatControls(const Words& kernel, std::set<std::string>& lines) {
  constexpr auto kProperties = std::to_array<std::pair<spv::ExecutionMode, std::string_view>>(
      {{spv::ExecutionMode::SignedZeroInfNanPreserve, "SignedZeroInfNanPreserve"},
       {spv::ExecutionMode::DenormPreserve, "DenormPreserve"},
       {spv::ExecutionMode::RoundingModeRTE, "RoundingModeRTE"}});
  for (const Instruction& instruction : instructionsOf(kernel)) {
    for (const auto& [mode, property] : kProperties) {
      if (instruction.op() != spv::Op::OpExecutionMode || instruction.operand(1) != static_cast<uint32_t>(mode))
        continue;
      lines.emplace("DEVICE_EXTENSION VK_KHR_shader_float_controls");
      lines.insert(
          fmt::format("DEVICE_PROPERTY FloatControlsProperties.shader{}Float{}", property, instruction.operand(2)));
    }
  }
}

std::string commandsOf(const Trial& trial, const Bindings* actual) {
  const auto loaded = std::make_shared<LoadedProgram>(trial.device, std::make_shared<const Program>(trial.program));
  loaded->accelerator = std::make_unique<Scribe>();
  auto& scribe = static_cast<Scribe&>(*loaded->accelerator);
  std::vector<RuntimeArgument> arguments;
  std::vector<size_t> positions; // Of the parameters that the first buffers stand for.
  for (const auto& value : inOrder(trial.signature, trial.inputs)) {
    if (const Scalar* scalar = std::get_if<Scalar>(&value)) {
      arguments.emplace_back(*scalar);
      continue;
    }
    const HostTensor& tensor = *std::get<HostTensor*>(value);
    const BufferHandle buffer = scribe.allocate(tensor.byteCount(), {});
    buffer->write(tensor.bytes);
    positions.push_back(arguments.size());
    arguments.emplace_back(std::make_shared<TensorData>(TensorData{tensor, nullptr, buffer}));
  }
  Invocation(loaded, "", arguments).wholeBatch();

  std::string text;
  std::string checks;
  for (size_t i = 0; i < scribe.buffers.size(); ++i) {
    const HostTensor* expected = i < positions.size() ? trial.expected.tensors[positions[i]].get() : nullptr;
    text += declaration(scribe.buffers[i]->name, expected != nullptr ? expected->type : kUInt32,
                        scribe.buffers[i]->contents);
    if (expected != nullptr && trial.signature.parameters[positions[i]].isWritten)
      checks += expectations(scribe.buffers[i]->name, *expected,
                             actual != nullptr ? actual->tensors[positions[i]].get() : nullptr, trial.tolerance());
  }
  for (size_t i = 0; i < scribe.launches.size(); ++i)
    text += dispatch(scribe.launches[i], trial.program.plan.kernels[scribe.launches[i].kernel], i);
  return text + checks;
}

} // namespace

std::string amberScript(const Trial& trial, const Bindings* actual) {
  const Plan& plan = trial.program.plan;
  std::set<std::string> requirements;
  for (const Feature feature : plan.features().list())
    for (const std::string_view line : linesOf(kRequirements[static_cast<size_t>(feature)]))
      requirements.emplace(line);
  if (std::ranges::any_of(plan.kernels, &KernelInterface::subgroupSize))
    requirements.insert({"DEVICE_EXTENSION VK_EXT_subgroup_size_control",
                         "DEVICE_FEATURE SubgroupSizeControl.subgroupSizeControl",
                         "DEVICE_FEATURE SubgroupSizeControl.computeFullSubgroups"});
  std::string shaders;
  for (size_t i = 0; i < plan.kernels.size(); ++i) {
    // As the driver got it.
    const Words kernel = extractKernel(trial.program, plan.kernels[i], trial.device->target.floatControls);
    requireFloatControls(kernel, requirements);
    shaders +=
        fmt::format("\nSHADER compute kernel{} SPIRV-ASM TARGET_ENV spv1.3\n{}END\n\n", i, spirv::disassemble(kernel));
  }
  std::string text = "#!amber\n# Run it with: amber -v 1.1 case.amber\n";
  for (const std::string& line : requirements)
    text += line + '\n';
  text += shaders;
  try {
    return text + commandsOf(trial, actual);
  } catch (const Error& error) {
    return text + fmt::format("# The rest cannot be said in Amber, so follow plan.json: {}.\n", error.what());
  }
}

} // namespace tirc::conform
