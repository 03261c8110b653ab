// Reads Python statements, and finds the TIR functions among whatever else a file holds.

#include "Parse/Python/ExpressionParser.h"
#include "Support/Diagnostic.h"
#include "Support/Limits.h"

#include <array>

namespace tirc {
namespace {

class ScriptParser : ExpressionParser {
public:
  using ExpressionParser::ExpressionParser;

  Script run(bool keepsPrints) {
    keepsPrints_ = keepsPrints;
    hasOwnPrint_ = definesPrint();
    while (peek().kind != TokenKind::End) {
      const Token& first = peek();
      while (!enclosing_.empty() && enclosing_.back().indent >= first.indent)
        enclosing_.pop_back();
      if (isAt("@"))
        readDecorated();
      else
        readOtherLine();
    }
    if (script_.functions.empty() && script_.graphs.empty() && peek().location.file == 0)
      fail({1, 1}, "the source has no function marked @T.prim_func{}", at_ == 0 ? ": it is empty" : "");
    return std::move(script_);
  }

private:
  /// Python code that contains the line being looked at.
  struct Enclosing {
    int indent;
    bool isDriver;
  };

  /// Whether the file gives the name `print` a meaning of its own.
  [[nodiscard]] bool definesPrint() const {
    for (size_t i = 0; peek(i).kind != TokenKind::End; ++i)
      if ((peek(i).text == "def" && peek(i + 1).text == "print") ||
          (peek(i).text == "print" && peek(i + 1).text == "="))
        return true;
    return false;
  }

  void skipLine() {
    while (peek().kind != TokenKind::End && next().kind != TokenKind::Newline) {
    }
  }

  /// Gives null, and stays where it was, if the rest of the line is not an expression of our subset.
  const Syntax* tryRestOfLine() {
    const size_t start = at_;
    try {
      const Syntax* value = expressionList();
      expectLineEnd();
      return value;
    } catch (const Error& error) {
      if (error.kind == Error::Kind::Cancelled)
        throw;
      at_ = start;
      skipLine();
      return nullptr;
    }
  }

  void defineGlobal(const Token& name, const Syntax* value) {
    script_.globals[name.text].emplace_back(name.location, value);
  }

  /// Whether the rest of the line may change a list or a dict, as in `name[0] = ...` or `name.append(...)`.
  bool changesInPlace(const Token& name) {
    constexpr std::array<std::string_view, 9> kMethods{"append",  "extend", "insert", "pop",   "remove",
                                                       "reverse", "sort",   "clear",  "update"};
    return script_.globals.contains(name.text) &&
           (isAt("[") || (isAt(".") && std::ranges::find(kMethods, peek(1).text) != kMethods.end()));
  }

  /// `a = ...`, `a: int = ...`, `a, b = ...` or `a += ...`.
  void readAssignment() {
    std::vector<Token> names{next()};
    while (accept(",") && peek().kind == TokenKind::Name)
      names.push_back(next());
    if (isAt(":") && peek(2).text == "=")
      at_ += 2;
    const bool isUpdate = peek().text.size() > 1 && peek().text.ends_with('=') && !isComparison(peek().text);
    if (!accept("=")) {
      if (isUpdate || changesInPlace(names[0]))
        defineGlobal(names[0], nullptr);
      return skipLine();
    }
    // Which of several branches or iterations ran is not ours to know.
    const bool isCertain = enclosing_.empty() || !enclosing_.back().isDriver;
    const Syntax* value = tryRestOfLine();
    const bool unpacks = value != nullptr && value->is(SyntaxKind::Tuple) && value->parts.size() == names.size();
    for (size_t i = 0; i < names.size(); ++i) {
      const Syntax* part = unpacks ? value->parts[i] : nullptr;
      const Syntax* own = names.size() == 1 ? value : part;
      defineGlobal(names[i], isCertain ? own : nullptr);
    }
  }

  /// Such as `a.b`, `.a` or `..`.
  std::string moduleName() {
    std::string name;
    while (isAt(".") || (peek().kind == TokenKind::Name && !isAt("import") && (name.empty() || name.ends_with('.'))))
      name += next().text;
    return name;
  }

  std::string_view alias() { return accept("as") && peek().kind == TokenKind::Name ? next().text : std::string_view(); }

  /// `import a.b as c, d` or `from a import (b as c, d)`. Whatever is malformed is Python's to refuse.
  void readImport() {
    if (accept("import")) {
      do {
        Import import{peek().location, moduleName()};
        import.alias = alias();
        script_.imports.push_back(std::move(import));
      } while (accept(","));
      return;
    }
    next();
    const std::string module = moduleName();
    if (!accept("import"))
      return;
    accept("(");
    while (peek().kind == TokenKind::Name || isAt("*")) {
      const Token& member = next();
      script_.imports.push_back({member.location, module, member.text, alias()});
      if (!accept(","))
        break;
    }
    accept(")");
  }

  void readOtherLine() {
    const Token& first = peek();
    constexpr std::array<std::string_view, 7> kBranches{"if", "elif", "else", "for", "while", "try", "except"};
    if (isAt("def") || isAt("class")) {
      enclosing_.push_back({first.indent, false});
      if (isAt("def"))
        script_.pythonFunctions.push_back(peek(1).text);
      for (size_t i = 2; isAt("def") && !peek(i).text.empty(); ++i)
        if (peek(i).kind == TokenKind::Name && (peek(i - 1).text == "(" || peek(i - 1).text == ","))
          defineGlobal(peek(i), nullptr);
    } else if (std::ranges::find(kBranches, first.text) != kBranches.end()) {
      enclosing_.push_back({first.indent, true});
    } else if (isAt("import") || isAt("from")) {
      do
        readImport();
      while (accept(";") && (isAt("import") || isAt("from")));
    } else if (peek(1).text == "." && peek(2).text == "module_global_infos") {
      script_.globalInfos = expression();
    } else if (first.kind == TokenKind::Name) {
      return readAssignment();
    }
    skipLine();
  }

  void readDecorated() {
    const Syntax* marker = nullptr;
    while (accept("@")) {
      const Syntax* decorator = tryRestOfLine();
      const std::string_view name = decorator != nullptr ? decorator->headName() : "";
      if (name == "prim_func" || name == "function" || name == "jit" || name == "macro" || name == "inline" ||
          name == "ir_module")
        marker = decorator;
      else if (const std::string hint = suggestion(name, std::array<std::string_view, 1>{"prim_func"}); !hint.empty())
        fail(decorator->location, "unknown decorator '{}'{}", name, hint);
    }
    if (marker == nullptr)
      return;
    if (marker->headName() == "ir_module") {
      expect("class");
      script_.moduleClasses.push_back(expectName().text);
      return skipLine();
    }
    const Token& name = peek(1);
    const Syntax* function = definition(marker);
    if (marker->headName() == "macro" || marker->headName() == "inline")
      defineGlobal(name, function);
    else
      (marker->headName() == "function" ? script_.graphs : script_.functions).push_back(function);
  }

  /// `def f[n, m: T.int32]` declares sizes, as `n = T.int64()` and `m = T.int32()` do.
  Parts typeParameters() {
    Parts declarations;
    for (bool continues = accept("["); continues; continues = !accept("]")) {
      const Token& size = expectName();
      const std::string_view bound = accept(":") ? expression()->headName() : "int";
      const Syntax* space = node(SyntaxKind::Name, size.location, "T", {});
      const Syntax* type =
          node(SyntaxKind::Attribute, size.location, bound == "int" ? "int64" : bound, std::array{space});
      declarations.push_back(node(SyntaxKind::Assign, size,
                                  {node(SyntaxKind::Name, size), nullptr, node(SyntaxKind::Call, size, {type})}));
      if (!isAt("]"))
        expect(",");
    }
    return declarations;
  }

  const Syntax* definition(const Syntax* decorator) {
    const int indent = peek().indent;
    expect("def");
    const Token& name = expectName();
    Parts statements = typeParameters();
    expect("(");
    Parts parameters;
    while (!isAt(")")) {
      if (!accept("*") && !accept("/")) {
        const Token& parameter = expectName();
        const Syntax* annotation = accept(":") ? expression() : nullptr;
        parameters.push_back(
            node(SyntaxKind::Parameter, parameter, {annotation, accept("=") ? expression() : nullptr}));
      }
      if (!accept(","))
        break;
    }
    expect(")");
    const Syntax* returns = accept("->") ? expression() : nullptr;
    const Syntax* body = suite(indent);
    statements.insert(statements.end(), body->parts.begin(), body->parts.end());
    return node(SyntaxKind::Def, name,
                {decorator, node(SyntaxKind::Tuple, name.location, {}, parameters), returns,
                 node(SyntaxKind::Suite, body->location, {}, statements)});
  }

  void enter() {
    if (++nesting_ > kMaxNesting + 1) // A function's own body is not nesting.
      fail(peek().location, "statements are nested too deep: the limit is {}", kMaxNesting);
  }

  const Syntax* suite(int outerIndent) {
    expect(":");
    enter();
    const Location start = peek().location;
    Parts statements;
    if (peek().kind != TokenKind::Newline) {
      simpleLine(statements);
    } else {
      next();
      const int indent = peek().indent;
      if (indent <= outerIndent)
        fail(peek().location, "expected an indented block");
      while (peek().indent == indent)
        statement(statements);
      if (peek().indent > outerIndent)
        fail(peek().location, "{}",
             peek().indent > indent ? "unexpected indent" : "this indentation matches no outer level");
    }
    --nesting_;
    return node(SyntaxKind::Suite, start, {}, statements);
  }

  const Syntax* branch(const Token& keyword) {
    const Syntax* condition = expression();
    const Syntax* thenCase = suite(keyword.indent);
    const Syntax* elseCase = nullptr;
    if (peek().indent == keyword.indent && isAt("elif")) {
      enter();
      elseCase = node(SyntaxKind::Suite, keyword, {branch(next())});
      --nesting_;
    } else if (peek().indent == keyword.indent && accept("else")) {
      elseCase = suite(keyword.indent);
    }
    return node(SyntaxKind::If, keyword, {condition, thenCase, elseCase});
  }

  const Syntax* with(const Token& keyword) {
    const Syntax* context = expression();
    const Syntax* target = accept("as") ? expression() : nullptr;
    if (!accept(","))
      return node(SyntaxKind::With, keyword, {context, target, suite(keyword.indent)});
    enter();
    const Syntax* inner = node(SyntaxKind::Suite, keyword, {with(keyword)});
    --nesting_;
    return node(SyntaxKind::With, keyword, {context, target, inner});
  }

  void statement(Parts& out) {
    const Token& first = peek();
    if (accept("if")) {
      out.push_back(branch(first));
    } else if (accept("with")) {
      out.push_back(with(first));
    } else if (accept("while")) {
      out.push_back(node(SyntaxKind::While, first, {expression(), suite(first.indent)}));
    } else if (accept("for")) {
      const Syntax* target = targetList();
      expect("in");
      out.push_back(node(SyntaxKind::For, first, {target, expression(), suite(first.indent)}));
    } else if (accept("@")) {
      const Syntax* decorator = expression();
      expectLineEnd();
      out.push_back(definition(decorator));
    } else {
      simpleLine(out);
    }
  }

  void simpleLine(Parts& out) {
    do {
      const Syntax* s = accept("pass") ? nullptr : simpleStatement();
      if (s != nullptr && (keepsPrints_ || !s->is(SyntaxKind::Print)))
        out.push_back(s);
    } while (accept(";") && peek().kind != TokenKind::Newline);
    expectLineEnd();
  }

  const Syntax* simpleStatement() {
    constexpr std::array<std::string_view, 9> kUnsupported{"def",    "class", "try", "raise", "import",
                                                           "global", "from",  "del", "yield"};
    const Token& first = peek();
    if (std::ranges::find(kUnsupported, first.text) != kUnsupported.end())
      fail(first.location, "Python's '{}' is not supported in a TIR function", first.text);
    if (accept("break") || accept("continue"))
      return node(first.text == "break" ? SyntaxKind::Break : SyntaxKind::Continue, first);
    if (accept("nonlocal")) // A helper shares the names that it reads before it assigns them, so this reads them.
      return node(SyntaxKind::Expression, first, {targetList()});
    if (accept("return"))
      return node(SyntaxKind::Return, first, {peek().text.empty() || isAt(";") ? nullptr : expressionList()});
    if (accept("assert"))
      return node(SyntaxKind::Assert, first, {expression(), accept(",") ? expression() : nullptr});
    const Syntax* target = expressionList();
    if (const std::string_view symbol = peek().text;
        peek().kind == TokenKind::Symbol && symbol.size() > 1 && symbol.ends_with('=')) {
      next();
      const std::array parts{target, expression()};
      return node(SyntaxKind::Update, first.location, symbol.substr(0, symbol.size() - 1), parts);
    }
    const Syntax* annotation = accept(":") ? expression() : nullptr;
    const Syntax* value = accept("=") ? expressionList() : nullptr;
    const bool prints = target->is(SyntaxKind::Call) && target->headName() == "print" && !hasOwnPrint_;
    if (annotation == nullptr && value == nullptr)
      return node(prints ? SyntaxKind::Print : SyntaxKind::Expression, first, {target});
    return node(SyntaxKind::Assign, first, {target, annotation, value});
  }

  Script script_;
  std::vector<Enclosing> enclosing_;
  int nesting_ = 0;
  bool keepsPrints_ = true;
  bool hasOwnPrint_ = false;
};

} // namespace

Script parseScript(std::string_view text, Arena& arena, SafePoints* safePoints, uint32_t file, bool keepsPrints) {
  return ScriptParser(tokenize(text, safePoints, file), arena, safePoints).run(keepsPrints);
}

} // namespace tirc
