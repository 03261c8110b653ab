#include "Parse/Parser.h"

#include "IR/Declarations.h"
#include "IR/Verifier.h"
#include "Parse/Python/Encoding.h"
#include "Parse/Relax/GraphTranslator.h"
#include "Parse/Tir/Translator.h"
#include "Support/Limits.h"

namespace tirc {

namespace {

using Owners = std::array<VarSet, 3>; ///< Storage by the scope that it should have.

void findOwners(Stmt s, Scope owner, Owners& owners) {
  if (s->kind == StmtKind::Alloc && s->buffer->scope == Scope::Global)
    owners[static_cast<size_t>(owner)].insert(s->buffer->data);
  if (s->isThreadLoop())
    owner = std::max(owner, isBlockAxis(s->loop.axis) ? Scope::Shared : Scope::Local);
  for (const Stmt child : s->children)
    if (child->has(kHasAlloc))
      findOwners(child, owner, owners);
}

/// A buffer with no scope that is allocated under a thread binding belongs to that workgroup or thread.
void assignScopes(Builder& b, Function& function) {
  Owners owners;
  findOwners(function.body, Scope::Global, owners);
  for (const Scope scope : {Scope::Shared, Scope::Local})
    function.body = withScope(b, function.body, scope, owners[static_cast<size_t>(scope)]);
}

/// Makes the line of each operator count as a function of its name, so that its kernels are named after it.
void addOperatorOrigins(Source& source, const std::map<uint32_t, std::string_view>& operators) {
  for (const auto& [line, name] : operators) {
    source.functions.try_emplace(line + 1, std::prev(source.functions.upper_bound(line))->second);
    source.functions[line] = name;
  }
}

} // namespace

Module parse(std::string_view bytes, std::string name, SafePoints* safePoints, const NoteHandler& warning,
             const ReadingOptions& options) {
  const auto source = std::make_shared<Source>(Source{std::move(name), {}});
  try {
    if (bytes.size() > kMaxSourceBytes)
      fail("the source exceeds the limit of {} MiB", kMaxSourceBytes >> 20U);
    source->text = decodeText(bytes);
    Arena syntaxArena;
    Builder builder(safePoints);
    const Script script = loadScript(*source, options, syntaxArena, safePoints);
    Warnings warnings(warning);
    Translator translator(script, syntaxArena, builder, warnings);
    Module module = translator.translate();
    GraphTranslator graphs(script, translator.hostWriter(), builder, module);
    graphs.translate();
    module.source = source;
    module.arenas.push_back(builder.arena());
    for (const auto* list : {&script.functions, &script.graphs})
      for (const Syntax* definition : *list)
        source->functions.emplace(definition->location.line, definition->text);
    addOperatorOrigins(*source, graphs.operatorLines());
    for (Function& function : module.functions)
      assignScopes(builder, function);
    if (safePoints != nullptr)
      safePoints->reach();
    verify(module);
    return module;
  } catch (Error& error) {
    source->annotate(error);
    throw;
  }
}

} // namespace tirc
