#include "IR/ExprPrinter.h"

#include "IR/Printer.h"
#include "IR/Tile.h"

#include <cmath>

namespace tirc {
namespace {

constexpr int kNotPrecedence = 3;
constexpr int kComparisonPrecedence = 4;

struct Infix {
  std::string_view symbol;
  int precedence = 0;
};

Infix infixOf(Expr e) {
  switch (e->op) {
  case Op::Or: return {" or ", 1};
  case Op::And: return {" and ", 2};
  case Op::Eq: return {" == ", kComparisonPrecedence};
  case Op::Ne: return {" != ", kComparisonPrecedence};
  case Op::Lt: return {" < ", kComparisonPrecedence};
  case Op::Le: return {" <= ", kComparisonPrecedence};
  case Op::Add: return {" + ", 5};
  case Op::Sub: return {" - ", 5};
  case Op::Mul: return {" * ", 6};
  case Op::FloorDiv: return {" // ", 6};
  case Op::FloorMod: return {" % ", 6};
  case Op::Div: return e->type.isFloat() ? Infix{" / ", 6} : Infix{};
  default: return {};
  }
}

std::string constantText(Scalar value, bool mayBeBare) {
  if (value.type == kInt32 && mayBeBare)
    return value.text();
  const bool isSpecial = value.type.isFloat() && !std::isfinite(value.asFloat());
  if (isSpecial && std::isnan(value.asFloat()) && value != Scalar::ofFloat(value.type, std::nan("")))
    return fmt::format("T.reinterpret(\"{}\", T.uint{}({}))", value.type.name(), value.type.bits, value.bits);
  return fmt::format("T.{}({})", value.type.name(), isSpecial ? inQuotes(value.text()) : value.text());
}

/// The fields of a tuple have names such as "result.0".
std::string identifier(std::string_view name) {
  std::string text(name);
  std::ranges::replace(text, '.', '_');
  return text;
}

} // namespace

std::string inQuotes(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\')
      out += '\\';
    out += static_cast<unsigned char>(c) < ' ' ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return out + '"';
}

ExprPrinter::ExprPrinter() {
  for (const char* name : {"T", "I", "Module", "range"})
    supply_.reserve(name);
}

const std::string& ExprPrinter::declare(Expr var) { return names_[var] = supply_.fresh(identifier(var->name)); }

const std::string& ExprPrinter::declare(const Buffer* buffer, bool ownsStorage) {
  const std::string& name = names_[buffer] = supply_.fresh(identifier(buffer->name));
  if (ownsStorage)
    names_[buffer->data] = name + ".data";
  return name;
}

std::string ExprPrinter::nameOf(const Buffer* buffer) const {
  const auto found = names_.find(buffer);
  return found == names_.end() ? std::string(buffer->name) : found->second;
}

std::string ExprPrinter::text(Expr e) {
  std::string out;
  append(out, e, 0);
  return out;
}

std::string ExprPrinter::list(Exprs exprs) {
  std::string out;
  for (const Expr e : exprs) {
    out += out.empty() ? "" : ", ";
    append(out, e, 0);
  }
  return out;
}

std::string ExprPrinter::element(const Buffer* buffer, Exprs indices) {
  std::string text = nameOf(buffer) + (indices.empty() ? "[()" : "[");
  for (size_t i = 0; i < indices.size(); ++i) {
    // Unrolling can leave such an index in code that never runs, and the parser would take it for a slip.
    const int64_t position = constantOf(indices[i]).value_or(0);
    const int64_t extent = i < buffer->shape.size() ? constantOf(buffer->shape[i]).value_or(0) : 0;
    const bool isOutside = position < 0 || (extent > 0 && position >= extent);
    const std::string index = list(indices.subspan(i, 1));
    text += (i == 0 ? "" : ", ") + (isOutside ? "T.unchecked(" + index + ")" : index);
  }
  return text + "]";
}

std::string ExprPrinter::callText(Expr e) {
  const std::string_view name = infoOf(e->op).name;
  if (e->isAtomic())
    return fmt::format("T.{}(T.address_of({}), {})", name, element(e->buffer, e->indices()),
                       list(e->args.subspan(e->indices().size())));
  switch (e->op) {
  case Op::Load: return element(e->buffer, e->args);
  case Op::AddressOf: return fmt::format("T.address_of({})", element(e->buffer, e->args));
  case Op::Tile: {
    const TileView tile{e};
    const std::string steps =
        tile.isUpright() ? "" : fmt::format(", down={}, across={}", tuple(tile.down()), tuple(tile.across()));
    return fmt::format("T.tile({}, {}{})", element(e->buffer, tile.origin()), list(e->args.last(2)), steps);
  }
  case Op::Call: return fmt::format("Module.{}({})", e->name, list(e->args));
  case Op::Print:
    return fmt::format("T.{}({}{}{})", name, inQuotes(e->name), e->args.empty() ? "" : ", ", list(e->args));
  case Op::Cast:
  case Op::Reinterpret: return fmt::format("T.{}(\"{}\", {})", name, e->type.name(), list(e->args));
  case Op::Ramp:
  case Op::Broadcast: return fmt::format("T.{}({}, {})", name, list(e->args), e->type.lanes);
  case Op::Let: {
    std::string bindings;
    for (size_t i = 0; i + 1 < e->args.size(); i += 2) {
      const std::string value = text(e->args[i + 1]);
      bindings += fmt::format("{}{}: {}", i == 0 ? "" : ", ", declare(e->args[i]), value);
    }
    return fmt::format("T.Let({}, where={{{}}})", text(e->args.back()), bindings);
  }
  default: return fmt::format("T.{}({})", name, list(e->args));
  }
}

void ExprPrinter::append(std::string& out, Expr e, int context) {
  if (e->op == Op::Const) {
    out += constantText(e->scalar(), true);
    return;
  }
  if (e->op == Op::Var) {
    const auto found = names_.find(e);
    out += found == names_.end() ? e->name : found->second;
    return;
  }
  const Infix infix = e->op == Op::Not ? Infix{"not ", kNotPrecedence} : infixOf(e);
  if (infix.precedence == 0) {
    out += callText(e);
    return;
  }
  const bool needsBrackets = infix.precedence < context;
  out += needsBrackets ? "(" : "";
  if (e->args.size() == 2 && e->args[0]->op == Op::Const && e->args[1]->op == Op::Const)
    out += constantText(e->args[0]->scalar(), false); // Two bare literals would be Python's to compute.
  else if (e->args.size() == 2)
    append(out, e->args[0], infix.precedence + (infix.precedence == kComparisonPrecedence ? 1 : 0));
  out += infix.symbol;
  append(out, e->args.back(), infix.precedence + 1);
  out += needsBrackets ? ")" : "";
}

std::string print(Expr e) { return ExprPrinter().text(e); }

} // namespace tirc
