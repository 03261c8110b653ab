// The compiler's part of the C API.

#include "Program/CHandles.h"
#include "Support/Diagnostic.h"
#include "tirc/Compiler.h"

#include <algorithm>

using namespace tirc;

// NOLINTBEGIN(readability-identifier-naming)
struct tirc_module {
  ParsedModule value;
};
struct tirc_pass_event {
  const PassEvent& value;
};
/// The callbacks are kept as they were given, since setting one cannot fail.
struct tirc_compiler {
  tirc_listener listener = nullptr;
  void* listenerUser = nullptr;
  tirc_remark remark = nullptr;
  void* remarkUser = nullptr;
  tirc_warning warning = nullptr;
  void* warningUser = nullptr;
  tirc_yield yield = nullptr;
  void* yieldUser = nullptr;
  tirc_import_resolver resolver = nullptr;
  void* resolverUser = nullptr;
  bool keepsPrints = true;
};
// NOLINTEND(readability-identifier-naming)

namespace {

/// The names of the imported files, which `Location::file` counts from 1.
using ImportNames = std::shared_ptr<std::vector<std::string>>;

NoteHandler noteHandlerOf(tirc_remark callback, void* user, const ImportNames& imports) {
  if (callback == nullptr)
    return nullptr;
  return [callback, user, imports](Location where, const std::string& text) {
    if (where.file == 0)
      return callback(user, where.line, where.column, text.c_str());
    callback(user, 0, 0,
             fmt::format("{}:{}:{}: {}", imports->at(where.file - 1), where.line, where.column, text).c_str());
  };
}

ImportResolver resolverOf(const tirc_compiler& given, const ImportNames& imports) {
  if (given.resolver == nullptr)
    return nullptr;
  return [&given, imports](std::string_view module, std::string_view importer) -> std::optional<ImportedFile> {
    tirc_imported_file file{};
    if (const char* message =
            given.resolver(given.resolverUser, std::string(module).c_str(), std::string(importer).c_str(), &file))
      throw Error(message);
    if (file.name == nullptr)
      return std::nullopt;
    const auto text = c::listOf(file.text, file.size, "text");
    if (std::ranges::count(*imports, std::string_view(file.name)) == 0)
      imports->emplace_back(file.name);
    return ImportedFile{file.name, {text.begin(), text.end()}};
  };
}

/// `module` is null for a context that parses.
Compiler contextOf(const tirc_compiler* compiler, const tirc_module* module = nullptr) {
  const tirc_compiler& given = c::required(compiler, "compiler");
  const auto imports = std::make_shared<std::vector<std::string>>(module != nullptr ? module->value.imports()
                                                                                    : std::vector<std::string>());
  Compiler context{.remark = noteHandlerOf(given.remark, given.remarkUser, imports),
                   .warning = noteHandlerOf(given.warning, given.warningUser, imports),
                   .resolveImport = resolverOf(given, imports),
                   .keepsPrints = given.keepsPrints};
  if (given.listener != nullptr)
    context.listener = [&given](const PassEvent& event) {
      const std::string pass(event.pass);
      const std::string function(event.function);
      const tirc_pass_event handle{event};
      const tirc_pass_info info{event.isEnd, pass.c_str(),          function.c_str(), event.position,
                                event.count, event.elapsed.count(), &handle};
      given.listener(given.listenerUser, &info);
    };
  if (given.yield != nullptr)
    context.yield = [&given] { return given.yield(given.yieldUser); };
  return context;
}

CompileSettings settingsOf(const tirc_compile_settings* given) {
  if (given == nullptr)
    return {};
  CompileSettings settings{.entry = c::textOf(given->entry),
                           .tuning = c::textOf(given->tuning),
                           .optimizes = !given->no_optimization,
                           .fastMath = given->fast_math,
                           .withDebugInfo = given->debug_info,
                           .withCpuCode = !given->no_cpu_code,
                           .threads = given->threads};
  for (const char* name : c::listOf(given->host_functions, given->host_function_count, "host_functions"))
    settings.hostFunctions.push_back(c::textOf(name));
  if (given->target != nullptr)
    settings.target = given->target->value;
  for (const tirc_size& size : c::listOf(given->sizes, given->size_count, "sizes"))
    settings.sizes.emplace_back(c::textOf(size.name), size.value);
  return settings;
}

} // namespace

tirc_error* tirc_compiler_create(tirc_compiler** compiler) {
  return c::produce(compiler, [] { return tirc_listener(); });
}

void tirc_compiler_set_listener(tirc_compiler* compiler, tirc_listener listener, void* user) {
  compiler->listener = listener;
  compiler->listenerUser = user;
}

void tirc_compiler_set_remark(tirc_compiler* compiler, tirc_remark remark, void* user) {
  compiler->remark = remark;
  compiler->remarkUser = user;
}

void tirc_compiler_set_warning(tirc_compiler* compiler, tirc_warning warning, void* user) {
  compiler->warning = warning;
  compiler->warningUser = user;
}

void tirc_compiler_set_yield(tirc_compiler* compiler, tirc_yield yield, void* user) {
  compiler->yield = yield;
  compiler->yieldUser = user;
}

void tirc_compiler_set_import_resolver(tirc_compiler* compiler, tirc_import_resolver resolver, void* user) {
  compiler->resolver = resolver;
  compiler->resolverUser = user;
}

void tirc_compiler_set_keeps_prints(tirc_compiler* compiler, bool keeps_prints) {
  compiler->keepsPrints = keeps_prints;
}

void tirc_compiler_release(tirc_compiler* compiler) { delete compiler; }

tirc_error* tirc_pass_event_print(const tirc_pass_event* event, tirc_bytes** text) {
  return c::produce(text, [&] { return TIRC_GIVEN(event).print(); });
}

tirc_error* tirc_parse(tirc_compiler* compiler, const char* text, size_t size, const char* name, tirc_module** module) {
  return c::produce(module, [&] {
    return contextOf(compiler).parse({c::listOf(text, size, "text").data(), size}, name != nullptr ? name : "<source>");
  });
}

tirc_error* tirc_compile(tirc_compiler* compiler, const tirc_module* module, const tirc_compile_settings* settings,
                         tirc_program** program) {
  return c::produce(program,
                    [&] { return contextOf(compiler, module).compile(TIRC_GIVEN(module), settingsOf(settings)); });
}

tirc_error* tirc_run_passes(tirc_compiler* compiler, const tirc_module* module, const char* const* passes, size_t count,
                            const tirc_compile_settings* settings, tirc_module** result) {
  return c::produce(result, [&] {
    std::vector<std::string> names;
    for (const char* name : c::listOf(passes, count, "passes"))
      names.push_back(c::textOf(name));
    return contextOf(compiler, module).runPasses(TIRC_GIVEN(module), names, settingsOf(settings));
  });
}

tirc_error* tirc_module_print(const tirc_module* module, tirc_bytes** text) {
  return c::produce(text, [&] { return TIRC_GIVEN(module).print(); });
}

void tirc_module_release(tirc_module* module) { delete module; }
