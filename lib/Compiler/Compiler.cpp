#include "tirc/Compiler.h"

#include "CodeGen/Spirv/Validate.h"
#include "Compiler/Compile.h"
#include "Compiler/TuningFile.h"
#include "Parse/Parser.h"
#include "Program/Pimpl.h"
#include "Support/DeepStack.h"
#include "Support/Limits.h"

namespace tirc {
namespace {

static_assert(kSourceByteLimit == kMaxSourceBytes);

NoteHandler relayed(const NoteHandler& handler, const OnCaller& onCaller) {
  if (!handler)
    return nullptr;
  return [&](Location where, const std::string& text) { onCaller([&] { handler(where, text); }); };
}

/// A context for work on the deep stack, whose callbacks make those of `given` on the caller's thread.
Compiler relayed(const Compiler& given, const OnCaller& onCaller) {
  Compiler context{.remark = relayed(given.remark, onCaller), .warning = relayed(given.warning, onCaller)};
  if (given.listener)
    context.listener = [&](const PassEvent& event) {
      PassEvent passedOn = event;
      passedOn.print = [&event] { return onDeepStack([&](const OnCaller&) { return event.print(); }); };
      onCaller([&] { given.listener(passedOn); });
    };
  if (given.tuningRemark)
    context.tuningRemark = [&](const std::string& text) { onCaller([&] { given.tuningRemark(text); }); };
  if (given.resolveImport)
    context.resolveImport = [&](std::string_view module, std::string_view importer) {
      std::optional<ImportedFile> file;
      onCaller([&] { file = given.resolveImport(module, importer); });
      return file;
    };
  if (given.yield)
    context.yield = [&] {
      bool goesOn = true;
      onCaller([&] { goesOn = given.yield(); });
      return goesOn;
    };
  return context;
}

TuningFile tuningFileOf(const CompileSettings& settings) {
  try {
    return TuningFile::fromJson(settings.tuning);
  } catch (Error& error) {
    error.file = kTuningName;
    throw;
  }
}

/// Gives `work` the module with its entry and sizes fixed, and the options that the settings come to.
template <typename F>
auto withOptions(const Compiler& compiler, const ParsedModule& module, const CompileSettings& settings, const F& work) {
  CompileOptions options{.target = settings.target,
                         .entry = settings.entry,
                         .sizes = settings.sizes,
                         .optimizes = settings.optimizes,
                         .fastMath = settings.fastMath,
                         .withDebugInfo = settings.withDebugInfo,
                         .withCpuCode = settings.withCpuCode,
                         .remark = compiler.remark,
                         .listener = compiler.listener,
                         .yield = compiler.yield,
                         .hostFunctions = settings.hostFunctions,
                         .threads = settings.threads,
                         .warning = compiler.warning,
                         .weights = settings.weights};
  const Module chosen = specialize(*Pimpl::of(module), options);
  options.sizes.clear();
  if (settings.tuning.empty())
    return work(chosen, options);
  const std::string device = settings.target ? settings.target->name : "";
  const TuningFile file = tuningFileOf(settings);
  Tuning tuning{file.choicesFor(chosen, device)};
  options.tuning = &tuning;
  auto result = work(chosen, options);
  if (compiler.tuningRemark && !file.appliedTo(chosen, device, tuning))
    compiler.tuningRemark("nothing in it was tuned for this source " +
                          (device.empty() ? "without a device; give the device's file as --target" : "on " + device));
  return result;
}

} // namespace

ParsedModule Compiler::parse(std::string_view text, std::string_view name) const {
  return Pimpl::wrap<ParsedModule>(onDeepStack([&](const OnCaller& onCaller) {
    const Compiler context = relayed(*this, onCaller);
    SafePoints safePoints(context.yield);
    return std::make_shared<const Module>(
        tirc::parse(text, std::string(name), &safePoints, context.warning, {context.resolveImport, keepsPrints}));
  }));
}

CompiledProgram Compiler::compile(const ParsedModule& module, const CompileSettings& settings) const {
  const auto work = [](const Module& chosen, const CompileOptions& options) {
    return std::make_shared<const Program>(tirc::compile(chosen, options));
  };
  return Pimpl::wrap<CompiledProgram>(onDeepStack(
      [&](const OnCaller& onCaller) { return withOptions(relayed(*this, onCaller), module, settings, work); }));
}

ParsedModule Compiler::runPasses(const ParsedModule& module, const std::vector<std::string>& passes,
                                 const CompileSettings& settings) const {
  const auto work = [&](const Module& chosen, CompileOptions options) {
    options.verifiesEachPass = true;
    return std::make_shared<const Module>(tirc::runPasses(chosen, passesNamed(passes, options), options));
  };
  return Pimpl::wrap<ParsedModule>(onDeepStack(
      [&](const OnCaller& onCaller) { return withOptions(relayed(*this, onCaller), module, settings, work); }));
}

std::string Compiler::explainSchedule(const ParsedModule& module, const CompileSettings& settings) const {
  const auto work = [](const Module& chosen, const CompileOptions& options) {
    return tirc::explainSchedule(chosen, options);
  };
  return onDeepStack(
      [&](const OnCaller& onCaller) { return withOptions(relayed(*this, onCaller), module, settings, work); });
}

std::vector<PassInfo> listPasses() {
  std::vector<PassInfo> passes;
  for (const Pass& pass : allPasses())
    passes.push_back({pass.name, pass.summary});
  return passes;
}

void validateSpirv(std::span<const uint32_t> words) {
  if (const std::optional<std::string> fault = spirv::findFault(words))
    fail("the program is not valid SPIR-V: {}", *fault);
}

std::string disassembleSpirv(std::span<const uint32_t> words) { return spirv::disassemble(words); }

} // namespace tirc
