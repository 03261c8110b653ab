#pragma once

// 64-bit integer arithmetic on pairs of uint32, for a device that has no wider integer.

#include "IR/Builder.h"

#include <functional>

namespace tirc {

/// Each half is a variable or a constant, so it may be used any number of times.
struct WordPair {
  Expr low;
  Expr high;
};

class WordPairArithmetic {
public:
  /// `emit` takes the statements that must run before a result is used.
  WordPairArithmetic(Builder& builder, std::function<void(Stmt)> emit) : b(builder), emit_(std::move(emit)) {}

  WordPair pair(Expr low, Expr high);
  WordPair select(Expr condition, WordPair x, WordPair y);

  WordPair add(WordPair x, WordPair y);
  WordPair subtract(WordPair x, WordPair y);
  WordPair multiply(WordPair x, WordPair y);
  /// Of a signed number. That of the least is right when it is read as unsigned.
  WordPair magnitude(WordPair x);
  /// Truncates. The divisor is not zero.
  WordPair quotient(WordPair x, WordPair y, bool isSigned);
  WordPair unsignedRemainder(WordPair x, WordPair y);

  /// `count` is a uint32 under 64.
  WordPair shiftLeft(WordPair x, Expr count);
  WordPair shiftRight(WordPair x, Expr count, bool isSigned);

  Expr isEqual(WordPair x, WordPair y);
  Expr isLess(WordPair x, WordPair y, bool isSigned);

  /// From a bool, an integer of 32 bits, or a float that is in range.
  WordPair fromScalar(Expr value);
  /// To a bool, an integer of 32 bits, or the nearest float.
  Expr toScalar(WordPair x, bool isSigned, DataType type);

private:
  Expr named(Expr value);
  Expr word(int64_t value) { return b.integer(value, kUInt32); }
  Expr isNegative(WordPair x);
  WordPair negatedIf(Expr condition, WordPair x);
  /// The quotient, then the remainder.
  std::pair<WordPair, WordPair> divideUnsigned(WordPair x, WordPair y);
  Expr unsignedToFloat32(WordPair x);

  Builder& b;
  std::function<void(Stmt)> emit_;
};

} // namespace tirc
