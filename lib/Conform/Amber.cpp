#include "Conform/Evidence.h"
#include "Program/KernelModule.h"
#include "Runtime/Invocation.h"
#include "SPIRV/Validate.h"
#include "Support/Diagnostic.h"

#include <algorithm>
#include <cmath>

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
    "DEVICE_EXTENSION VK_KHR_shader_atomic_int64",
    "DEVICE_EXTENSION VK_EXT_shader_atomic_float",
    "# Needs arithmetic subgroup operations.",
    "# Needs subgroup shuffles.",
    "DEVICE_EXTENSION VK_KHR_shader_integer_dot_product",
    "DEVICE_EXTENSION VK_KHR_vulkan_memory_model",
    "DEVICE_EXTENSION VK_KHR_cooperative_matrix"};

struct NamedBuffer final : DeviceBuffer {
  NamedBuffer(size_t size, std::string own) : DeviceBuffer(size), name(std::move(own)), contents(size) {}
  void write(const std::byte* from) override { std::copy_n(from, bytes, contents.begin()); }
  void read(std::byte* to) override { std::ranges::copy(contents, to); }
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
    for (const Command& command : commands)
      launches.push_back(std::get<Launch>(command));
    return std::make_unique<IdleBatch>();
  }

  std::vector<std::shared_ptr<NamedBuffer>> buffers;
  std::vector<Launch> launches;
};

/// Amber has one type for a buffer, and reads a hexadecimal number as an element's bits.
std::string declaration(const std::string& name, DataType type, std::vector<std::byte> bytes) {
  bytes.resize(std::max<size_t>((bytes.size() + 15) / 16 * 16, 16));
  const DataType bits = type.withKind(DataType::Kind::UInt);
  const std::string typeName = type == kFloat32   ? "float"
                               : type == kFloat64 ? "double"
                                                  : (type == kFloat16 ? type : bits).name();
  std::string text = fmt::format("BUFFER {} DATA_TYPE {} DATA", name, typeName);
  for (size_t i = 0; i * type.bytes() < bytes.size(); ++i)
    text += fmt::format("{}{:#x}", i % 8 == 0 ? "\n  " : " ", loadScalar(bits, &bytes[i * type.bytes()]).bits);
  return text + "\nEND\n";
}

std::string dispatch(const Launch& launch, const KernelInterface& kernel, size_t number) {
  if (kernel.bindingCount() != kernel.buffers.size() ||
      (!kernel.buffers.empty() && kernel.buffers.back().packedOffsetAt))
    fail("its buffers or scalars share a binding");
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

std::string expectations(const std::string& name, const HostTensor& expected, const Tolerance& tolerance) {
  std::string text;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Scalar value = expected.get(i);
    const std::string start = fmt::format("EXPECT {} IDX {}", name, i * expected.type.bytes());
    if (expected.type.kind != DataType::Kind::Float)
      text +=
          fmt::format("{} EQ {}\n", start, Scalar::ofBits(value.type.withKind(DataType::Kind::UInt), value.bits).bits);
    else if (std::isfinite(value.asFloat()))
      text += fmt::format("{} TOLERANCE {:#.17g} EQ {:#.17g}\n", start, tolerance.at(i, value), value.asFloat());
    else
      text += fmt::format("# {} is {}, which Amber cannot compare.\n", start, value.text());
  }
  return text;
}

std::string commandsOf(const Trial& trial) {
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
    buffer->write(tensor.bytes.data());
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
      checks += expectations(scribe.buffers[i]->name, *expected, trial.tolerance());
  }
  for (size_t i = 0; i < scribe.launches.size(); ++i)
    text += dispatch(scribe.launches[i], trial.program.plan.kernels[scribe.launches[i].kernel], i);
  return text + checks;
}

} // namespace

std::string amberScript(const Trial& trial) {
  const Plan& plan = trial.program.plan;
  std::string text = "#!amber\n";
  for (const Feature feature : plan.features().list())
    (text += kRequirements[static_cast<size_t>(feature)]) += '\n';
  if (std::ranges::any_of(plan.kernels, &KernelInterface::subgroupSize))
    text += "DEVICE_EXTENSION VK_EXT_subgroup_size_control\nDEVICE_FEATURE SubgroupSizeControl.subgroupSizeControl\n"
            "DEVICE_FEATURE SubgroupSizeControl.computeFullSubgroups\n";
  for (size_t i = 0; i < plan.kernels.size(); ++i)
    text += fmt::format("\nSHADER compute kernel{} SPIRV-ASM TARGET_ENV spv1.3\n{}END\n\n", i,
                        spirv::disassemble(extractKernel(trial.program, plan.kernels[i], {})));
  try {
    return text + commandsOf(trial);
  } catch (const Error& error) {
    return text + fmt::format("# The rest cannot be said in Amber, so follow plan.json: {}.\n", error.what());
  }
}

} // namespace tirc::conform
