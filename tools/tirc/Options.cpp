// Declares the options that concern a source, and turns them into the compiler's settings.

#include "Options.h"

#include "tirc/Files.h"

#include <fast_float/fast_float.h>

#include <charconv>
#include <cmath>
#include <filesystem>

namespace tirc::cli {
namespace {

constexpr std::string_view kSpirvMagic = "\x03\x02\x23\x07";

std::string_view withoutPlus(std::string_view text) { return text.substr(text.starts_with('+') ? 1 : 0); }

template <typename T> std::optional<T> parseInteger(std::string_view text) {
  text = withoutPlus(text);
  T value{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  return status == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// Nothing for digits that are too large for the type. Infinity has to be spelled out.
std::optional<Scalar> parseFloat(std::string_view text, DataType type) {
  text = withoutPlus(text);
  double value = 0;
  if (text.empty() ||
      fast_float::from_chars(text.data(), text.data() + text.size(), value).ptr != text.data() + text.size())
    return std::nullopt;
  const Scalar scalar = Scalar::ofFloat(type, value);
  const bool hasDigits = text.find_first_of("0123456789") != std::string_view::npos;
  return std::isinf(scalar.asFloat()) && hasDigits ? std::nullopt : std::optional(scalar);
}

/// Looks beside the importer, and then in each of `folders`.
std::optional<ImportedFile> findModule(std::string_view module, std::string_view importer,
                                       const std::vector<std::string>& folders) {
  namespace fs = std::filesystem;
  // As in Python, one leading dot means the importer's own folder, and each further one the folder above.
  const size_t dots = std::min(module.find_first_not_of('.'), module.size());
  std::vector<fs::path> places{fs::path(importer).parent_path()};
  for (size_t i = 1; i < dots; ++i)
    places[0] /= "..";
  if (dots == 0)
    places.insert(places.end(), folders.begin(), folders.end());
  std::string stem(module.substr(dots));
  std::ranges::replace(stem, '.', '/');
  for (const fs::path& place : places) {
    for (const char* extension : {".py", ".tir"}) {
      const fs::path path = place / (stem + extension);
      if (std::error_code ignored; fs::is_regular_file(path, ignored))
        return ImportedFile{path.generic_string(), readFile(path.string(), kSourceByteLimit)};
    }
  }
  return std::nullopt;
}

} // namespace

void addPairOption(CLI::App& command, const std::string& name, std::vector<std::string>& into, const std::string& form,
                   const std::string& help) {
  const auto hasKey = [form](const std::string& pair) {
    return pair.find('=') == std::string::npos || pair[0] == '=' ? "expected " + form : "";
  };
  command.add_option(name, into, help)->type_name(form)->allow_extra_args(false)->check(hasKey);
}

std::pair<std::string, std::string> splitPair(const std::string& pair) {
  const size_t equals = pair.find('=');
  return {pair.substr(0, equals), pair.substr(equals + 1)};
}

Scalar parseScalar(const std::string& text, DataType type, std::string_view what) {
  if (type.isBool() && (text == "true" || text == "false" || text == "True" || text == "False"))
    return Scalar::ofInt(type, text.size() == 4 ? 1 : 0);
  if (type.isFloat()) {
    if (const auto value = parseFloat(text, type))
      return *value;
  } else if (type.isSigned()) {
    if (const auto value = parseInteger<int64_t>(text); value && Scalar::ofInt(type, *value).asInt() == *value)
      return Scalar::ofInt(type, *value);
  } else if (const auto value = parseInteger<uint64_t>(text); value && Scalar::ofBits(type, *value).bits == *value) {
    return Scalar::ofBits(type, *value);
  }
  refuse("{} must be a value that {} can hold, not '{}'", what, type.name(), text);
}

void SourceOptions::declare(CLI::App& command) {
  command.add_option("FILE", file, "TVMScript source, or - for standard input")->type_name("");
  command
      .add_option("--target", target,
                  "A preset, such as desktop, mobile, cpu or nvidia, or a target file; then any ,field=value")
      ->type_name("TARGET");
  command.add_option("--entry", entry, "The function to use")->type_name("NAME");
  addPairOption(command, "--define", definitions, "NAME=N", "Fix a symbolic size");
  command.add_option("-I", importFolders, "A folder to look for imported modules in, after the importer's own")
      ->type_name("DIR")
      ->allow_extra_args(false)
      ->check(CLI::ExistingDirectory.description(""));
  command.add_option("--tuning", tuningFile, "Schedules found by 'tirc tune'")->type_name("FILE");
  command.add_option("-O", optimization, "0 leaves out the passes that only make code faster")
      ->type_name("N")
      ->check(CLI::Range(0, 3).description(""));
  command.add_flag("--fast-math", fastMath, "Give up infinities, NaN and large arguments in math functions");
  command.add_flag("--no-print", omitsPrints, "Leave out the source's print statements");
  command.add_flag("-g", withDebugInfo, "Add source lines and names to the SPIR-V");
}

Compiler SourceOptions::compiler() const {
  // By `Location::file`.
  const auto files = std::make_shared<std::vector<std::string>>(1, name());
  const auto printerOf = [&](const char* kind) {
    return [files, kind](Location where, const std::string& text) {
      fmt::print(stderr, "{}:{}:{}: {}: {}\n", files->at(where.file), where.line, where.column, kind, text);
    };
  };
  const auto resolve = [files, folders = importFolders](std::string_view module, std::string_view importer) {
    std::optional<ImportedFile> found = findModule(module, importer, folders);
    if (!found)
      return found;
    // One file keeps one name, by whichever path it is reached.
    const auto known = std::find_if(files->begin() + 1, files->end(), [&](const std::string& other) {
      std::error_code ignored;
      return std::filesystem::equivalent(other, found->name, ignored);
    });
    found->name = known != files->end() ? *known : files->emplace_back(found->name);
    return found;
  };
  return {.remark = printerOf("remark"),
          .warning = printerOf("warning"),
          .tuningRemark =
              [place = tuningFile](const std::string& text) { fmt::print(stderr, "{}: remark: {}\n", place, text); },
          .resolveImport = resolve,
          .keepsPrints = !omitsPrints};
}

CompileSettings SourceOptions::settings() const {
  CompileSettings chosen{.entry = entry,
                         .optimizes = optimization != 0,
                         .fastMath = fastMath,
                         .withDebugInfo = withDebugInfo,
                         .withCpuCode = false,
                         .hostFunctions = hostFunctions};
  if (!target.empty())
    chosen.target = Target::parse(target);
  for (const std::string& definition : definitions) {
    const auto [size, value] = splitPair(definition);
    chosen.sizes.emplace_back(size, parseScalar(value, kInt64, fmt::format("size '{}'", size)).asInt());
  }
  return chosen;
}

std::string SourceOptions::readTuning() const {
  if (tuningFile.empty())
    return {};
  std::string text = readFile(tuningFile, kSourceByteLimit);
  if (text.empty())
    inFile(tuningFile, [] { refuse("the tuning file is not valid JSON: it is empty"); });
  return text;
}

std::optional<CompiledProgram> SourceOptions::asProgram(std::string_view bytes) const {
  if (!bytes.starts_with(kSpirvMagic))
    return std::nullopt;
  return CompiledProgram::loadFrom(file, std::as_bytes(std::span(bytes)));
}

std::string SourceOptions::read() const {
  if (file.empty())
    throw CLI::RequiredError("FILE");
  return readFile(file, kSourceByteLimit);
}

} // namespace tirc::cli
