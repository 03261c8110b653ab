#pragma once

// `print`, which becomes a format and the scalars for its fields.

#include "Parse/Tir/Readers/Reader.h"

namespace tirc {

class PrintReader : Reader {
public:
  PrintReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  void print(const Syntax& call);
  /// `T.print_line(format, values...)`, as IR is printed.
  Value printLine(std::string_view name, const Arguments& args);

private:
  struct Line {
    std::string format;
    std::vector<Expr> values;
  };

  void appendIndices(Line& line);
  /// `specification` is empty, or starts with its colon.
  void append(Line& line, const Value& value, std::string_view specification);
  void appendFormatted(Line& line, std::string_view format, Location where);
  void emit(const Line& line, Location where);
};

} // namespace tirc
