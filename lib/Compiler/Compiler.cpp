#include "tirc/Compiler.h"

#include "Compiler/Compile.h"
#include "Compiler/TuningFile.h"
#include "IR/Printer.h"
#include "Parse/Parser.h"
#include "Program/Pimpl.h"

namespace tirc {
namespace {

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
                         .threads = settings.threads};
  const Module chosen = specialize(*Pimpl::of(module), options);
  options.sizes.clear();
  Tuning tuning;
  if (!settings.tuning.empty()) {
    tuning.wishes = TuningFile::fromJson(settings.tuning)
                        .choicesFor(chosen, settings.target ? settings.target->name : "")
                        .value_or(Choices());
    options.tuning = &tuning;
  }
  return work(chosen, options);
}

} // namespace

std::string ParsedModule::print() const { return tirc::print(*self_); }

ParsedModule Compiler::parse(std::string_view text, std::string_view name) const {
  SafePoints safePoints(yield);
  return Pimpl::wrap<ParsedModule>(std::make_shared<const Module>(tirc::parse(text, std::string(name), &safePoints)));
}

CompiledProgram Compiler::compile(const ParsedModule& module, const CompileSettings& settings) const {
  return withOptions(*this, module, settings, [](const Module& chosen, const CompileOptions& options) {
    return Pimpl::wrap<CompiledProgram>(std::make_shared<const Program>(tirc::compile(chosen, options)));
  });
}

ParsedModule Compiler::runPasses(const ParsedModule& module, const std::vector<std::string>& passes,
                                 const CompileSettings& settings) const {
  return withOptions(*this, module, settings, [&](const Module& chosen, CompileOptions options) {
    options.verifiesEachPass = true;
    return Pimpl::wrap<ParsedModule>(
        std::make_shared<const Module>(tirc::runPasses(chosen, passesNamed(passes, options), options)));
  });
}

} // namespace tirc
