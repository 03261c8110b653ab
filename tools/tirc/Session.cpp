#include "Session.h"

#include "Compiler/HostCode.h"
#include "IR/CallGraph.h"
#include "Reference/Reference.h"
#include "Runtime/Vulkan/VulkanExecutor.h"
#include "SPIRV/Validate.h"
#include "Support/Npy.h"

#include <list>
#include <random>

namespace tirc::cli {
namespace {

constexpr std::string_view kNumberedPrefix = "vulkan:";

bool isNumber(std::string_view text) {
  return !text.empty() && text.size() < 10 && text.find_first_not_of("0123456789") == std::string_view::npos;
}

Argument readArgument(const EntryParameter& parameter, const std::string& value) {
  if (!parameter.isTensor && !value.ends_with(".npy"))
    return parseScalar(value, parameter.type, fmt::format("argument '{}'", parameter.name));
  const std::string bytes = readFile(value);
  const auto tensor = std::make_shared<HostTensor>(inFile(value, [&] { return decodeNpy(bytes); }));
  return !parameter.isTensor && tensor->size() == 1 ? Argument(tensor->get(0)) : tensor;
}

} // namespace

std::string checkDeviceName(const std::string& name) {
  const bool isNumbered = name.starts_with(kNumberedPrefix) && isNumber(name.substr(kNumberedPrefix.size()));
  return isNumbered || name == "auto" || name == "vulkan" || name == "cpu" || name == "reference"
             ? ""
             : "expected auto, vulkan, vulkan:N or reference";
}

void RunOptions::declare(CLI::App& command) {
  source.declare(command);
  command.get_option("FILE")->description("TVMScript source or a compiled .spv, or - for standard input")->required();
  command.add_option("--device", device, "auto, vulkan, vulkan:N or reference")
      ->type_name("DEVICE")
      ->check(checkDeviceName);
  addPairOption(command, "--arg", arguments, "KEY=VALUE",
                "A parameter's name or position, and a number, true, false or a .npy file");
  addPairOption(command, "--out", outputs, "KEY=PATH", "Save a tensor as a .npy file");
}

vulkan::Adapter chooseAdapter(const std::string& device) {
  if (device == "cpu")
    fail("this version has no CPU back end; use --device vulkan, or --device reference for the slow, checking "
         "interpreter");
  std::vector<vulkan::Adapter> adapters = vulkan::findAdapters(std::make_shared<vulkan::Instance>());
  if (adapters.empty())
    fail("there is no device with Vulkan 1.1");
  const size_t number = device.starts_with(kNumberedPrefix) ? std::stoul(device.substr(kNumberedPrefix.size())) : 0;
  if (number >= adapters.size())
    fail("there is no device {}; 'tirc devices' lists {}", device, adapters.size());
  return std::move(adapters[number]);
}

void Session::load(const RunOptions& options) {
  const CompileOptions settings = options.source.forCompiler();
  const std::string bytes = options.source.read();
  if (Program::looksCompiled(bytes)) {
    if (options.device == "reference" || !settings.sizes.empty())
      fail("{} needs the source, not a compiled program",
           settings.sizes.empty() ? "the reference executor" : "--define");
    program = Program::decode(bytes);
    if (const std::optional<std::string> fault = spirv::findFault(program.code))
      fail("the program is not valid SPIR-V: {}", *fault);
    signature = program.plan.entry(settings.entry).signature;
    adapter = chooseAdapter(options.device);
    return;
  }
  const Prepared& prepared = source.emplace(options.source, bytes, [&]() -> std::optional<Target> {
    if (options.device == "reference")
      return std::nullopt;
    return adapter.emplace(chooseAdapter(options.device)).target;
  });
  signature = signatureOf(prepared.module, findEntry(prepared.module, prepared.settings.entry));
  if (!adapter)
    return;
  program = compile(prepared.module, prepared.settings);
  signature = program.plan.entry(signature.name).signature;
}

/// Sizes follow the parameters.
size_t Session::positionOf(const std::string& key) const {
  if (isNumber(key)) {
    if (std::stoul(key) >= signature.parameters.size())
      fail("there is no position {}: '{}' has {} parameters", key, signature.name, signature.parameters.size());
    return std::stoul(key);
  }
  std::vector<std::string_view> names;
  for (const auto* list : {&signature.parameters, &signature.sizes})
    std::ranges::transform(*list, std::back_inserter(names),
                           [](const EntryParameter& parameter) -> std::string_view { return parameter.name; });
  const auto found = std::ranges::find(names, key);
  if (found == names.end())
    fail("'{}' has no parameter named '{}'{}", signature.name, key, suggestion(key, names));
  return static_cast<size_t>(found - names.begin());
}

Session::Session(const RunOptions& options, Missing missing) : name_(options.source.name()) {
  located([&] {
    load(options);
    const size_t count = signature.parameters.size();
    std::vector<Argument> arguments(count + signature.sizes.size());
    wasGiven_.resize(arguments.size());
    for (const std::string& pair : options.arguments) {
      const auto [key, value] = splitPair(pair);
      const size_t position = positionOf(key);
      const EntryParameter& parameter =
          position < count ? signature.parameters[position] : signature.sizes[position - count];
      if (wasGiven_[position])
        fail("argument '{}' is given twice", parameter.name);
      wasGiven_[position] = true;
      arguments[position] = readArgument(parameter, value);
    }
    for (const std::string& pair : options.outputs) {
      const auto [key, path] = splitPair(pair);
      const size_t position = positionOf(key);
      if (position >= count || !signature.parameters[position].isTensor)
        fail("'{}' is not a tensor, so --out cannot save it", key);
      if (std::ranges::count(outputs_, path, &std::pair<size_t, std::string>::second) != 0)
        fail("two outputs would be saved to '{}'", path);
      outputs_.emplace_back(position, path);
      signature.parameters[position].isWritten = true;
    }
    bindings = bindArguments(signature, arguments, missing);
  });
  if (missing == Missing::AllocateAll)
    generateInputs();
}

std::unique_ptr<Invocation> Session::invoke() {
  if (!adapter)
    return nullptr;
  executor_ = std::make_unique<vulkan::VulkanExecutor>(*adapter, program);
  return std::make_unique<Invocation>(*executor_, program.plan, program.plan.entry(signature.name), bindings);
}

std::optional<Scalar> Session::runOnReference() {
  if (!source)
    fail("the reference executor needs the source");
  return reference::run(source->module, findEntry(source->module, signature.name), inOrder(signature, bindings));
}

/// Floats are in [-1, 1). Integers are 0 or 1, which is safe for almost any that serve as indices.
void Session::generateInputs() {
  std::mt19937 random; // NOLINT(bugprone-random-generator-seed): the same inputs each time.
  for (size_t position = 0; position < bindings.tensors.size(); ++position) {
    HostTensor* tensor =
        wasGiven_[position] || !signature.parameters[position].isRead ? nullptr : bindings.tensors[position].get();
    for (size_t i = 0; tensor != nullptr && i < tensor->size(); ++i) {
      const auto bits = static_cast<uint32_t>(random());
      tensor->set(i, tensor->type.isFloat() ? Scalar::ofFloat(tensor->type, bits * 0x1p-31 - 1)
                                            : Scalar::ofInt(tensor->type, bits & 1U));
    }
  }
}

void Session::saveOutputs() const {
  std::list<PendingFile> files;
  for (const auto& [position, path] : outputs_)
    files.emplace_back(path, encodeNpy(*bindings.tensors[position]));
  for (PendingFile& file : files)
    file.commit();
}

} // namespace tirc::cli
