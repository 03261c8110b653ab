#pragma once

#include "Parse/Python/Lexer.h"
#include "Parse/Python/Syntax.h"

namespace tirc {

/// Reads Python expressions from a list of tokens.
class ExpressionParser {
public:
  ExpressionParser(std::vector<Token> tokens, Arena& arena, SafePoints* safePoints = nullptr)
      : arena_(arena), tokens_(std::move(tokens)), safePoints_(safePoints) {}

  const Syntax* expression();
  /// One expression, or a tuple of them without brackets.
  const Syntax* expressionList();
  void expectLineEnd();

protected:
  using Parts = std::vector<const Syntax*>;

  [[nodiscard]] const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  [[nodiscard]] bool isAt(std::string_view text) const { return peek().text == text; }
  const Token& next() { return tokens_[at_ + 1 < tokens_.size() ? at_++ : at_]; }
  bool accept(std::string_view text) {
    const bool found = isAt(text);
    at_ += found ? 1 : 0;
    return found;
  }
  void expect(std::string_view text);
  const Token& expectName();
  [[noreturn]] void unexpected(std::string_view wanted) const;
  const Syntax* node(SyntaxKind kind, Location where, std::string_view text, std::span<const Syntax* const> parts);
  const Syntax* node(SyntaxKind kind, const Token& token, std::initializer_list<const Syntax*> parts = {});
  /// The targets of a `for`, which stop short of its `in`.
  const Syntax* targetList();

  Arena& arena_;
  size_t at_ = 0;
  int depth_ = 0;

private:
  class Nested;
  using Reader = const Syntax* (ExpressionParser::*)();

  const Syntax* listOf(Reader reader);
  Parts itemsUntil(std::string_view closing, Reader reader, const Syntax* first = nullptr);
  const Syntax* binary(int leastPrecedence);
  const Syntax* unary();
  const Syntax* postfix();
  const Syntax* target();
  const Syntax* atom();
  const Syntax* string();
  const Syntax* lambda();
  const Syntax* dict(const Token& opening);
  const Syntax* argument();
  const Syntax* subscriptItem();

  std::vector<Token> tokens_;
  SafePoints* safePoints_;
};

bool isComparison(std::string_view symbol);

} // namespace tirc
