// Sources, settings and compiled programs.

#include "Bindings.h"
#include "Interruptible.h"
#include "tirc/Compiler.h"

namespace tirc::python {
namespace {

/// A warning, or a remark on speed.
struct Note {
  bool isWarning = false;
  Location where;
  std::string text;
};

/// Python is told of the notes afterwards, since its warnings may raise, and belong to the caller's thread.
Compiler notingCompiler(std::vector<Note>& notes) {
  const auto noter = [&notes](bool isWarning) {
    return [&notes, isWarning](Location where, const std::string& text) { notes.push_back({isWarning, where, text}); };
  };
  return {.remark = noter(false), .warning = noter(true), .tuningRemark = [&notes](const std::string& text) {
            notes.push_back({.text = "the tuning file: " + text});
          }};
}

/// Takes a module and its importer, and gives the name and the contents of a file.
using FindImport = std::function<nb::object(std::string_view, std::string_view)>;

std::optional<ImportedFile> askPython(const FindImport& find, std::string_view module, std::string_view importer) {
  const LockedPython locked;
  const nb::object found = find(module, importer);
  if (found.is_none())
    return std::nullopt;
  const auto [name, text] = nb::cast<std::pair<std::string, nb::bytes>>(found);
  return ImportedFile{name, {text.c_str(), text.size()}};
}

std::pair<ParsedModule, std::vector<Note>> parseSource(const nb::bytes& bytes, const std::string& name,
                                                       const FindImport& find, bool keepsPrints) {
  return runInterruptibly(
      [text = std::string(bytes.c_str(), bytes.size()), name, find, keepsPrints](const std::atomic<bool>& isAbandoned) {
        std::vector<Note> notes;
        Compiler compiler = notingCompiler(notes);
        compiler.yield = [&] { return !isAbandoned; };
        compiler.resolveImport = std::bind_front(askPython, std::cref(find));
        compiler.keepsPrints = keepsPrints;
        ParsedModule parsed = compiler.parse(text, name);
        return std::pair(std::move(parsed), std::move(notes));
      });
}

/// A compilation that can be stopped has only one thread. One that has them all runs to its end, even if abandoned.
std::pair<CompiledProgram, std::vector<Note>> compileModule(const ParsedModule& parsed, const CompileSettings& settings,
                                                            bool usesAllCores) {
  return runInterruptibly([parsed, settings, usesAllCores](const std::atomic<bool>& isAbandoned) {
    std::vector<Note> notes;
    Compiler compiler = notingCompiler(notes);
    if (!usesAllCores)
      compiler.yield = [&] { return !isAbandoned; };
    CompiledProgram program = compiler.compile(parsed, settings);
    return std::pair(std::move(program), std::move(notes));
  });
}

CompiledProgram loadProgram(const nb::bytes& file, const std::string& path, bool validates) {
  const std::span<const std::byte> bytes(static_cast<const std::byte*>(file.data()), file.size());
  const nb::gil_scoped_release unlocked;
  CompiledProgram program = CompiledProgram::loadFrom(path, bytes);
  if (validates)
    validateSpirv(program.spirv());
  return program;
}

nb::bytes fileOf(const CompiledProgram& program) {
  const std::vector<uint32_t> words = program.words();
  return nb::bytes(words.data(), words.size() * sizeof(uint32_t));
}

} // namespace

void bindCompiler(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;

  nb::class_<Note>(module, "Note")
      .def_ro("is_warning", &Note::isWarning)
      .def_prop_ro("place",
                   [](const Note& note) { return std::tuple(note.where.file, note.where.line, note.where.column); })
      .def_prop_ro("text", [](const Note& note) { return nb::bytes(note.text.data(), note.text.size()); });

  nb::class_<Target>(module, "Target")
      .def_static("parse", &Target::parse)
      .def_ro("name", &Target::name)
      .def_prop_ro("is_software", [](const Target& target) { return target.hardware == Hardware::Software; })
      .def("to_json", &Target::toJson)
      .def("limited_to", &Target::limitedTo);

  nb::class_<CompileSettings>(module, "Settings")
      .def(nb::init<>())
      .def_rw("target", &CompileSettings::target)
      .def_rw("entry", &CompileSettings::entry)
      .def_rw("sizes", &CompileSettings::sizes)
      .def_rw("tuning", &CompileSettings::tuning)
      .def_rw("optimize", &CompileSettings::optimizes)
      .def_rw("fast_math", &CompileSettings::fastMath)
      .def_rw("debug_info", &CompileSettings::withDebugInfo)
      .def_rw("cpu_code", &CompileSettings::withCpuCode)
      .def_rw("host_functions", &CompileSettings::hostFunctions)
      .def_rw("weights", &CompileSettings::weights);

  nb::class_<ParameterInfo>(module, "ParameterInfo")
      .def_ro("name", &ParameterInfo::name)
      .def_prop_ro("dtype", [](const ParameterInfo& parameter) { return parameter.type.name(); })
      .def_ro("shape", &ParameterInfo::shape)
      .def_ro("extent_names", &ParameterInfo::extentNames)
      .def_ro("is_tensor", &ParameterInfo::isTensor)
      .def_ro("is_written", &ParameterInfo::isWritten)
      .def_ro("is_result", &ParameterInfo::isResult)
      .def_ro("is_weight", &ParameterInfo::isWeight);

  nb::class_<EntryPoint>(module, "EntryPoint")
      .def_prop_ro("name", &EntryPoint::name)
      .def("parameters", &EntryPoint::parameters)
      .def("sizes", &EntryPoint::sizes)
      .def("position_of", &EntryPoint::positionOf);

  nb::class_<ParsedModule>(module, "ParsedModule")
      .def("entries", &ParsedModule::entries)
      .def("imports", &ParsedModule::imports)
      .def("entry", &ParsedModule::entry, Unlocked());

  nb::class_<CompiledProgram>(module, "CompiledProgram")
      .def_static("load", loadProgram)
      .def("to_bytes", fileOf)
      .def("entries", &CompiledProgram::entries)
      .def("entry", &CompiledProgram::entry);

  module.attr("source_byte_limit") = kSourceByteLimit;
  module.def("parse", parseSource);
  module.def("compile", compileModule);
}

} // namespace tirc::python
