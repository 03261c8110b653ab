#include "Parse/Python/Lexer.h"

#include "Support/Diagnostic.h"
#include "Support/Limits.h"

#include <charconv>
#include <utf8.h>

namespace tirc {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isOneOf(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

bool isNameCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || isDigit(c) ||
         static_cast<unsigned char>(c) > 127;
}

class Lexer {
public:
  Lexer(std::string_view text, uint32_t file) : text_(text), file_(file) { tokens_.reserve(text.size() / 4); }

  std::vector<Token> run(SafePoints* safePoints) {
    readIndent();
    while (at_ < text_.size()) {
      readNext();
      if (safePoints != nullptr)
        safePoints->tick();
    }
    if (!brackets_.empty())
      fail(brackets_.back().location, "this '{}' is never closed", brackets_.back().text);
    endLogicalLine();
    tokens_.push_back({TokenKind::End, -1, here(), {}});
    return std::move(tokens_);
  }

private:
  [[nodiscard]] char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  [[nodiscard]] bool isAt(std::string_view prefix) const { return text_.substr(at_).starts_with(prefix); }
  [[nodiscard]] Location here() const { return {line_, static_cast<uint32_t>(at_ - lineStart_ + 1), file_}; }

  void passLineEnd() {
    lineStart_ = ++at_;
    ++line_;
  }

  void endLogicalLine() {
    if (!tokens_.empty() && tokens_.back().kind != TokenKind::Newline)
      tokens_.push_back({TokenKind::Newline, indent_, here(), {}});
  }

  void readIndent() {
    constexpr int kTabStop = 8;
    for (indent_ = 0; peek() == ' ' || peek() == '\t' || isAt(kNoBreakSpace); ++at_) {
      indent_ += peek() == '\t' ? kTabStop - indent_ % kTabStop : 1;
      indent_ = std::min(indent_, INT32_MAX / 2);
      at_ += isAt(kNoBreakSpace) ? 1U : 0U;
    }
  }

  void readNext() {
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\f') {
      ++at_;
    } else if (c == '\n') {
      if (brackets_.empty())
        endLogicalLine();
      passLineEnd();
      if (brackets_.empty())
        readIndent();
    } else if (c == '#') {
      at_ = std::min(text_.find('\n', at_), text_.size());
    } else if (c == '\\') {
      readContinuation();
    } else if (isAt(kNoBreakSpace) || isAt(kByteOrderMark)) {
      at_ += isAt(kNoBreakSpace) ? kNoBreakSpace.size() : kByteOrderMark.size();
    } else {
      readToken();
    }
  }

  void readContinuation() {
    const Location start = here();
    at_ = std::min(text_.find_first_not_of(" \t", at_ + 1), text_.size());
    if (peek() != '\n')
      fail(start, "a backslash must be the last character of its line");
    passLineEnd();
  }

  void readToken() {
    const size_t start = at_;
    Token token{TokenKind::Symbol, indent_, here(), {}};
    if (isDigit(peek()) || (peek() == '.' && isDigit(peek(1)))) {
      token.kind = TokenKind::Number;
      const bool isHex = isOneOf(peek(1), "xX");
      while (isNameCharacter(peek()) || peek() == '.' ||
             (!isHex && isOneOf(peek(), "+-") && isOneOf(text_[at_ - 1], "eE")))
        ++at_;
    } else if (isNameCharacter(peek())) {
      token.kind = TokenKind::Name;
      readName();
    }
    const std::string_view prefix = text_.substr(start, at_ - start);
    if ((peek() == '"' || peek() == '\'') && prefix.find_first_not_of("rRbBuUfF") == std::string_view::npos) {
      token.kind = TokenKind::String;
      readString();
    } else if (token.kind == TokenKind::Symbol) {
      readSymbol();
    }
    token.text = text_.substr(start, at_ - start);
    if (token.kind == TokenKind::Symbol)
      matchBracket(token);
    tokens_.push_back(token);
  }

  void readName() {
    for (; isNameCharacter(peek()); ++at_) {
      if (static_cast<unsigned char>(peek()) < 128)
        continue;
      if (isAt(kNoBreakSpace))
        return;
      if (isAt("\xE2\x80") || isAt("\xE2\x88\x92"))
        fail(here(), "'{}' is a typographic quote, dash or space; type the plain ASCII one", text_.substr(at_, 3));
    }
  }

  void readString() {
    const Location start = here();
    const std::string quote(peek(1) == peek() && peek(2) == peek() ? 3 : 1, peek());
    for (at_ += quote.size(); peek() != quote[0] || !isAt(quote);) {
      if (at_ == text_.size() || (peek() == '\n' && quote.size() == 1))
        fail(start, "this string is never closed");
      at_ += peek() == '\\' && peek(1) != '\0' ? 1U : 0U;
      peek() == '\n' ? passLineEnd() : static_cast<void>(++at_);
    }
    at_ += quote.size();
  }

  void readSymbol() {
    const char c = text_[at_++];
    if (isOneOf(c, "()[]{},.;~"))
      return;
    if ((peek() == c && isOneOf(c, "*/<>")) || (c == '-' && peek() == '>'))
      ++at_;
    if (peek() == '=' && c != ':')
      ++at_;
  }

  void matchBracket(const Token& token) {
    constexpr std::string_view kOpening = "([{";
    constexpr std::string_view kClosing = ")]}";
    const char c = token.text[0];
    if (isOneOf(c, kOpening)) {
      if (brackets_.size() == kMaxNesting)
        fail(token.location, "brackets are nested too deep: the limit is {}", kMaxNesting);
      brackets_.push_back(token);
    } else if (isOneOf(c, kClosing)) {
      if (brackets_.empty())
        fail(token.location, "this '{}' closes nothing", c);
      if (kOpening[kClosing.find(c)] != brackets_.back().text[0])
        fail(token.location, "this '{}' does not match the '{}' on line {}", c, brackets_.back().text,
             brackets_.back().location.line);
      brackets_.pop_back();
    }
  }

  std::string_view text_;
  uint32_t file_;
  size_t at_ = 0;
  size_t lineStart_ = 0;
  uint32_t line_ = 1;
  int32_t indent_ = 0;
  std::vector<Token> tokens_;
  std::vector<Token> brackets_;
};

} // namespace

std::vector<Token> tokenize(std::string_view text, SafePoints* safePoints, uint32_t file) {
  return Lexer(text, file).run(safePoints);
}

std::string unquote(std::string_view literal) {
  const size_t open = literal.find_first_of("\"'");
  const bool isRaw = literal.substr(0, open).find_first_of("rR") != std::string_view::npos;
  literal.remove_prefix(open);
  const size_t quotes = literal.size() >= 6 && literal[1] == literal[0] ? 3 : 1;
  literal = literal.substr(quotes, literal.size() - 2 * quotes);
  std::string value;
  for (size_t i = 0; i < literal.size(); ++i) {
    if (isRaw || literal[i] != '\\' || i + 1 == literal.size()) {
      const std::string_view plain = literal.substr(i, literal.find('\\', i + 1) - i);
      value += plain;
      i += plain.size() - 1;
      continue;
    }
    const char escape = literal[++i];
    if (escape == 'x' || escape == 'u') {
      const std::string_view digits = literal.substr(i + 1, escape == 'x' ? 2 : 4);
      uint32_t code = '?';
      i += static_cast<size_t>(std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr -
                               digits.data());
      utf8::unchecked::append(code, std::back_inserter(value));
    } else if (escape == 'n' || escape == 't') {
      value += escape == 'n' ? '\n' : '\t';
    } else if (escape != '\n') {
      value += isOneOf(escape, "\\\"'") ? std::string{escape} : std::string{'\\', escape};
    }
  }
  return value;
}

} // namespace tirc
