#include "Parse/Python/ScriptLoader.h"

#include "Parse/Python/Encoding.h"
#include "Support/Limits.h"

#include <algorithm>
#include <deque>

namespace tirc {
namespace {

constexpr size_t kMostImportedFiles = 1024;
constexpr size_t kDeepestImport = kMaxNesting / 8;

/// What a file has defined once it has run to its end. Null if that is nothing that tirc reads.
const Syntax* lastValueOf(const Script& script, std::string_view name) {
  const auto found = script.globals.find(name);
  return found == script.globals.end() ? nullptr : found->second.back().second;
}

void define(Script& script, std::string_view name, Location where, const Syntax* value) {
  auto& values = script.globals[name];
  const auto later = std::ranges::upper_bound(values, where.line, {}, [](const auto& each) { return each.first.line; });
  values.emplace(later, where, value);
}

class ScriptLoader {
public:
  ScriptLoader(Source& source, const ReadingOptions& options, Arena& arena, SafePoints* safePoints)
      : source_(source), options_(options), arena_(arena), safePoints_(safePoints), bytes_(source.text.size()) {}

  Script run() {
    Script script = load(0);
    for (File& file : files_)
      script.imported.push_back(std::move(file.script));
    return script;
  }

private:
  struct File {
    Script script;
    std::optional<Error> failure;
  };
  /// Of one importer: each module's file, or 0 if it has none.
  using Modules = std::map<std::string, uint32_t>;

  [[nodiscard]] const Source& sourceOf(uint32_t file) const { return source_.fileOf({.file = file}); }

  Script load(uint32_t file) {
    Script script = parseScript(sourceOf(file).text, arena_, safePoints_, file, options_.keepsPrints);
    Modules modules;
    for (const Import& import : options_.resolveImport ? std::span(script.imports) : std::span<Import>()) {
      try {
        link(script, import, modules);
      } catch (const Error& error) {
        if (error.kind == Error::Kind::Cancelled || isInCycle(file))
          throw;
        Error kept = error;
        kept.location = error.location.line != 0 || !error.file.empty() ? error.location : import.location;
        script.failedImports.insert_or_assign(nameGivenBy(import), kept);
      }
    }
    return script;
  }

  /// Every file of a cycle fails as a whole.
  [[nodiscard]] bool isInCycle(uint32_t file) const { return std::ranges::count(cycle_, file) != 0; }

  std::string_view nameGivenBy(const Import& import) {
    if (!import.alias.empty() || !import.member.empty())
      return import.alias.empty() ? import.member : import.alias;
    return saved(import.module.substr(0, import.module.find('.')));
  }

  std::string_view saved(const std::string& text) { return arena_.copy(std::string_view(text)); }

  void link(Script& script, const Import& import, Modules& modules) {
    const auto find = [&](const std::string& module) {
      if (const auto known = modules.find(module); known != modules.end())
        return known->second;
      return modules[module] = open(module, import.location);
    };
    const uint32_t file = import.module.ends_with('.') ? 0 : find(import.module);
    if (file != 0 && import.member.empty())
      return defineModule(script, import.alias.empty() ? import.module : std::string(import.alias), import, file);
    if (file != 0)
      return takeMembers(script, import, file);
    if (import.member == "*")
      return;
    // The member of a package is a module.
    const std::string inner =
        fmt::format("{}{}{}", import.module, import.module.ends_with('.') ? "" : ".", import.member);
    if (const uint32_t innerFile = import.member.empty() ? 0 : find(inner))
      return defineModule(script, std::string(nameGivenBy(import)), import, innerFile);
    fail(import.location, "'{}' comes from the module '{}', whose file was not found", nameGivenBy(import),
         import.module);
  }

  /// `import a.b` also defines `a`, as a package.
  void defineModule(Script& script, const std::string& name, const Import& import, uint32_t file) {
    for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      const std::string_view package = saved(name.substr(0, dot));
      if (lastValueOf(script, package) == nullptr)
        define(script, package, import.location, arena_.make(Syntax{SyntaxKind::Module, import.location, package, {}}));
    }
    const std::string_view own = saved(name);
    const std::array<const Syntax*, 1> inside{arena_.make(Syntax{SyntaxKind::Name, {.file = file}, own, {}})};
    define(script, own, import.location,
           arena_.make(
               Syntax{SyntaxKind::Module, import.location, own, arena_.copy(std::span<const Syntax* const>(inside))}));
  }

  void takeMembers(Script& script, const Import& import, uint32_t file) {
    const Script& from = files_[file - 1].script;
    if (import.member != "*")
      return define(script, nameGivenBy(import), import.location, &memberOf(from, import.member, import.location));
    for (const auto& [name, values] : from.globals)
      if (!name.starts_with('_') && values.back().second != nullptr)
        define(script, name, import.location, values.back().second);
    script.failedImports.insert(from.failedImports.begin(), from.failedImports.end());
  }

  /// Gives the number of the module's file, or 0 if it has none.
  uint32_t open(const std::string& module, Location where) {
    std::optional<ImportedFile> given = options_.resolveImport(module, sourceOf(where.file).name);
    if (!given)
      return 0;
    const auto [known, isNew] = numbers_.try_emplace(given->name, static_cast<uint32_t>(files_.size() + 1));
    const uint32_t file = known->second;
    if (isNew)
      add(std::move(*given), where);
    else if (const auto start = std::ranges::find(loading_, file); start != loading_.end())
      refuseCycle({start, loading_.end()}, where);
    if (const std::optional<Error>& failure = files_[file - 1].failure)
      throw Error(*failure);
    return file;
  }

  void add(ImportedFile given, Location where) {
    // Syntax points into the texts, so they must never move.
    source_.imports.reserve(kMostImportedFiles);
    if (files_.size() == kMostImportedFiles) {
      numbers_.erase(given.name);
      fail(where, "the source imports more than the limit of {} files", kMostImportedFiles);
    }
    Source& added = source_.imports.emplace_back(Source{std::move(given.name), {}});
    File& entry = files_.emplace_back();
    const auto file = static_cast<uint32_t>(files_.size());
    loading_.push_back(file);
    try {
      if (loading_.size() > kDeepestImport)
        fail(where, "imports are nested too deep: the limit is {}", kDeepestImport);
      if (bytes_ + given.text.size() > kMaxSourceBytes)
        fail(where, "the source and its imports exceed the limit of {} MiB", kMaxSourceBytes >> 20U);
      bytes_ += given.text.size();
      added.text = decoded(given.text, file);
      entry.script = load(file);
    } catch (const Error& error) {
      if (error.kind == Error::Kind::Cancelled)
        throw;
      entry.failure = error;
    }
    loading_.pop_back();
  }

  std::string decoded(std::string_view bytes, uint32_t file) const {
    try {
      return decodeText(bytes);
    } catch (Error& error) {
      error.location.file = file;
      error.file = sourceOf(file).name;
      throw;
    }
  }

  [[noreturn]] void refuseCycle(std::span<const uint32_t> files, Location where) {
    cycle_.insert(cycle_.end(), files.begin(), files.end());
    std::string chain;
    for (const uint32_t file : files)
      chain += fmt::format("{} imports ", sourceOf(file).name);
    fail(where, "the imports form a cycle: {}{}", chain, sourceOf(files[0]).name);
  }

  Source& source_;
  const ReadingOptions& options_;
  Arena& arena_;
  SafePoints* safePoints_;
  size_t bytes_;
  std::deque<File> files_;
  std::map<std::string, uint32_t> numbers_; ///< By name.
  std::vector<uint32_t> loading_;           ///< Each imports the next.
  std::vector<uint32_t> cycle_;             ///< The files that are in one.
};

} // namespace

const Syntax& memberOf(const Script& module, std::string_view name, Location where) {
  if (const Syntax* value = lastValueOf(module, name))
    return *value;
  refuseFailedImport(module, name);
  if (std::ranges::count(module.pythonFunctions, name) != 0)
    fail(where, "'{}' is a Python function, which tirc does not run; mark it @T.inline", name);
  if (std::ranges::count(module.functions, name, &Syntax::text) != 0)
    fail(where, "'{}' is a @T.prim_func, and only helpers and constants can be imported; mark it @T.inline", name);
  if (const auto found = module.globals.find(name); found != module.globals.end())
    fail(found->second.back().first, "'{}' gets its value from Python code, which tirc does not run; give it a literal",
         name);
  std::vector<std::string_view> known;
  for (const auto& entry : module.globals)
    known.push_back(entry.first);
  fail(where, "the module has no helper or constant named '{}'{}", name, suggestion(name, known));
}

void refuseFailedImport(const Script& script, std::string_view name) {
  for (const std::string_view key : {name, std::string_view("*")})
    if (const auto found = script.failedImports.find(key); found != script.failedImports.end())
      throw Error(found->second);
}

Script loadScript(Source& source, const ReadingOptions& options, Arena& arena, SafePoints* safePoints) {
  return ScriptLoader(source, options, arena, safePoints).run();
}

} // namespace tirc
