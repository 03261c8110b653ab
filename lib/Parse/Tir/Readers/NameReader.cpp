#include "Parse/Tir/Readers/NameReader.h"

#include "Parse/Python/ScriptLoader.h"
#include "Parse/Tir/Readers/CallReader.h"

namespace tirc {

std::optional<Value> NameReader::lookUpGlobal(const Syntax& name) {
  const Script& script = context_.script.fileOf(name.location);
  const auto found = script.globals.find(name.text);
  if (found == script.globals.end())
    return std::nullopt;
  // Python reads the last assignment above the use; a macro may also use one below it.
  const auto after =
      std::ranges::find_if(found->second, [&](const auto& entry) { return entry.first.line >= name.location.line; });
  if (after == found->second.begin() && sizes_.unboundNames == UnboundNames::Introduce)
    return std::nullopt;
  const auto& [where, syntax] = after == found->second.begin() ? *after : *(after - 1);
  if (syntax == nullptr)
    fail(name.location, "'{}' gets its value from Python code on line {}, which tirc does not run; give it a literal",
         name.text, where.line);
  return globalValue(name, *syntax);
}

Value NameReader::globalValue(const Syntax& name, const Syntax& definition) {
  if (definition.is(SyntaxKind::Def))
    return {.kind = Kind::Macro, .syntax = &definition};
  if (definition.is(SyntaxKind::Module))
    return {.kind = Kind::Namespace, .text = definition.text, .syntax = &definition};
  if (!globalValues_.contains(&definition)) {
    const Setting depth(context_.expansionDepth, context_.expansionDepth + 1);
    if (context_.expansionDepth > kMaxExpansionDepth)
      fail(name.location, "the value of '{}' depends on itself, or on too long a chain of names", name.text);
    const Names::Scope scope(names_, true);
    const Setting named(context_.pendingNames, {name.text});
    globalValues_[&definition] =
        definition.headName() == "TypeVar" ? Value::of(sizes_.declare(name.text, kInt64)) : evaluate(definition);
  }
  return globalValues_[&definition];
}

Value NameReader::lookUpInModule(const Syntax& module, const Syntax& attribute) {
  // `import a.b` defines "a.b" in the file that has the import.
  const std::string path = fmt::format("{}.{}", module.text, attribute.text);
  if (std::optional<Value> inner = lookUpGlobal({SyntaxKind::Name, {UINT32_MAX, 0, module.location.file}, path, {}}))
    return *inner;
  if (module.parts.empty())
    fail(attribute.location, "'{}' is not imported, or its file was not found", path);
  const Script& script = context_.script.fileOf(module[0].location);
  return resolved(globalValue(attribute, memberOf(script, attribute.text, attribute.location)), attribute);
}

Value NameReader::resolved(const Value& value, const Syntax& name) {
  context_.expandedNodes += value.items.size();
  if (value.is(Kind::Variable))
    return Value::of(b.load(value.buffer, std::vector(value.buffer->shape.size(), b.integer(0))));
  if (const Expr match = sizes_.boundValue(value.expr))
    return Value::of(match);
  if (sizes_.unboundNames == UnboundNames::Refuse && sizes_.isUnbound(value.expr))
    fail(name.location, "'{}' is declared, but no parameter's shape gives it a value", name.text);
  return value;
}

Value NameReader::lookUp(const Syntax& name) {
  const Value* local = names_.find(name.text);
  if (local == nullptr && (isTirNamespace(name.text) || name.text == context_.tirAlias))
    return {.kind = Kind::Builtin};
  if (const Location inner = local != nullptr ? names_.shadowingOf(name.text) : Location(); inner.line != 0)
    context_.warnings.add(
        inner,
        "this '{0}' is a new name that ends with its loop or block, so line {1} reads the outer '{0}', where "
        "Python would read this one; rename one of them",
        name.text, name.location.line);
  if (const std::optional<Value> value = local != nullptr ? *local : lookUpGlobal(name))
    return resolved(*value, name);
  const Script& script = context_.script.fileOf(name.location);
  if (name.text == "True" || name.text == "False")
    return {.kind = Kind::Bool, .integer = name.text == "True" ? 1 : 0};
  if (name.text == "None")
    return {};
  if (name.text == "range" || name.text == "min" || name.text == "max" || name.text == "abs" || name.text == "float" ||
      name.text == "len" || (name.text == "int" && !read_.calls.isFunction(name.text)))
    return {.kind = Kind::Builtin, .text = name.text};
  if (name.text == "tvm" || name.text == "I" || name.text == "math" || name.text == "np")
    return {.kind = Kind::Namespace, .text = name.text};
  if (name.text == "Module" || std::ranges::count(script.moduleClasses, name.text) != 0)
    return {.kind = Kind::Module};
  if (read_.calls.isFunction(name.text))
    return {.kind = Kind::Function, .text = name.text};
  if (sizes_.unboundNames == UnboundNames::Introduce) {
    const Value fresh = Value::of(sizes_.declare(name.text, sizes_.undeclaredType));
    names_.define(name.text, fresh);
    return fresh;
  }
  if (name.text == "metadata" || name.text == "__tvm_meta__")
    fail(name.location, "objects kept in TVM's metadata section are not supported in a TIR function");
  if (std::ranges::count(script.pythonFunctions, name.text) != 0)
    fail(name.location, "'{}' is a Python function, which tirc does not run; mark it @T.inline", name.text);
  if (const auto branch = partlyAssigned_.find(name.text); branch != partlyAssigned_.end())
    fail(name.location, "'{}' has no value on some path through the 'if' on line {}; assign it ahead of that",
         name.text, branch->second.line);
  if (name.text == "print")
    fail(name.location, "print must be a statement of its own, in a file that does not define that name");
  refuseFailedImport(script, name.text);
  fail(name.location, "unknown name '{}'{}", name.text, suggestion(name.text, names_.visible()));
}

} // namespace tirc
