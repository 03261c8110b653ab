#pragma once

#include "Support/Arena.h"
#include "Support/SafePoints.h"
#include "tirc/Error.h"

#include <map>
#include <unordered_map>

namespace tirc {

/// The subset of Python that TVMScript is written in. Parts in brackets may be null.
enum class SyntaxKind : uint8_t {
  Name,
  Number,
  String,      ///< If any of it is an f-string, a String of the whole as one: with the braces of the rest doubled.
  Tuple,       ///< Or a list.
  Dict,        ///< Keys and values in turn.
  Attribute,   ///< object; text is the attribute.
  Subscript,   ///< object, index.
  Slice,       ///< [start], [stop], [step].
  Call,        ///< callee, arguments...
  Keyword,     ///< value; text is the keyword.
  Starred,     ///< value.
  Unary,       ///< operand; text is the operator.
  Chain,       ///< Operands with Operators between them, applied from the left. Flat however long it is.
  Operator,    ///<
  Conditional, ///< condition, then, else.
  Lambda,      ///< Names..., body.

  Suite,
  Expression, ///< value.
  Assign,     ///< target, [annotation], [value].
  Update,     ///< target, value; text is the operator, without its "=".
  For,        ///< target, iterable, suite.
  While,      ///< condition, suite.
  If,         ///< condition, suite, [suite].
  With,       ///< context, [target], suite.
  Return,     ///< [value].
  Assert,     ///< condition, [message].
  Print,      ///< The Call.
  Break,
  Continue,
  Def,       ///< decorator, Tuple of Parameters, [return annotation], suite; text is the name.
  Parameter, ///< [annotation], [default]; text is the name.
  Module,    ///< [a Name whose location is in its file]; text is what an `import` calls it. A package has no file.
};

struct Syntax {
  SyntaxKind kind;
  Location location;
  std::string_view text;
  std::span<const Syntax* const> parts;

  const Syntax& operator[](size_t index) const { return *parts[index]; }
  [[nodiscard]] bool is(SyntaxKind other) const { return kind == other; }
  /// "prim_func" for `T.prim_func`, `T.prim_func(...)` and `T.prim_func[...]`.
  [[nodiscard]] std::string_view headName() const {
    return is(SyntaxKind::Call) || is(SyntaxKind::Subscript) ? parts[0]->headName() : text;
  }
  /// "T" for the same.
  [[nodiscard]] std::string_view rootName() const {
    return parts.empty() || parts[0] == nullptr ? text : parts[0]->rootName();
  }
};

/// One of the things that an import statement names.
struct Import {
  Location location;
  std::string module;
  /// What `from` takes from the module: a name, or "*". Empty for `import module`.
  std::string_view member;
  /// The name after `as`, or else empty.
  std::string_view alias;
};

/// What a Python file holds for us. Drivers and all other code are passed over.
struct Script {
  std::vector<const Syntax*> functions;
  std::vector<const Syntax*> graphs;
  /// The call of `I.module_global_infos`, or null.
  const Syntax* globalInfos = nullptr;
  std::vector<std::string_view> moduleClasses;
  /// Those with no decorator of ours.
  std::vector<std::string_view> pythonFunctions;
  /// Macros, and names assigned outside functions. A name that is assigned something unreadable maps to null.
  std::unordered_map<std::string_view, std::vector<std::pair<Location, const Syntax*>>> globals;
  std::vector<Import> imports;

  // `ScriptLoader` fills these, and adds what the imports give to `globals`.
  /// Why a name that is imported has no value. "*" stands for any name. A driver may import what tirc cannot read, so
  /// this is an error only where a function uses the name.
  std::map<std::string_view, Error> failedImports;
  /// Of the source itself: the files that it imports, directly or not.
  std::vector<Script> imported;

  [[nodiscard]] const Script& fileOf(Location where) const {
    return where.file == 0 ? *this : imported[where.file - 1];
  }
};

/// The result points into `text` and `arena`. `file` is as in Location.
Script parseScript(std::string_view text, Arena& arena, SafePoints* safePoints, uint32_t file = 0,
                   bool keepsPrints = true);

/// Reads an expression that stood in quotes at `where`.
const Syntax* parseQuotedExpression(std::string_view text, Location where, Arena& arena);

} // namespace tirc
