// A helper's body is read again at each call, so its arguments may be anything, but it means what a function does. Its
// returns become a value or a variable, and its statements run where the call is evaluated, and only there:
//
//   C[i] = bump(B, i) if i < 2 else 0     ->     if i < 2:
//                                                    B[i] = B[i] + 1
//                                                    chosen = 1
//                                                else:
//                                                    chosen = 0
//                                                C[i] = chosen

#include "Parse/Tir/Readers/HelperReader.h"

#include "IR/Jumps.h"
#include "IR/Rewriter.h"
#include "IR/Walk.h"
#include "Parse/Tir/Readers/BindingReader.h"
#include "Parse/Tir/Readers/StatementReader.h"
#include "Support/Limits.h"

#include <numeric>

namespace tirc {
namespace {

/// The text of a Return that leaves a helper. Its expression is its position in `HelperCall::returned`.
constexpr std::string_view kHelperReturn = "helper";
/// The callee of a Call that stands for a helper's statements. Its argument is its position among the deferred calls.
constexpr std::string_view kDeferredCall = "<helper>";
/// A larger argument is computed once, so that nested calls do not multiply it.
constexpr uint32_t kLargestRepeatedArgument = 64;

bool isHelperReturn(Stmt s) { return s->kind == StmtKind::Return && s->text == kHelperReturn; }

size_t positionIn(Expr constant) { return static_cast<size_t>(constant->bits); }

/// False only where the syntax shows that nothing is assigned, and nothing but intrinsics without effects is called.
bool mayWrite(const Syntax& syntax, std::string_view tirAlias) {
  if (syntax.is(SyntaxKind::Assign) || syntax.is(SyntaxKind::Update) || syntax.is(SyntaxKind::Expression))
    return true;
  if (const std::string_view name = syntax.headName();
      syntax.is(SyntaxKind::Call) &&
      (syntax.rootName() != tirAlias || name.starts_with("atomic") || name.starts_with("call_")))
    return true;
  return std::ranges::any_of(syntax.parts,
                             [&](const Syntax* part) { return part != nullptr && mayWrite(*part, tirAlias); });
}

/// Whether running `code` matters beyond the names that it defines.
bool hasOutwardEffect(Stmt code) {
  VarSet own;
  bool storesOutside = false;
  forEachStmt(code, [&](Stmt s) {
    if (s->kind == StmtKind::Alloc)
      own.insert(s->buffer->data);
    storesOutside |= s->kind == StmtKind::Store && !own.contains(s->buffer->data);
  });
  return storesOutside || code->has(kHasEffect | kHasAssert | kHasBarrier | kHasAllreduce | kHasLaunch | kHasReturn |
                                    kHasLoopExit | kHasThreadLoop | kHasRegion);
}

/// The value of code that has only bindings, branches and returns, which the scheduler can then treat as any other
/// expression. Null for other code. `results` has the value of each return.
Expr asExpression(Builder& b, const Stmt& code, Exprs results) {
  const Stmts statements = statementsOf(code);
  std::vector<Expr> parts;
  size_t next = 0;
  for (; next < statements.size() && statements[next]->kind == StmtKind::Let; ++next)
    parts.insert(parts.end(), {statements[next]->var(), statements[next]->value()});
  if (next == statements.size())
    return nullptr;
  const Stmt last = statements[next];
  if (isHelperReturn(last)) {
    parts.push_back(results[positionIn(last->value())]);
  } else if (last->kind == StmtKind::If && std::ranges::any_of(last->children, neverFallsThrough)) {
    std::array<Expr, 2> arms{};
    for (size_t i = 0; i < arms.size(); ++i) {
      const Stmt own = last->children[i];
      arms[i] =
          asExpression(b, neverFallsThrough(own) ? own : b.seq({own, b.seq(statements.subspan(next + 1))}), results);
      if (arms[i] == nullptr)
        return nullptr;
    }
    parts.push_back(b.ifThenElse(last->condition(), arms[0], arms[1]));
  } else {
    return nullptr;
  }
  return parts.size() == 1 ? parts[0] : b.apply(Op::Let, parts);
}

/// Puts each deferred call's statements ahead of the statement that makes it, under whatever guards the call.
class DeferredCallExpander : public Rewriter {
public:
  DeferredCallExpander(Builder& builder, std::span<const std::pair<Stmt, Expr>> calls)
      : Rewriter(builder, kHasCall), calls_(calls) {}

private:
  using Rewriter::visit;

  Expr visit(Expr e) override {
    if (e->op == Op::Let) { // The statements may use its variables.
      for (size_t i = 0; i + 1 < e->args.size(); i += 2)
        emit(b.let(e->args[i], rewrite(e->args[i + 1])));
      return rewrite(e->args.back());
    }
    if (e->op != Op::Call || e->name != kDeferredCall)
      return rewriteParts(e);
    const auto& [code, result] = calls_[positionIn(e->args[0])];
    Cloner cloner(b);
    emit(cloner.rewrite(code));
    return bind(cloner.rewrite(result), "result");
  }

  std::span<const std::pair<Stmt, Expr>> calls_;
};

} // namespace

Value HelperReader::callHelper(const Value& helper, const Arguments& args, bool isWhole) {
  const Syntax& definition = *helper.syntax;
  const Setting depth(context_.expansionDepth, context_.expansionDepth + 1);
  if (context_.expansionDepth > kMaxExpansionDepth || ++context_.expandedNodes > kMaxExpandedNodes)
    fail(args.location, "the macro '{}' is recursive, or expands past the limit", definition.text);
  const std::optional<size_t> home = helper.integer > 0 ? std::optional<size_t>(helper.integer - 1) : std::nullopt;
  std::vector<Value> arguments = helperArguments(definition, args, home);
  const std::optional<size_t> outerNames = isHygienic(definition) ? home : names_.currentFrame();
  HelperCall call{definition.text, code_.place.isInLoop};
  const auto read = [&] {
    const Setting current(helper_, &call);
    const bool hasOwnAlias = definition.location.file != 0 && definition[0].rootName() != definition[0].headName();
    const Setting alias(context_.tirAlias, hasOwnAlias ? definition[0].rootName() : context_.tirAlias);
    const Setting assignments(
        context_.assignments,
        &std::as_const(helperAssignments_.try_emplace(&definition, definition, true).first->second));
    const Setting unnamed(context_.pendingNames, {});
    code_.place.isInLoop = false;
    names_.beginFrame(outerNames);
    defineHelperNames(definition, std::move(arguments), outerNames.has_value());
    read_.statements.statements(definition[3]);
  };
  const Stmt body = code_.scoped(read);
  const Expansion expansion = withoutReturns(expandDeferredCalls(body), call, args.location);
  const Stmts statements = statementsOf(expansion.code);
  if (expansion.result.is(Kind::Expression) && expansion.result.isNumber() &&
      std::ranges::all_of(statements, [](Stmt s) { return s->kind == StmtKind::Let; })) {
    std::vector<Expr> bindings;
    for (const Stmt s : statements)
      bindings.insert(bindings.end(), {s->var(), s->value()});
    return bindings.empty() ? expansion.result : Value::of(withBindings(b, bindings, expansion.result.expr));
  }
  if (!isWhole && !statements.empty())
    return asOperand(expansion, definition.text, args.location);
  code_.emit(expansion.code);
  return expansion.result;
}

/// A default is read among the names around the definition, which are those of the frame `home`.
std::vector<Value> HelperReader::helperArguments(const Syntax& definition, const Arguments& args,
                                                 std::optional<size_t> home) {
  const auto parameters = definition[1].parts;
  std::vector<Value> values = evaluateAll(args.positional);
  if (values.size() > parameters.size())
    fail(args.location, "'{}' takes {} arguments, but is given {}", definition.text, parameters.size(), values.size());
  const auto rest = parameters.subspan(values.size());
  for (const Syntax* keyword : args.keywords())
    if (std::ranges::find(rest, keyword->text, &Syntax::text) == rest.end())
      fail(keyword->location, "'{}' has no parameter named '{}' left to give", definition.text, keyword->text);
  for (const Syntax* parameter : rest) {
    const auto keyword = std::ranges::find(args.keywords(), parameter->text, &Syntax::text);
    const Syntax* given = keyword != args.keywords().end() ? (*keyword)->parts[0] : parameter->parts[1];
    if (given == nullptr)
      fail(args.location, "this call of '{}' lacks its argument '{}'", definition.text, parameter->text);
    const Names::Scope scope(names_);
    if (keyword == args.keywords().end())
      names_.beginFrame(home);
    values.push_back(evaluate(*given));
  }
  return values;
}

/// Numbers are passed by value. One that nothing in the helper can change is left to be computed where it is used.
void HelperReader::defineHelperNames(const Syntax& definition, std::vector<Value> arguments, bool seesCaller) {
  VarSet passedStorage;
  bool hasEffect = false;
  bool reachesAll = seesCaller;
  for (const Value& argument : arguments)
    forEachLeaf(argument, [&](const Value& leaf) {
      if (leaf.is(Kind::Buffer))
        passedStorage.insert(leaf.buffer->data);
      else if (leaf.is(Kind::Expression) && leaf.expr->type.isHandle())
        passedStorage.insert(leaf.expr->op == Op::AddressOf ? leaf.expr->buffer->data : leaf.expr);
      reachesAll |= leaf.is(Kind::Macro);
      hasEffect |= leaf.is(Kind::Expression) && leaf.expr->has(kHasEffect);
    });
  const auto mayChange = [&](Expr e) {
    bool isInReach = reachesAll;
    forEachAccess(e, [&](const Access& access) { isInReach |= passedStorage.contains(access.buffer->data); });
    return e->has(kIsStateful) && (hasEffect || (isInReach && mayWrite(definition[3], context_.tirAlias)));
  };

  for (const std::string_view name : context_.assignments->locals) {
    // Storage that the caller declared as such is written, as a buffer's element would be.
    const Value* outer = names_.find(name);
    if (outer != nullptr && isHygienic(definition) &&
        (outer->buffer == nullptr || read_.bindings.wasMadeByAssignment(outer->buffer)))
      names_.define(name, {});
  }
  // Calls among the arguments are made in the order in which they are written, which keywords may change.
  std::vector<size_t> order(arguments.size());
  std::iota(order.begin(), order.end(), 0);
  if (hasEffect)
    std::ranges::stable_sort(
        order, {}, [&](size_t i) { return std::pair(arguments[i].location.line, arguments[i].location.column); });
  for (const size_t i : order) {
    const Syntax& parameter = definition[1][i];
    forEachLeaf(arguments[i], [&](Value& leaf) {
      const Expr given = leaf.expr;
      if (leaf.is(Kind::Expression) && given->op == Op::AddressOf)
        code_.settle(parameter.text, leaf);
      if (!leaf.is(Kind::Expression) || !leaf.isNumber() ||
          (given->size <= kLargestRepeatedArgument && !mayChange(given)))
        return;
      leaf.expr = code_.defineLet(parameter.text, given);
      if (given->op == Op::Load)
        passedLoads_[leaf.expr] = given;
    });
    if (context_.assignments->isVariable(parameter, arguments[i].isVector())) {
      names_.define(parameter.text, {});
      read_.bindings.assignName(parameter, std::move(arguments[i]), std::nullopt);
    } else {
      names_.define(parameter.text, std::move(arguments[i]));
    }
  }
}

void HelperReader::returnFromHelper(const Syntax& s) {
  if (std::ssize(helper_->returned) == kMaxNesting)
    fail(s.location, "'{}' has too many returns: the limit is {}", helper_->name, kMaxNesting);
  Value value = s.parts[0] != nullptr ? evaluate(s[0]) : Value{.location = s.location};
  bool hasCall = false;
  forEachLeaf(value, [&](const Value& leaf) { hasCall |= leaf.is(Kind::Expression) && leaf.expr->has(kHasCall); });
  forEachLeaf(value, [&](Value& leaf) {
    if (hasCall && leaf.is(Kind::Expression) && leaf.expr->type.isVoid()) {
      code_.emit(b.stmt(StmtKind::Evaluate, {leaf.expr}));
      leaf = {.location = leaf.location};
    } else if (hasCall && leaf.is(Kind::Expression) && leaf.expr->has(kIsStateful)) {
      leaf.expr = code_.defineLet("result", leaf.expr);
    }
  });
  const Expr position = b.integer(std::ssize(helper_->returned));
  helper_->returned.push_back(std::move(value));
  code_.emit(b.stmt({.kind = StmtKind::Return, .exprs = {&position, 1}, .text = kHelperReturn}));
}

/// What follows such a return is never read, so it need not make sense for these arguments.
bool HelperReader::hasReturnedFromHelper() const {
  const Stmt last = helper_ != nullptr ? code_.lastStatement() : nullptr;
  return last != nullptr && isHelperReturn(last);
}

HelperReader::Expansion HelperReader::withoutReturns(Stmt body, const HelperCall& call, Location where) {
  const std::vector<Value>& returned = call.returned;
  const Stmts statements = statementsOf(body);
  if (returned.empty())
    return {body, {}};
  if (returned.size() == 1 && !statements.empty() && isHelperReturn(statements.back()))
    return {b.seq(statements.first(statements.size() - 1)), returned[0]};

  // Each return gives nothing, a number, or a tuple of numbers. The result has one variable for each number.
  const Value& first = returned[0];
  const size_t count = first.is(Kind::None) ? 0 : first.asList().size();
  for (const Value& value : returned)
    if (value.is(Kind::None) != first.is(Kind::None) || value.is(Kind::List) != first.is(Kind::List) ||
        value.asList().size() != first.asList().size())
      fail(value.location, "the returns of '{}' must all give the same number of values", call.name);
  if (count != 0 && !neverFallsThrough(body))
    fail(where, "'{}' returns a value on some paths, but may reach its end without one", call.name);
  std::vector<std::vector<Expr>> results(count);
  for (size_t i = 0; i < count; ++i) {
    std::vector<Value> alternatives;
    for (const Value& value : returned)
      alternatives.push_back(value.asList()[i]);
    const auto isTyped = [](const Value& value) { return value.is(Kind::Expression) && !value.expr->type.isBool(); };
    const DataType type = typer_.commonType(alternatives, std::ranges::any_of(alternatives, isTyped), where);
    for (const Value& value : alternatives)
      results[i].push_back(typer_.toType(value, type));
  }
  if (const Expr value = count == 1 && !first.is(Kind::List) ? asExpression(b, body, results[0]) : nullptr)
    return {b.nothing(), Value::of(value)};

  std::vector<Stmt> code;
  std::vector<const Buffer*> variables;
  Value tuple{.kind = Kind::List};
  for (const std::vector<Expr>& alternatives : results) {
    const Buffer* variable = variables.emplace_back(b.newVariable("result", alternatives[0]->type));
    code.insert(code.end(), {b.alloc(variable), b.store(variable, {}, b.integer(0, variable->type))});
    tuple.items.push_back(Value::of(b.load(variable, {})));
  }
  const Buffer* hasReturned = b.newVariable("returned", kBool);
  code.insert(code.end(), {b.alloc(hasReturned), b.store(hasReturned, {}, b.boolean(false))});
  const Stmt withoutExits = withoutJumps(b, body, kHasReturn, hasReturned, [&](Stmt jump) {
    if (!isHelperReturn(jump))
      return jump;
    std::vector<Stmt> stores;
    for (size_t i = 0; i < count; ++i)
      stores.push_back(b.store(variables[i], {}, results[i][positionIn(jump->value())]));
    return b.seq(stores);
  });
  // Those that are left stand under a thread binding of the helper's own, and end their thread.
  const auto endThread = [&](Stmt s) { return isHelperReturn(s) ? b.stmt(StmtKind::Return) : s; };
  const Setting location(b.location, b.location);
  code.push_back(mapStmts(b, withoutExits, endThread, kHasReturn));
  if (first.is(Kind::List))
    return {b.seq(code), tuple};
  return {b.seq(code), count == 0 ? Value{} : tuple.items[0]};
}

/// For a call inside a larger expression, which may evaluate it after other operands, many times, or not at all.
Value HelperReader::asOperand(const Expansion& expansion, std::string_view helper, Location where) {
  Value result = expansion.result;
  if (hasOutwardEffect(expansion.code)) {
    if (!result.isNumber())
      fail(where, "'{}' has effects and gives no single number, so it must be called in a statement of its own",
           helper);
    return Value::of(deferCall(expansion.code, typer_.toExpr(result)));
  }
  bool givesStorage = false;
  forEachLeaf(result, [&](const Value& leaf) {
    givesStorage |= leaf.is(Kind::Buffer) || (leaf.is(Kind::Expression) && !leaf.isNumber());
  });
  if (givesStorage) { // Its declarations must be in scope wherever it is used.
    code_.emit(expansion.code);
    return result;
  }
  forEachLeaf(result, [&](Value& leaf) {
    if (leaf.is(Kind::Expression) && leaf.expr->op != Op::Const)
      leaf.expr = deferCall(expansion.code, leaf.expr);
  });
  return result;
}

Expr HelperReader::deferCall(Stmt code, Expr result) {
  deferredCalls_.emplace_back(code, result);
  return b.call(kDeferredCall, result->type, {b.integer(std::ssize(deferredCalls_) - 1)});
}

Stmt HelperReader::expandDeferredCalls(Stmt code) {
  return deferredCalls_.empty() ? code : DeferredCallExpander(b, deferredCalls_).rewrite(code);
}

void HelperReader::substituteInDeferredCalls(size_t first, Expr var, Expr value) {
  for (auto& [code, result] : std::span(deferredCalls_).subspan(first)) {
    Rewriter rewriter(b);
    rewriter.replace(var, value);
    code = rewriter.rewrite(code);
    result = rewriter.rewrite(result);
  }
}

Stmt HelperReader::finishFunction(Stmt body) {
  body = expandDeferredCalls(body);
  deferredCalls_.clear();
  return body;
}

} // namespace tirc
