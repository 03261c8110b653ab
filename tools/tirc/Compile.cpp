// `tirc FILE`: compiles a source, or writes a compiled program in another form.

#include "Options.h"
#include "tirc/Files.h"

#include <filesystem>

namespace tirc::cli {
namespace {

struct CompileFlags {
  SourceOptions source;
  std::string output;
  std::string dependencyFile;
  std::string form = "spv";
  bool strips = false;
  bool omitsCpuCode = false;
};

std::string headerFor(std::span<const uint32_t> words, const std::string& path) {
  std::string name = "tirc_" + (path == "-" ? "program" : std::filesystem::path(path).stem().string());
  std::ranges::replace_if(name, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  std::string text =
      fmt::format("/* SPIR-V made by tirc. */\n#pragma once\n#include <stdint.h>\n\nstatic const uint32_t {}[{}] = {{",
                  name, words.size());
  for (size_t i = 0; i < words.size(); ++i)
    text += fmt::format("{}{:#010x},", i % 8 == 0 ? "\n  " : " ", words[i]);
  return text + "\n};\n";
}

std::string copyOfBytes(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The output, and before it the file that large constants go to, where there is a file to put them beside.
std::vector<FileContents> filesFor(const CompiledProgram& program, const CompileFlags& options) {
  if (options.form == "json")
    return {{options.output, program.planJson() + "\n"}};
  constexpr size_t kMostEmbeddedBytes = 1 << 20;
  const bool keepsApart = options.form == "spv" && options.output != "-" &&
                          program.constants().size() > (options.strips ? 0 : kMostEmbeddedBytes);
  std::vector<FileContents> files;
  if (keepsApart)
    files.push_back({CompiledProgram::constantsPath(options.output), copyOfBytes(program.constants())});
  std::vector<uint32_t> words;
  if (options.strips)
    words.assign(program.spirv().begin(), program.spirv().end());
  else
    words = keepsApart ? program.wordsWithoutConstants() : program.words();
  if (options.form == "spvasm")
    files.push_back({options.output, disassembleSpirv(words)});
  else if (options.form == "header")
    files.push_back({options.output, headerFor(words, options.output)});
  else
    files.push_back({options.output, copyOfBytes(std::as_bytes(std::span(words)))});
  return files;
}

/// Adds the files that the source imports to `inputs`.
std::vector<FileContents> translate(const CompileFlags& options, std::vector<std::string>& inputs) {
  const std::string bytes = options.source.read();
  if (const std::optional<CompiledProgram> program = options.source.asProgram(bytes)) {
    if (options.form == "tir")
      refuse("a compiled program has no TIR to print");
    return filesFor(*program, options);
  }
  CompileSettings settings = options.source.settings();
  settings.withCpuCode = !options.strips && !options.omitsCpuCode && options.form != "json";
  const Compiler compiler = options.source.compiler();
  const ParsedModule module = compiler.parse(bytes, options.source.name());
  std::ranges::copy(module.imports(), std::back_inserter(inputs));
  settings.tuning = options.source.readTuning();
  return options.source.namingTuningFile([&]() -> std::vector<FileContents> {
    if (options.form == "tir")
      return {{options.output, compiler.runPasses(module, {"all"}, settings).print()}};
    return filesFor(compiler.compile(module, settings), options);
  });
}

std::string escapedForMake(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    if (c == ' ' || c == '#' || c == '$')
      escaped += c == '$' ? '$' : '\\';
    escaped += c;
  }
  return escaped;
}

/// In Make's syntax, which Ninja and CMake read too.
std::string dependencyRule(const std::string& output, const std::vector<std::string>& inputs) {
  std::string rule = escapedForMake(output) + ":";
  for (const std::string& input : inputs)
    rule += " " + escapedForMake(input);
  return rule + "\n";
}

void compileFile(const CompileFlags& options) {
  if (!options.dependencyFile.empty() && (options.output == "-" || options.output == options.dependencyFile))
    refuse("--depfile needs the output to go to another file, with -o");
  std::vector<std::string> inputs;
  for (const std::string& input : {options.source.file, options.source.tuningFile})
    if (!input.empty() && input != "-")
      inputs.push_back(input);
  std::vector<FileContents> files = inFile(options.source.name(), [&] { return translate(options, inputs); });
  // It is replaced first, so that an output is never newer than the list of what it depends on.
  if (!options.dependencyFile.empty())
    files.insert(files.begin(), {options.dependencyFile, dependencyRule(options.output, inputs)});
  for (const FileContents& file : files)
    for (const std::string& input : inputs)
      if (std::error_code ignored; file.path != "-" && std::filesystem::equivalent(input, file.path, ignored))
        refuse("the output '{}' is {}", file.path,
               input == options.source.file ? "the source itself" : "one of the inputs");
  writeFiles(std::move(files));
}

} // namespace

void addCompile(CLI::App& app) {
  const auto options = std::make_shared<CompileFlags>();
  options->source.declare(app);
  app.add_option("-o,--output", options->output, "Where to write, or - for standard output; text goes there by default")
      ->type_name("OUT");
  app.add_option("--emit", options->form, "spv, spvasm, tir, json (the launch plan) or header (a C array)")
      ->type_name("FORM")
      ->check(CLI::IsMember({"spv", "spvasm", "tir", "json", "header"}).description(""));
  app.add_option("--depfile", options->dependencyFile, "Also write a rule for Make or Ninja that lists the files read")
      ->type_name("FILE");
  app.add_flag("--strip", options->strips, "Leave the launch plan and the CPU code out of the SPIR-V");
  app.add_flag("--no-cpu", options->omitsCpuCode, "Leave out the CPU code alone");
  app.add_option("--host-function", options->source.hostFunctions,
                 "A packed function that the embedding program will define")
      ->type_name("NAME")
      ->allow_extra_args(false);
  app.parse_complete_callback([options, &app] {
    if (!app.get_subcommands().empty()) {
      if (!app.parse_order().empty())
        throw CLI::ValidationError("a command comes first, before its file and options");
      return;
    }
    if (options->source.file.empty())
      throw CLI::RequiredError("FILE, or a command,");
    if (options->output.empty() && options->form == "spv")
      throw CLI::RequiredError("-o OUT");
    options->output = options->output.empty() ? "-" : options->output;
    compileFile(*options);
  });
}

} // namespace tirc::cli
