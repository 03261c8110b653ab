#pragma once

#include "Support/SafePoints.h"
#include "tirc/Error.h"

#include <string_view>
#include <vector>

namespace tirc {

enum class TokenKind : uint8_t { Name, Number, String, Symbol, Newline, End };

struct Token {
  TokenKind kind = TokenKind::End;
  /// Of the logical line that the token is on; -1 at the end. There are no indent tokens, so that code at any depth
  /// can be read or skipped alone.
  int32_t indent = -1;
  Location location;
  std::string_view text;
};

/// Splits Python text into tokens. Every logical line ends in a Newline, and the list in an End.
std::vector<Token> tokenize(std::string_view text, SafePoints* safePoints = nullptr, uint32_t file = 0);

/// The value of a String token.
std::string unquote(std::string_view literal);

} // namespace tirc
