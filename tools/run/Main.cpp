// tirc-run: runs a compiled program on .npy files. It is `tirc run` for a platform that has the runtime alone.

#include "tirc/Files.h"
#include "tirc/TensorIO.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <filesystem>

namespace {

using namespace tirc;

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

constexpr const char* kUsage = R"(Usage: tirc-run FILE.spv [OPTION...]
       tirc-run --devices

  --entry NAME           The function to run
  --device DEVICE        auto, vulkan or cpu
  --arg KEY=VALUE        A number or a .npy file, for the parameter or the size with this name or position
  --out KEY=FILE         Save this tensor as a .npy file after the run
)";

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Options {
  std::string file;
  std::string entry;
  DeviceKind device = DeviceKind::Auto;
  Pairs arguments;
  Pairs outputs;
};

/// Nothing if the words do not follow the usage.
std::optional<Options> parseOptions(const std::vector<std::string>& words) {
  Options options;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& name = words[i];
    if (!name.starts_with("--") && options.file.empty()) {
      options.file = name;
      continue;
    }
    if (++i == words.size())
      return std::nullopt;
    const std::string& value = words[i];
    const size_t equals = value.find('=');
    if (name == "--entry")
      options.entry = value;
    else if (name == "--device" && (value == "vulkan" || value == "cpu"))
      options.device = value == "cpu" ? DeviceKind::Cpu : DeviceKind::Vulkan;
    else if ((name == "--arg" || name == "--out") && equals != std::string::npos)
      (name == "--arg" ? options.arguments : options.outputs)
          .emplace_back(value.substr(0, equals), value.substr(equals + 1));
    else if (name != "--device" || value != "auto")
      return std::nullopt;
  }
  return options.file.empty() ? std::nullopt : std::optional(options);
}

template <typename T> std::optional<T> wholeNumberIn(const std::string& text) {
  T number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  return status == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Nothing unless the type can hold it.
std::optional<Scalar> numberIn(const std::string& text, DataType type) {
  if (type.isBool() && (text == "true" || text == "false"))
    return Scalar::ofInt(type, text == "true" ? 1 : 0);
  if (type.isFloat()) {
    char* end = nullptr;
    const Scalar number = Scalar::ofFloat(type, std::strtod(text.c_str(), &end));
    const bool overflows = std::isinf(number.asFloat()) && text.find_first_of("0123456789") != std::string::npos;
    return text.empty() || *end != '\0' || overflows ? std::nullopt : std::optional(number);
  }
  const std::optional<uint64_t> bits =
      type.isSigned() ? std::optional<uint64_t>(wholeNumberIn<int64_t>(text)) : wholeNumberIn<uint64_t>(text);
  return bits && Scalar::ofBits(type, *bits).bits == *bits ? std::optional(Scalar::ofBits(type, *bits)) : std::nullopt;
}

NamedArguments readArguments(const EntryPoint& entry, const Pairs& given) {
  std::vector<ParameterInfo> parameters = entry.parameters();
  for (const ParameterInfo& size : entry.sizes())
    parameters.push_back(size);
  NamedArguments arguments(entry);
  for (const auto& [key, value] : given) {
    const std::optional<size_t> numbered = wholeNumberIn<size_t>(key);
    const size_t position = numbered && *numbered < parameters.size() ? *numbered : entry.positionOf(key);
    const ParameterInfo& parameter = parameters[position];
    if (arguments.isGiven(position))
      throw Error(fmt::format("argument '{}' is given twice", parameter.name));
    if (parameter.isTensor || value.ends_with(".npy"))
      arguments.set(position, readNpy(value));
    else if (const std::optional<Scalar> number = numberIn(value, parameter.type))
      arguments.set(position, *number);
    else
      throw Error(fmt::format("argument '{}' must be a value that {} can hold, not '{}'", parameter.name,
                              parameter.type.name(), value));
  }
  return arguments;
}

void run(const Options& options) {
  const std::string bytes = readFile(options.file);
  const CompiledProgram program = CompiledProgram::loadFrom(options.file, std::as_bytes(std::span(bytes)));
  const EntryPoint entry = program.entry(options.entry);
  NamedArguments arguments = readArguments(entry, options.arguments);
  const Call call = arguments.bind(Executable::load(program, DeviceOptions{options.device}));
  const std::optional<Scalar> returned = call.run();
  std::vector<FileContents> files;
  for (const auto& [key, path] : options.outputs) {
    const std::optional<size_t> numbered = wholeNumberIn<size_t>(key);
    files.push_back({path, encodeNpy(call.tensor(numbered ? *numbered : entry.outputPositionOf(key)))});
  }
  writeFiles(std::move(files));
  if (returned)
    fmt::print("{}\n", returned->text());
}

void listDevices() {
  fmt::print("cpu: {}\n", describeCpu().summary);
  try {
    for (const DeviceInfo& device : listVulkanDevices())
      fmt::print("vulkan: {}: {}\n", device.target.name, device.summary);
  } catch (const Error& error) {
    fmt::print("no Vulkan: {}\n", error.what());
  }
}

int runCommand(const std::vector<std::string>& words) {
  try {
    if (words == std::vector<std::string>{"--devices"}) {
      listDevices();
    } else if (const std::optional<Options> options = parseOptions(words)) {
      run(*options);
    } else {
      std::fputs(kUsage, stderr);
      return kBadUsage;
    }
    return 0;
  } catch (const Error& error) {
    std::fputs(error.render().c_str(), stderr);
  } catch (const std::exception& error) {
    std::fputs(Error(error.what()).render().c_str(), stderr);
  }
  return kFailed;
}

} // namespace

#ifdef _WIN32

// The narrow arguments are in a code page that may lack a name's letters.
int wmain(int argc, wchar_t** argv) {
  std::vector<std::string> words;
  for (int i = 1; i < argc; ++i) {
    const std::u8string word = std::filesystem::path(argv[i]).u8string();
    words.emplace_back(word.begin(), word.end());
  }
  return runCommand(words);
}

#else

int main(int argc, char** argv) { return runCommand({argv + 1, argv + argc}); }

#endif
