#include "Parse/Tir/Readers/PrintReader.h"

#include "Parse/Tir/Readers/AccessReader.h"
#include "Support/PrintFormat.h"

namespace tirc {
namespace {

/// In one line, where each lane of a vector and each index counts.
constexpr size_t kMostPrintedValues = 256;

/// Where the expression of an f-string's field ends: at a colon or a brace that is in no bracket or quote.
size_t endOfExpression(std::string_view field) {
  int depth = 0;
  for (size_t i = 0; i < field.size(); ++i) {
    const char c = field[i];
    if (depth == 0 && (c == ':' || c == '}'))
      return i;
    if (c == '"' || c == '\'')
      i = std::min(field.find(c, i + 1), field.size());
    depth += c == '(' || c == '[' || c == '{' ? 1 : 0;
    depth -= c == ')' || c == ']' || c == '}' ? 1 : 0;
  }
  return std::string_view::npos;
}

} // namespace

void PrintReader::print(const Syntax& call) {
  const Arguments args(call);
  for (const Syntax* keyword : args.keywords())
    if (keyword->text != "sep")
      fail(keyword->location, "print supports the keyword 'sep', but not '{}'", keyword->text);
  const Syntax* given = args.find("sep");
  const std::string separator = withoutFields(given != nullptr ? evaluate(*given).asString() : " ");
  Line line;
  appendIndices(line);
  std::string_view gap = line.format.empty() ? "" : " ";
  for (const Syntax* const& argument : args.positional) {
    if (argument->is(SyntaxKind::String) && !argument->parts.empty()) {
      line.format += std::exchange(gap, separator);
      appendFormatted(line, (*argument)[0].text, argument->location);
      continue;
    }
    for (const Value& value : evaluateAll({&argument, 1})) {
      line.format += std::exchange(gap, separator);
      append(line, value, {});
    }
  }
  emit(line, call.location);
}

/// Plain loops have no threads until they are scheduled, and then other ones on each device, so their own variables
/// say who printed.
void PrintReader::appendIndices(Line& line) {
  using Loop = SuiteBuilder::Loop;
  const std::vector<Loop>& loops = code_.place.loops;
  const bool hasThreads = std::ranges::any_of(loops, &Loop::isThread);
  for (auto loop = loops.begin(); loop != loops.end(); ++loop) {
    const bool isBoundAgain = loop->isThread &&
                              std::ranges::count(loop + 1, loops.end(), loop->name, &Loop::name) != 0 &&
                              loop->name != kAxisNames[indexOf(Axis::Virtual)];
    if (loop->isThread != hasThreads || isBoundAgain)
      continue;
    line.format += fmt::format("{}{}={{}}", line.values.empty() ? "[" : ", ", loop->name);
    line.values.push_back(loop->index);
  }
  line.format += line.values.empty() ? "" : "]";
}

void PrintReader::append(Line& line, const Value& value, std::string_view specification) {
  if (line.values.size() > kMostPrintedValues)
    return;
  if (value.is(Kind::String) || value.is(Kind::None)) {
    if (!specification.empty())
      value.mismatch("a number for this format");
    line.format += value.is(Kind::None) ? "None" : withoutFields(value.text);
  } else if (value.is(Kind::Buffer)) {
    append(line, read_.accesses.whole(value), specification);
  } else if (value.is(Kind::List)) {
    line.format += '[';
    for (std::string_view gap; const Value& item : value.items) {
      line.format += std::exchange(gap, ", ");
      append(line, item, specification);
    }
    line.format += ']';
  } else if (value.isNumber()) {
    // A later argument may change what this one reads.
    const Expr given = typer_.toExpr(value);
    const Expr number = given->isLeaf() ? given : code_.defineLet("printed", given);
    line.format += number->type.isVector() ? "(" : "";
    for (int lane = 0; lane < number->type.lanes; ++lane) {
      line.format += fmt::format("{}{{{}}}", lane == 0 ? "" : ", ", specification);
      line.values.push_back(b.lane(number, lane));
    }
    line.format += number->type.isVector() ? ")" : "";
  } else {
    value.mismatch("a string, a number, a vector, or a list of those");
  }
}

void PrintReader::appendFormatted(Line& line, std::string_view format, Location where) {
  while (!format.empty()) {
    const bool isDoubled = format.starts_with("{{") || format.starts_with("}}");
    if (isDoubled || format[0] != '{') {
      line.format += withoutFields(format.substr(0, 1));
      format.remove_prefix(isDoubled ? 2 : 1);
      continue;
    }
    format.remove_prefix(1);
    const size_t split = endOfExpression(format);
    const size_t end = format.find('}', split);
    if (end == std::string_view::npos)
      fail(where, "a '{{' of this f-string is never closed");
    std::string_view expression = format.substr(0, split);
    // `{x=}` shows the expression too.
    if (const size_t last = expression.find_last_not_of(' ');
        last != std::string_view::npos && expression[last] == '=') {
      line.format += withoutFields(expression);
      expression = expression.substr(0, last);
    }
    append(line, evaluate(*parseQuotedExpression(expression, where, context_.syntaxArena)),
           format.substr(split, end - split));
    format.remove_prefix(end + 1);
  }
}

Value PrintReader::printLine(std::string_view /*name*/, const Arguments& args) {
  args.allow(SIZE_MAX);
  Line line{std::string(evaluate(args.at(0, "format")).asString())};
  for (const Value& value : evaluateAll(args.positional.subspan(1))) {
    if (!value.isNumber() || value.isVector())
      value.mismatch("one number");
    line.values.push_back(typer_.toExpr(value));
  }
  emit(line, args.location);
  return {};
}

void PrintReader::emit(const Line& line, Location where) {
  if (line.values.size() > kMostPrintedValues)
    fail(where, "this line exceeds the limit of {} printed values", kMostPrintedValues);
  std::vector<Scalar> zeros;
  zeros.reserve(line.values.size());
  for (const Expr value : line.values)
    zeros.push_back({value->type});
  try {
    formatLine(line.format, zeros);
  } catch (Error& error) {
    error.location = where;
    throw;
  }
  code_.emit(b.stmt(StmtKind::Evaluate, {b.print(line.format, line.values)}));
}

} // namespace tirc
