// Opens the device, compiles or loads the program, and gathers its arguments from the options.

#include "Session.h"

#include "Png.h"
#include "tirc/Files.h"

#include <cstring>
#include <random>

namespace tirc::cli {
namespace {

constexpr std::string_view kNumberedPrefix = "vulkan:";

bool isNumber(std::string_view text) {
  return !text.empty() && text.size() < 10 && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool namesTensorFile(const std::string& path) {
  return path.ends_with(".npz") || path.ends_with(".safetensors") || path.ends_with(".index.json");
}

/// The position that a key gives as a number, or nothing if it is a name.
std::optional<size_t> numberedPosition(const std::string& key, const EntryPoint& entry) {
  if (!isNumber(key))
    return std::nullopt;
  if (const size_t count = entry.parameters().size(); std::stoul(key) >= count)
    refuse("there is no position {}: '{}' has {} parameters", key, entry.name(), count);
  return std::stoul(key);
}

/// Floats are in [-1, 1). Integers are 0 or 1, which is safe for almost any that serve as indices.
void fillRandomly(const Tensor& tensor, std::mt19937& random) {
  const DataType type = tensor.type();
  const auto width = static_cast<size_t>(type.bytes());
  std::vector<std::byte> bytes(tensor.byteCount());
  for (size_t at = 0; at < bytes.size(); at += width) {
    const auto bits = static_cast<uint32_t>(random());
    const Scalar value = type.isFloat() ? Scalar::ofFloat(type, bits * 0x1p-31 - 1) : Scalar::ofInt(type, bits & 1U);
    std::memcpy(&bytes[at], &value.bits, width);
  }
  tensor.write(bytes);
}

/// A program's plans suit one kind of hardware, and may be many times slower on another.
void noteOtherHardware(const CompiledProgram& program, const Device& device) {
  constexpr std::array kKinds{"a desktop GPU", "a mobile GPU", "a software driver", "the CPU"};
  const Hardware actual = device.target().hardware;
  const Hardware intended = program.hardware().value_or(actual);
  if (intended != actual && !device.isCpu())
    fmt::print(stderr,
               "tirc: note: this program was compiled for {}, and {} is {}; it may run faster if compiled with the "
               "device's file from 'tirc devices --json' as --target\n",
               kKinds[static_cast<size_t>(intended)], device.target().name, kKinds[static_cast<size_t>(actual)]);
}

DeviceOptions deviceOptionsOf(const RunOptions& options) {
  DeviceOptions wanted = deviceNamed(options.device);
  wanted.threads = options.threads;
  return wanted;
}

} // namespace

std::string checkDeviceName(const std::string& name) {
  const bool isNumbered = name.starts_with(kNumberedPrefix) && isNumber(name.substr(kNumberedPrefix.size()));
  return isNumbered || name == "auto" || name == "vulkan" || name == "cpu" || name == "reference"
             ? ""
             : "expected auto, vulkan, vulkan:N, cpu or reference";
}

void RunOptions::declare(CLI::App& command) {
  source.declare(command);
  command.get_option("FILE")->description("TVMScript source or a compiled .spv, or - for standard input (required)");
  // --tensors takes every word up to the next option, and the source may be one of them.
  command.parse_complete_callback([this] {
    if (source.file.empty() && tensorFiles.size() > 1) {
      auto file = std::ranges::find_if_not(tensorFiles, namesTensorFile);
      if (file == tensorFiles.end() || std::ranges::none_of(tensorFiles, namesTensorFile))
        file = tensorFiles.end() - 1;
      source.file = *file;
      tensorFiles.erase(file);
    }
    if (source.file.empty())
      throw CLI::RequiredError("FILE");
  });
  command.add_option("--device", device, "auto, vulkan, vulkan:N, cpu or reference")
      ->type_name("DEVICE")
      ->check(checkDeviceName);
  command.add_option("--threads", threads, "How many the CPU uses; by default, one for each core")
      ->type_name("N")
      ->check(CLI::Range(1, 4096).description(""));
  addPairOption(command, "--arg", arguments, "KEY=VALUE",
                "A parameter's name or position, and a number, true, false, or a .npy or .png file");
  command
      .add_option(
          "--tensors", tensorFiles,
          ".npz or safetensors files, or an index of shards, whose tensors go to the parameters of the same names")
      ->type_name("FILE");
  command.add_flag("--convert-floats", convertsFloats, "Convert tensors from files to their parameters' float types");
  addPairOption(command, "--out", outputs, "KEY=PATH",
                "Save a tensor as a .npy file, or as a picture if PATH ends in .png");
}

DeviceOptions deviceNamed(const std::string& name) {
  if (name == "auto" || name == "cpu")
    return {name == "auto" ? DeviceKind::Auto : DeviceKind::Cpu};
  return {DeviceKind::Vulkan, name.starts_with(kNumberedPrefix) ? std::stoul(name.substr(kNumberedPrefix.size())) : 0};
}

Session::Session(const RunOptions& options, Inputs inputs) : name_(options.source.name()) {
  located([&] {
    const EntryPoint entry = options.source.namingTuningFile([&] { return load(options); });
    entry_ = entry;
    settings.entry = entry.name();
    parameters = entry.parameters();
    gatherArguments(options, entry, inputs);
  });
}

EntryPoint Session::load(const RunOptions& options) {
  settings = options.source.settings();
  const std::string bytes = options.source.read();
  const std::optional<CompiledProgram> program = options.source.asProgram(bytes);
  EntryPoint entry = program ? loadProgram(options, *program) : loadSource(options, bytes);
  if (!executable)
    return entry;
  if (const Device device = executable->device(); !device.fallbackReason().empty())
    fmt::print(stderr, "tirc: note: running on {}: {}\n", device.isCpu() ? "the CPU" : device.target().name,
               device.fallbackReason());
  return entry;
}

EntryPoint Session::loadProgram(const RunOptions& options, const CompiledProgram& program) {
  if (options.device == "reference" || !settings.sizes.empty())
    refuse("{} needs the source, not a compiled program",
           settings.sizes.empty() ? "the reference executor" : "--define");
  validateSpirv(program.spirv());
  executable = Executable::loadFor(deviceOptionsOf(options), [&](const Device&) { return program; });
  noteOtherHardware(program, executable->device());
  return program.entry(settings.entry);
}

EntryPoint Session::loadSource(const RunOptions& options, std::string_view text) {
  const Compiler compiler = options.source.compiler();
  const ParsedModule& parsed = module.emplace(compiler.parse(text, name_));
  EntryPoint entry = parsed.entry(settings);
  settings.entry = entry.name();
  if (options.device == "reference")
    return entry;
  settings.tuning = options.source.readTuning();
  const std::optional<Target> given = settings.target;
  executable = Executable::loadFor(deviceOptionsOf(options), [&](const Device& device) {
    settings.target = given && !device.isCpu() ? given->limitedTo(device.target()) : device.target();
    return compiler.compile(parsed, settings);
  });
  return entry;
}

Tensor Session::readTensor(const ParameterInfo& parameter, const std::string& path, bool convertsFloats) {
  if (!namesPng(path))
    return readNpy(path, convertsFloats && parameter.type.isFloat() ? std::optional(parameter.type) : std::nullopt);
  Picture picture = readPng(path, parameter);
  return Tensor::onHost(parameter.type, picture.shape, ownBytes_.emplace_back(std::move(picture.bytes)).data());
}

void Session::gatherArguments(const RunOptions& options, const EntryPoint& entry, Inputs inputs) {
  NamedArguments named(entry);
  const std::vector<ParameterInfo> sizes = entry.sizes();
  for (const std::string& pair : options.arguments) {
    const auto [key, value] = splitPair(pair);
    const std::optional<size_t> numbered = numberedPosition(key, entry);
    const size_t position = numbered ? *numbered : entry.positionOf(key);
    const ParameterInfo& parameter =
        position < parameters.size() ? parameters[position] : sizes[position - parameters.size()];
    if (named.isGiven(position))
      refuse("argument '{}' is given twice", parameter.name);
    if (parameter.isTensor || value.ends_with(".npy"))
      named.set(position, readTensor(parameter, value, options.convertsFloats));
    else
      named.set(position, parseScalar(value, parameter.type, fmt::format("argument '{}'", parameter.name)));
  }
  for (const std::string& path : options.tensorFiles)
    named.take(TensorFile::open(path), options.convertsFloats ? OtherFloats::Convert : OtherFloats::Refuse);
  chooseOutputs(options);
  for (const auto& [position, path] : outputs_)
    named.allowMissing(position);
  for (size_t position = 0; position < parameters.size(); ++position) {
    isGiven.push_back(named.isGiven(position));
    if (inputs != Inputs::Required)
      named.allowMissing(position);
  }
  arguments = named.values();

  std::mt19937 random; // NOLINT(bugprone-random-generator-seed): the same inputs each time.
  for (size_t position = 0; inputs == Inputs::Generated && position < parameters.size(); ++position)
    if (parameters[position].isTensor && parameters[position].isRead && !named.isGiven(position))
      fillRandomly(std::get<Tensor>(arguments[position]), random);
}

size_t Session::outputPosition(const std::string& key, std::string_view use) const {
  if (!entry_)
    refuse("there is no entry, so {}", use);
  const EntryPoint& entry = *entry_;
  const std::optional<size_t> numbered = numberedPosition(key, entry);
  const size_t position = numbered ? *numbered : entry.outputPositionOf(key);
  if (position >= parameters.size() || !parameters[position].isTensor)
    refuse("'{}' is not a tensor, so {}", key, use);
  return position;
}

void Session::chooseOutputs(const RunOptions& options) {
  for (const std::string& pair : options.outputs) {
    const auto [key, path] = splitPair(pair);
    const size_t position = outputPosition(key, "--out cannot save it");
    if (std::ranges::count(outputs_, path, &std::pair<size_t, std::string>::second) != 0)
      refuse("two outputs would be saved to '{}'", path);
    if (namesPng(path))
      checkIsPicture(parameters[position]);
    outputs_.emplace_back(position, path);
  }
}

std::optional<Scalar> Session::run() {
  if (!executable && !module)
    refuse("the reference executor needs the source");
  if (!executable)
    return runOnReference(*module);
  const Call call = executable->bind(settings.entry, arguments);
  const std::optional<Scalar> result = call.run();
  for (size_t i = 0; i < parameters.size(); ++i)
    if (isSizedByData(parameters[i]))
      arguments[i] = call.tensor(i);
  return result;
}

/// Runs on copies, and writes back those that the function may change.
std::optional<Scalar> Session::runOnReference(const ParsedModule& parsed) {
  std::vector<std::vector<std::byte>> copies(arguments.size());
  std::vector<std::variant<Scalar, HostArray>> values;
  for (size_t i = 0; i < copies.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&arguments[i])) {
      copies[i].assign(tensor->hostBytes().begin(), tensor->hostBytes().end());
      values.emplace_back(HostArray{tensor->type(), tensor->shape(), copies[i].data()});
    } else {
      values.emplace_back(std::get<Scalar>(arguments[i]));
    }
  }
  const std::optional<Scalar> result = parsed.interpret(settings, values, [&](size_t position, const HostArray& made) {
    const Tensor passing = Tensor::onHost(made.type, made.shape, made.data);
    const std::span<const std::byte> bytes = passing.hostBytes();
    arguments[position] =
        Tensor::onHost(made.type, made.shape, ownBytes_.emplace_back(bytes.begin(), bytes.end()).data());
  });
  for (size_t i = 0; i < parameters.size(); ++i)
    if (parameters[i].isTensor && parameters[i].isWritten && !isSizedByData(parameters[i]))
      std::get<Tensor>(arguments[i]).write(copies[i]);
  return result;
}

void Session::saveOutputs() const {
  std::vector<FileContents> files;
  for (const auto& [position, path] : outputs_) {
    const auto& tensor = std::get<Tensor>(arguments[position]);
    files.push_back({path, namesPng(path) ? encodePng(tensor, parameters[position]) : encodeNpy(tensor)});
  }
  writeFiles(std::move(files));
}

} // namespace tirc::cli
