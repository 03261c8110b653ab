#include "Parse/Tir/Readers/StatementReader.h"

#include "Parse/Tir/Readers/BindingReader.h"
#include "Parse/Tir/Readers/BlockReader.h"
#include "Parse/Tir/Readers/BranchReader.h"
#include "Parse/Tir/Readers/ExpressionReader.h"
#include "Parse/Tir/Readers/HelperReader.h"
#include "Parse/Tir/Readers/LoopReader.h"
#include "Parse/Tir/Readers/PrintReader.h"

namespace tirc {
namespace {

/// The expression that a statement evaluates first, once and whatever happens; null if there is none.
const Syntax* wholeValueOf(const Syntax& s) {
  switch (s.kind) {
  case SyntaxKind::Assign: return s.parts[2];
  case SyntaxKind::Expression:
  case SyntaxKind::Return:
  case SyntaxKind::If:
  case SyntaxKind::With: return s.parts[0];
  default: return nullptr;
  }
}

void appendText(const Value& message, std::string& out) {
  out += message.text;
  if (message.is(Value::Kind::List) && message.items.size() == 2 && message.items[1].is(Value::Kind::List))
    return appendText(message.items[1], out); // The first is the kind of Python exception.
  for (const Value& part : message.items)
    appendText(part, out);
}

} // namespace

void StatementReader::statements(const Syntax& suite) {
  for (const Syntax* s : suite.parts) {
    b.location = s->location;
    context_.pendingNames.clear();
    statement(*s);
    if (read_.helpers.hasReturnedFromHelper())
      return;
  }
}

void StatementReader::statement(const Syntax& s) {
  read_.expressions.noteWholeValue(wholeValueOf(s));
  switch (s.kind) {
  case SyntaxKind::Expression: {
    const Value value = evaluate(s[0]);
    return forEachLeaf(value, [&](const Value& leaf) {
      if (leaf.has(kHasEffect))
        code_.emit(b.stmt(StmtKind::Evaluate, {leaf.expr}));
    });
  }
  case SyntaxKind::Assign: return read_.bindings.assignment(s);
  case SyntaxKind::Update: return read_.bindings.update(s);
  case SyntaxKind::For: return read_.loops.forLoop(s);
  case SyntaxKind::While:
    return code_.emit(code_.scoped([&] {
      const Expr condition = typer_.toScalarCondition(evaluate(s[0]));
      code_.openScope([this, condition](Stmt body) { return b.whileLoop(condition, body); });
      code_.place.isInLoop = true;
      statements(s[1]);
    }));
  case SyntaxKind::If: return read_.branches.branch(s);
  case SyntaxKind::With:
    if (const std::string_view name = s[0].headName();
        s[0].is(SyntaxKind::Call) && (name == "block" || name == "sblock"))
      return read_.blocks.block(Arguments(s[0]), s[2]);
    if (s[0].headName() == "init")
      return read_.blocks.init(s);
    return code_.emit(code_.scoped([&] {
      read_.bindings.bindContext(s);
      statements(s[2]);
    }));
  // T.ret, T.break_loop and their like have other texts. In a helper they leave the caller's function or loop.
  case SyntaxKind::Return:
    return read_.helpers.isInHelper() && s.text == "return" ? read_.helpers.returnFromHelper(s) : returnFromFunction(s);
  case SyntaxKind::Assert: return assertion(s[0], s.parts[1]);
  case SyntaxKind::Print: return read_.prints.print(s[0]);
  case SyntaxKind::Break:
  case SyntaxKind::Continue:
    if (!code_.place.isInLoop && !(s.text.ends_with("_loop") && read_.helpers.wasCalledInLoop()))
      fail(s.location, "'{}' must stand in a serial loop, with no thread binding or block between", s.text);
    return code_.emit(b.stmt(s.is(SyntaxKind::Break) ? StmtKind::Break : StmtKind::Continue));
  default:
    if (s[0].headName() != "macro" && s[0].headName() != "inline")
      fail(s.location, "a function inside a function must be marked @T.macro or @T.inline");
    names_.define(s.text,
                  {.kind = Kind::Macro, .integer = static_cast<int64_t>(names_.currentFrame()) + 1, .syntax = &s});
  }
}

void StatementReader::returnFromFunction(const Syntax& s) {
  const Value value = s.parts[0] != nullptr ? evaluate(s[0]) : Value{};
  if (!value.is(Kind::None) && !context_.function->returnType.isVoid())
    return code_.emit(b.stmt(StmtKind::Return, {typer_.toType(value, context_.function->returnType)}));
  if (!value.is(Kind::None) && !(value.isNumber() && isConstant(typer_.toExpr(value), 0))) // 0 is TVM's "no error".
    fail(s.location, "'{}' returns a value, but has no return type; add one such as '-> T.int32'",
         context_.function->name);
  code_.emit(b.stmt(StmtKind::Return));
}

void StatementReader::assertion(const Syntax& condition, const Syntax* message) {
  std::string text;
  if (message != nullptr)
    appendText(evaluate(*message), text);
  code_.emit(b.assertion(typer_.toScalarCondition(evaluate(condition)), text.empty() ? "assertion failed" : text));
}

Value StatementReader::simpleStatement(std::string_view name, const Arguments& args) {
  const auto as = [&](SyntaxKind kind, const Syntax* part) {
    const std::array parts{part};
    statement(Syntax{kind, args.location, name, parts});
  };
  if (name == "evaluate") {
    as(SyntaxKind::Expression, &args.at(0, "value"));
  } else if (name == "ret" || name == "Return" || name == "thread_return") {
    as(SyntaxKind::Return, args.find(0, "value"));
  } else if (name == "break_loop" || name == "continue_loop") {
    as(name == "break_loop" ? SyntaxKind::Break : SyntaxKind::Continue, nullptr);
  } else if (name == "Assert") {
    assertion(args.at(0, "condition"), args.find(1, "message"));
  } else if (name == "assume") {
    if (const Expr fact = typer_.toScalarCondition(evaluate(args.at(0, "cond"))); !fact->has(kIsStateful))
      code_.emit(b.stmt(StmtKind::Assume, {fact}));
  } else if (name == "where") {
    read_.blocks.blockPredicate(args);
  } else if (name == "buffer_store") {
    const std::array parts{&args.at(0, "buffer"), &args.at(2, "indices")};
    read_.bindings.assign(Syntax{SyntaxKind::Subscript, args.location, {}, parts}, evaluate(args.at(1, "value")));
  } else {
    const Value scope = evaluate(args.at(0, "storage_scope"));
    if (scope.asString() != "warp" && scope.text != "shared" && scope.text != "shared.dyn")
      fail(scope.location,
           R"(a barrier of scope "{}" is not supported: Vulkan has only "shared" and "warp"; split the kernel)",
           scope.text);
    code_.emit(b.barrier(scope.text == "warp" ? BarrierScope::Subgroup : BarrierScope::Workgroup));
  }
  return {};
}

} // namespace tirc
