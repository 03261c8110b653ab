#include "Parse/Tir/Readers/LoopReader.h"

#include "Parse/Tir/Readers/ExpressionReader.h"
#include "Parse/Tir/Readers/ListReader.h"
#include "Parse/Tir/Readers/StatementReader.h"
#include "Parse/Tir/Shapes.h"

namespace tirc {

Value LoopReader::openLoop(std::string_view name, Value range, Expr step, LoopInfo loop) {
  Expr min = range.items[0].expr;
  Expr extent = range.items[1].expr;
  const auto settled = [&](Expr e) { return e->has(kIsStateful | kHasLetExpr) ? code_.defineLet("bound", e) : e; };
  min = settled(min);
  if (step != nullptr && !isConstant(step, 1)) {
    if (isConstant(step, 0))
      fail(b.location, "a loop's step cannot be zero");
    step = settled(step);
    extent = b.mul(b.floorDiv(b.mul(extent, -1), step), -1);
  }
  const Expr counter = b.var(name, extent->type);
  code_.openScope([this, counter, extent, loop](Stmt body) { return b.forLoop(counter, extent, body, loop); });
  const Expr value = b.add(step != nullptr ? b.mul(counter, step) : counter, min);
  const Expr var = value == counter ? counter : code_.defineLet(name, value);
  loopRanges_[var] = std::move(range);
  code_.place.isInLoop = loop.kind == LoopKind::Serial || loop.kind == LoopKind::Unrolled;
  const bool isThread = loop.kind == LoopKind::Thread;
  code_.place.loops.push_back({isThread ? kAxisNames[indexOf(loop.axis)] : name, var, isThread});
  if (isThread) {
    code_.noteThreadAxes(var, maskOf(loop.axis));
    code_.place.isInThread = code_.place.isInThread || isThreadAxis(loop.axis);
  }
  return Value::of(var);
}

LoopInfo LoopReader::loopInfo(std::string_view kind, const Arguments& args, size_t firstOption) {
  constexpr std::array<std::string_view, 5> kKinds{"serial", "parallel", "vectorized", "unroll", "thread_binding"};
  // Earlier versions printed tile operations as "cooperative" loops, which mean what serial ones do.
  const auto found = std::ranges::find(kKinds, kind == "range" || kind == "cooperative" ? "serial" : kind);
  if (found == kKinds.end())
    fail(args.location, "a loop runs over range, T.grid or T.serial and its like, not over '{}'{}", kind,
         suggestion(kind, kKinds));
  LoopInfo loop{static_cast<LoopKind>(found - kKinds.begin())};
  if (loop.kind == LoopKind::Thread)
    loop.axis = axisNamed(evaluate(args.at(firstOption, "thread")));
  if (const Syntax* unroll = args.find("unroll"); unroll != nullptr && loop.kind == LoopKind::Serial)
    loop.kind = evaluate(*unroll).asConstant() != 0 ? LoopKind::Unrolled : LoopKind::Serial;
  const Syntax* annotations = args.find("annotations");
  for (size_t i = 0; annotations != nullptr && annotations->is(SyntaxKind::Dict) && i < annotations->parts.size();
       i += 2)
    if ((*annotations)[i].text == "pragma_auto_unroll_max_step")
      loop.unrollSteps =
          static_cast<uint16_t>(std::clamp<int64_t>(evaluate((*annotations)[i + 1]).asConstant(), 0, UINT16_MAX));
  return loop;
}

void LoopReader::defineLoopName(const Syntax& target, Value value) {
  if (!target.is(SyntaxKind::Name))
    fail(target.location, "a loop's variable must be a name");
  if (const Value* outer = names_.find(target.text); outer != nullptr && !sizes_.isUnbound(outer->expr))
    names_.noteShadowing(target.text, target.location);
  names_.define(target.text, std::move(value));
}

/// `for x in list` is a loop over its positions, and `for x, y in list` takes the items of each row.
void LoopReader::loopOverList(const Syntax& s) {
  Value list = evaluate(s[1]);
  if (!list.is(Kind::List))
    fail(s[1].location, "a loop runs over a list, range, T.grid or T.serial and its like");
  code_.settle("item", list);
  if (list.items.empty())
    return;
  code_.emit(code_.scoped([&] {
    const Value range = Value::range(b.integer(0), b.integer(std::ssize(list.items)));
    const Value position = Value::of(openLoop("position", range, nullptr, {}).expr, s[1].location);
    const Value item = read_.lists.itemAt(list, position, "table");
    const auto define = [&](const Syntax& target, Value value) {
      code_.settle(target.text, value);
      defineLoopName(target, std::move(value));
    };
    if (!s[0].is(SyntaxKind::Tuple))
      define(s[0], item);
    else if (!item.is(Kind::Buffer) || !isConstant(shapeOf(item)[0], std::ssize(s[0].parts)))
      fail(s.location, "each item of this list must hold {} constants", s[0].parts.size());
    for (size_t i = 0; s[0].is(SyntaxKind::Tuple) && i < s[0].parts.size(); ++i)
      define(s[0][i], read_.lists.tableItem(item, Value::of(b.integer(static_cast<int64_t>(i)))));
    read_.statements.statements(s[2]);
  }));
}

void LoopReader::forLoop(const Syntax& s) {
  if (!s[1].is(SyntaxKind::Call))
    return loopOverList(s);
  const Arguments args(s[1]);
  const std::string_view kind = s[1].headName();
  const auto targets = s[0].is(SyntaxKind::Tuple) ? s[0].parts : s.parts.first(1);
  std::vector<Value> ranges;
  LoopInfo loop;
  Expr step = nullptr;
  if (kind == "grid") {
    args.allow(SIZE_MAX, {"dtype"});
    for (const Value& extent : evaluateAll(args.positional)) {
      const bool hasStart = extent.is(Kind::List) && extent.items.size() == 2;
      ranges.push_back(hasStart ? read_.expressions.rangeOf(
                                      extent.items[0], typer_.binary("+", extent.items[0], extent.items[1], s.location))
                                : read_.expressions.rangeOf(extent));
    }
  } else {
    args.allow(3, {"start", "stop", "step", "thread", "annotations", "unroll", "dtype"});
    const bool hasStop = args.find(1, "stop") != nullptr && !args.at(1, "stop").is(SyntaxKind::String);
    loop = loopInfo(kind, args, hasStop ? 2 : 1);
    const Value first =
        args.find(0, "start") != nullptr || !hasStop ? evaluate(args.at(0, "start")) : Value{.kind = Kind::Int};
    ranges.push_back(hasStop ? read_.expressions.rangeOf(first, evaluate(args.at(1, "stop")))
                             : read_.expressions.rangeOf({.kind = Kind::Int}, first));
    if (const Syntax* stride = args.find(loop.kind == LoopKind::Thread ? SIZE_MAX : 2, "step"))
      step = index(*stride);
  }
  // One target may take a list of variables: `*rest`, or a name that stands alone.
  auto several = std::ranges::find(targets, SyntaxKind::Starred, &Syntax::kind);
  if (s[0].is(SyntaxKind::Name) && ranges.size() > 1)
    several = targets.begin();
  if (several == targets.end() ? ranges.size() != targets.size() : ranges.size() + 1 < targets.size())
    fail(s.location, "{} loop variables are given {} ranges", targets.size(), ranges.size());
  code_.emit(code_.scoped([&] {
    std::vector<std::pair<const Syntax*, Value>> named;
    size_t next = 0;
    for (auto target = targets.begin(); target != targets.end(); ++target) {
      const Syntax* name = target == several && (*target)->is(SyntaxKind::Starred) ? (*target)->parts[0] : *target;
      Value vars{.kind = Kind::List};
      for (size_t count = target == several ? ranges.size() + 1 - targets.size() : 1; count > 0; --count)
        vars.items.push_back(typedLoop(name->text, ranges[next++], step, loop, args.find("dtype")));
      named.emplace_back(name, target == several ? vars : vars.items[0]);
    }
    for (auto& [name, value] : named)
      defineLoopName(*name, std::move(value));
    read_.statements.statements(s[2]);
  }));
}

/// Loops count in int32 or int64, so a variable of another type is a cast of the counter.
Value LoopReader::typedLoop(std::string_view name, const Value& range, Expr step, LoopInfo loop, const Syntax* dtype) {
  if (dtype == nullptr)
    return openLoop(name, range, step, loop);
  const DataType type = evaluate(*dtype).asType();
  if (!type.isInteger() || type.isVector())
    fail(dtype->location, "a loop's variable must be an integer, not {}", type.name());
  const DataType counted = type.bits == 64 ? kInt64 : kInt32;
  const Value typed = Value::range(b.cast(counted, range.items[0].expr), b.cast(counted, range.items[1].expr));
  const Expr counter = openLoop(name, typed, step != nullptr ? b.cast(counted, step) : nullptr, loop).expr;
  // The name is given the cast itself, which an index then undoes.
  const Expr var = b.cast(type, counter);
  loopRanges_[var] = typed;
  return Value::of(var);
}

Value LoopReader::launch(const Syntax& thread, std::string_view tag, const Value& extent) {
  const Axis axis = axisNamed({.kind = Kind::String, .location = thread.location, .text = tag});
  const bool isNamed = thread.is(SyntaxKind::Name);
  Value var = openLoop(isNamed ? thread.text : takeName("thread"),
                       read_.expressions.rangeOf({.kind = Kind::Int}, extent), nullptr, LoopInfo::thread(axis));
  var.text = tag; // So that the name can be launched again inside.
  if (isNamed)
    names_.define(thread.text, var);
  return var;
}

Value LoopReader::launchThread(std::string_view name, const Arguments& args) {
  const Syntax& thread = args.at(0, "thread");
  const Value given = evaluate(thread);
  if (name == "env_thread") {
    axisNamed(given);
    return {.kind = Kind::Thread, .text = given.text};
  }
  args.allow(2, {"thread", "extent"});
  if (given.text.empty())
    given.mismatch("a thread axis");
  const Syntax unnamed{SyntaxKind::String, thread.location, {}, {}};
  return launch(given.is(Kind::String) ? unnamed : thread, given.text, evaluate(args.at(1, "extent")));
}

Value LoopReader::threadIds(std::string_view name, const Arguments& args) {
  constexpr int kWarpSize = 32;
  const Value extents = evaluate(args.at(0, "extents"));
  if (extents.asList().empty() || extents.asList().size() > (name == "cta_id" || name == "thread_id" ? 3U : 1U))
    fail(extents.location, "T.{} does not support {} extents", name, extents.asList().size());
  if (name == "lane_id" && code_.place.isInThread)
    return Value::of(b.apply(Op::WarpLane, {b.integer(kWarpSize)}));
  Value ids{.kind = Kind::List};
  for (const Value& extent : extents.asList()) {
    const Axis axis = (name == "cta_id" ? kBlockAxes : kThreadAxes)[ids.items.size()];
    const int scale = name == "warp_id" ? kWarpSize : 1;
    const Value range = read_.expressions.rangeOf(Value::of(b.mul(typer_.toIndex(extent), scale)));
    ids.items.push_back(
        Value::of(b.floorDiv(openLoop(takeName("id"), range, nullptr, LoopInfo::thread(axis)).expr, scale)));
  }
  return ids.items.size() == 1 ? ids.items[0] : ids;
}

Value LoopReader::attribute(std::string_view name, const Arguments& args) {
  if (name == "attr" && args.positional.size() == 1) // A dict of annotations.
    return {};
  const std::string_view key = name == "attr" ? evaluate(args.at(1, "attr_key")).asString() : "target";
  if (key == "thread_extent" || key == "virtual_thread") {
    const Syntax& node = args.at(0, "node");
    if (!node.is(SyntaxKind::Call))
      return launch(node, evaluate(node).text, evaluate(args.at(2, "value")));
    const Arguments iterVar(node);
    launch(iterVar.at(0, "v"), evaluate(iterVar.at(3, "thread_tag")).asString(), evaluate(args.at(2, "value")));
  } else if (key == "reduce_scope") {
    code_.place.reducer = evaluate(args.at(0, "node"));
  } else if (key == "target" || key == "device_scope") {
    code_.place.isInLoop = false;
    code_.openScope([this](Stmt body) { return b.region(body); });
  }
  return {};
}

Value LoopReader::rangeOfVariable(const Value& variable) const {
  const auto found = loopRanges_.find(variable.expr);
  if (found == loopRanges_.end())
    variable.mismatch("a loop's variable");
  return found->second;
}

} // namespace tirc
