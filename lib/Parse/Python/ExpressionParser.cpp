#include "Parse/Python/ExpressionParser.h"

#include "Support/Diagnostic.h"
#include "Support/Limits.h"
#include "Support/PrintFormat.h"

#include <array>

namespace tirc {
namespace {

constexpr int kNotPrecedence = 3;
constexpr int kComparisonPrecedence = 4;

constexpr std::array<std::string_view, 30> kKeywords{
    "and",  "as",       "assert", "async",   "await", "break",  "class",  "continue", "def",    "del",
    "elif", "else",     "except", "finally", "for",   "from",   "global", "if",       "import", "in",
    "is",   "nonlocal", "or",     "pass",    "raise", "return", "try",    "while",    "with",   "yield"};

bool isKeyword(std::string_view name) {
  return name.size() > 1 &&
         std::ranges::any_of(kKeywords, [&](std::string_view word) { return word[0] == name[0] && word == name; });
}

int precedenceOf(std::string_view symbol) {
  switch (symbol.empty() || symbol.size() > 3 ? '\0' : symbol[0]) {
  case 'o': return symbol == "or" ? 1 : 0;
  case 'a': return symbol == "and" ? 2 : 0;
  case '=':
  case '!': return symbol.size() == 2 ? kComparisonPrecedence : 0;
  case '<':
  case '>':
    if (symbol.size() == 1 || symbol[1] == '=')
      return kComparisonPrecedence;
    return symbol.size() == 2 ? 8 : 0;
  case '|': return symbol.size() == 1 ? 5 : 0;
  case '^': return symbol.size() == 1 ? 6 : 0;
  case '&': return symbol.size() == 1 ? 7 : 0;
  case '+':
  case '-': return symbol.size() == 1 ? 9 : 0;
  case '*':
  case '/':
  case '@':
  case '%': return symbol.size() == 1 || symbol == "//" ? 10 : 0;
  default: return 0;
  }
}

} // namespace

bool isComparison(std::string_view symbol) { return precedenceOf(symbol) == kComparisonPrecedence; }

/// Bounds the depth of the tree where it grows without brackets, as in `- - - x` and `a.b.c`.
class ExpressionParser::Nested {
public:
  explicit Nested(ExpressionParser& parser) : parser_(parser), outer_(parser.depth_) {}
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() { parser_.depth_ = outer_; }

  void deepen() {
    // Each bracket that the lexer allows may come with an attribute, a call and a sign.
    if (++parser_.depth_ > 3 * kMaxNesting + 3)
      fail(parser_.peek().location, "this expression is nested too deep: the limit is {}", kMaxNesting);
  }

private:
  ExpressionParser& parser_;
  int outer_;
};

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text))
    unexpected(fmt::format("'{}'", text));
}

const Token& ExpressionParser::expectName() {
  if (peek().kind != TokenKind::Name || isKeyword(peek().text))
    unexpected("a name");
  return next();
}

void ExpressionParser::expectLineEnd() {
  if (peek().kind != TokenKind::Newline)
    unexpected("the end of the line");
  next();
}

void ExpressionParser::unexpected(std::string_view wanted) const {
  if (peek().text.empty())
    fail(peek().location, "expected {}, but the line ends", wanted);
  if (isAt("for") && depth_ > 0)
    fail(peek().location, "comprehensions are not supported");
  fail(peek().location, "expected {}, found '{}'", wanted, peek().text.substr(0, 40));
}

const Syntax* ExpressionParser::node(SyntaxKind kind, Location where, std::string_view text,
                                     std::span<const Syntax* const> parts) {
  if (safePoints_ != nullptr)
    safePoints_->tick();
  return arena_.make(Syntax{kind, where, text, arena_.copy(parts)});
}

const Syntax* ExpressionParser::node(SyntaxKind kind, const Token& token, std::initializer_list<const Syntax*> parts) {
  return node(kind, token.location, token.text, {parts.begin(), parts.size()});
}

const Syntax* ExpressionParser::listOf(Reader reader) {
  const Syntax* first = (this->*reader)();
  if (!isAt(","))
    return first;
  Parts items{first};
  while (accept(",") && !peek().text.empty() && !isAt(")") && !isAt("]") && !isAt("=") && !isAt("in"))
    items.push_back((this->*reader)());
  return node(SyntaxKind::Tuple, first->location, {}, items);
}

ExpressionParser::Parts ExpressionParser::itemsUntil(std::string_view closing, Reader reader, const Syntax* first) {
  constexpr size_t kUsualItems = 6;
  Parts items;
  items.reserve(kUsualItems);
  if (first != nullptr)
    items.push_back(first);
  while (!isAt(closing)) {
    items.push_back((this->*reader)());
    if (!accept(","))
      break;
  }
  expect(closing);
  return items;
}

const Syntax* ExpressionParser::expressionList() { return listOf(&ExpressionParser::expression); }

const Syntax* ExpressionParser::target() {
  if (!isAt("*"))
    return postfix();
  const Token& star = next();
  return node(SyntaxKind::Starred, star, {postfix()});
}

const Syntax* ExpressionParser::targetList() { return listOf(&ExpressionParser::target); }

const Syntax* ExpressionParser::expression() {
  Nested nested(*this);
  if (isAt("lambda") || isAt("*")) {
    nested.deepen();
    const Token& first = next();
    return first.text == "*" ? node(SyntaxKind::Starred, first, {expression()}) : lambda();
  }
  const Syntax* value = binary(1);
  if (!isAt("if"))
    return value;
  nested.deepen();
  const Token& keyword = next();
  const Syntax* condition = binary(1);
  expect("else");
  return node(SyntaxKind::Conditional, keyword, {condition, value, expression()});
}

const Syntax* ExpressionParser::lambda() {
  const Location start = peek().location;
  Parts parts = itemsUntil(":", &ExpressionParser::atom);
  parts.push_back(expression());
  return node(SyntaxKind::Lambda, start, {}, parts);
}

const Syntax* ExpressionParser::binary(int leastPrecedence) {
  const Syntax* first = nullptr;
  if (isAt("not") && leastPrecedence <= kNotPrecedence) {
    Nested nested(*this);
    nested.deepen();
    const Token& keyword = next();
    first = node(SyntaxKind::Unary, keyword, {binary(kNotPrecedence)});
  } else {
    first = unary();
  }
  if (precedenceOf(peek().text) < leastPrecedence)
    return first;
  Parts parts{first};
  for (int precedence = precedenceOf(peek().text); precedence >= leastPrecedence;
       precedence = precedenceOf(peek().text)) {
    parts.push_back(node(SyntaxKind::Operator, next()));
    parts.push_back(binary(precedence + 1));
  }
  return node(SyntaxKind::Chain, first->location, {}, parts);
}

const Syntax* ExpressionParser::unary() {
  Nested nested(*this);
  if (isAt("-") || isAt("+") || isAt("~")) {
    nested.deepen();
    const Token& sign = next();
    return node(SyntaxKind::Unary, sign, {unary()});
  }
  const Syntax* base = postfix();
  if (!isAt("**"))
    return base;
  nested.deepen();
  const std::array parts{base, node(SyntaxKind::Operator, next()), unary()};
  return node(SyntaxKind::Chain, base->location, {}, parts);
}

const Syntax* ExpressionParser::postfix() {
  Nested nested(*this);
  const Syntax* value = atom();
  while (true) {
    if (accept(".")) {
      nested.deepen();
      value = node(SyntaxKind::Attribute, value->location, expectName().text, {&value, 1});
    } else if (accept("(")) {
      nested.deepen();
      value = node(SyntaxKind::Call, value->location, {}, itemsUntil(")", &ExpressionParser::argument, value));
    } else if (accept("[")) {
      nested.deepen();
      const std::array parts{value, listOf(&ExpressionParser::subscriptItem)};
      expect("]");
      value = node(SyntaxKind::Subscript, value->location, {}, parts);
    } else {
      return value;
    }
  }
}

const Syntax* ExpressionParser::argument() {
  if (peek().kind != TokenKind::Name || peek(1).text != "=")
    return expression();
  const Token& keyword = next();
  next();
  return node(SyntaxKind::Keyword, keyword, {expression()});
}

const Syntax* ExpressionParser::subscriptItem() {
  const Token& first = peek();
  const auto bound = [&] { return isAt(":") || isAt(",") || isAt("]") ? nullptr : expression(); };
  const Syntax* start = isAt(":") ? nullptr : expression();
  if (!accept(":"))
    return start;
  const Syntax* stop = bound();
  return node(SyntaxKind::Slice, first, {start, stop, accept(":") ? bound() : nullptr});
}

const Syntax* ExpressionParser::dict(const Token& opening) {
  Parts parts;
  while (!isAt("}")) {
    parts.push_back(expression());
    expect(":");
    parts.push_back(expression());
    if (!accept(","))
      break;
  }
  expect("}");
  return node(SyntaxKind::Dict, opening.location, {}, parts);
}

const Syntax* ExpressionParser::string() {
  const Location start = peek().location;
  const auto isFormatted = [](const Token& piece) {
    return piece.text.substr(0, piece.text.find_first_of("\"'")).find_first_of("fF") != std::string_view::npos;
  };
  bool hasFields = false;
  for (size_t i = 0; peek(i).kind == TokenKind::String; ++i)
    hasFields |= isFormatted(peek(i));
  std::string value;
  std::string format;
  while (peek().kind == TokenKind::String) {
    const Token& piece = next();
    const std::string text = unquote(piece.text);
    value += text;
    if (hasFields)
      format += isFormatted(piece) ? text : withoutFields(text);
  }
  Parts parts;
  if (hasFields)
    parts.push_back(node(SyntaxKind::String, start, arena_.copy(std::string_view(format)), {}));
  return node(SyntaxKind::String, start, arena_.copy(std::string_view(value)), parts);
}

const Syntax* ExpressionParser::atom() {
  const Token& token = peek();
  if (token.kind == TokenKind::Name && !isKeyword(token.text))
    return node(SyntaxKind::Name, next());
  if (token.kind == TokenKind::Number)
    return node(SyntaxKind::Number, next());
  if (token.kind == TokenKind::String)
    return string();
  Nested nested(*this);
  nested.deepen();
  if (accept("["))
    return node(SyntaxKind::Tuple, token.location, {}, itemsUntil("]", &ExpressionParser::expression));
  if (accept("{"))
    return dict(token);
  if (!accept("("))
    unexpected("an expression");
  const Syntax* inner = isAt(")") ? node(SyntaxKind::Tuple, token.location, {}, {}) : expressionList();
  expect(")");
  return inner;
}

const Syntax* parseQuotedExpression(std::string_view text, Location where, Arena& arena) {
  try {
    std::vector<Token> tokens = tokenize(text);
    for (Token& token : tokens)
      token.location = where;
    ExpressionParser parser(std::move(tokens), arena);
    const Syntax* value = parser.expression();
    parser.expectLineEnd();
    return value;
  } catch (Error& error) {
    error.location = where;
    throw;
  }
}

} // namespace tirc
