#pragma once

// The functions under "T." that make values without computing much: constants, conversions, vectors and sizes.

#include "Parse/Tir/Readers/Reader.h"

namespace tirc {

class IntrinsicReader : Reader {
public:
  IntrinsicReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  /// `T.int32(x)`, or `T.int32()`, which declares a size.
  Value construct(DataType type, const Arguments& args);
  Value conversion(std::string_view name, const Arguments& args);
  /// Python's `int`.
  Value toInteger(std::string_view name, const Arguments& args);
  Value typeLimit(std::string_view name, const Arguments& args);
  Value vector(std::string_view name, const Arguments& args);
  Value declareSize(std::string_view name, const Arguments& args);
  /// Those that describe something to the parser, such as `T.Range`, `T.address_of` and `len`.
  Value helperValue(std::string_view name, const Arguments& args);

private:
  Expr vectorOf(std::string_view name, std::span<const Value> values, Location where);
};

} // namespace tirc
