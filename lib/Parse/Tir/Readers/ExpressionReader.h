#pragma once

// Python expressions: operators, attributes, subscripts and calls.

#include "Parse/Tir/Readers/Reader.h"

namespace tirc {

class ExpressionReader : Reader {
public:
  ExpressionReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  Value expression(const Syntax& e);
  /// A Python operator, on numbers or on matrices.
  Value binary(std::string_view symbol, const Value& left, const Value& right, Location where);
  /// A shape, or one extent. A quoted extent may introduce a size.
  std::vector<Expr> extents(const Syntax& syntax);
  Value rangeOf(const Value& start, const Value& stop);
  /// From a range, a pair of bounds, or an extent.
  Value rangeOf(const Value& domain);
  /// Notes the expression, if any, that is all that the current statement evaluates.
  void noteWholeValue(const Syntax* e) { wholeValue_ = e; }

private:
  Value evaluateKind(const Syntax& e);
  Value chain(const Syntax& e);
  Value member(const Syntax& e, const Value& object);
  Value subscript(const Syntax& e);
  Value call(const Syntax& e);

  const Syntax* wholeValue_ = nullptr;
  int evaluationDepth_ = 0;
};

} // namespace tirc
