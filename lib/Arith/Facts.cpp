// Recording facts, and deciding conditions from them.

#include "Arith/Facts.h"

namespace tirc {
namespace {

bool isScalarInteger(Expr e) { return e->type.isInteger() && !e->type.isVector(); }

/// Sums of such numbers cannot wrap in a Linear's own 64 bits.
bool isModest(const Linear& sum) {
  constexpr uint64_t kLimit = uint64_t{1} << 61U;
  return magnitude(sum.constant) < kLimit &&
         std::ranges::all_of(sum.terms, [](const Term& term) { return magnitude(term.coefficient) < kLimit; });
}

} // namespace

Facts::Scope::~Scope() {
  if (facts_.undo_.size() == ranges_ && facts_.inequalities_.size() == inequalities_)
    return;
  for (; facts_.undo_.size() > ranges_; facts_.undo_.pop_back()) {
    const auto& [e, earlier] = facts_.undo_.back();
    facts_.ranges_[e] = earlier;
  }
  facts_.inequalities_.erase(facts_.inequalities_.begin() + static_cast<ptrdiff_t>(inequalities_),
                             facts_.inequalities_.end());
  facts_.noteChange();
}

void Facts::noteChange() {
  ++version_;
  cache_.clear();
}

void Facts::declare(Expr var) {
  if (uint32_t& rank = ranks_[var]; rank == 0)
    rank = ++declared_;
}

uint32_t Facts::rank(Expr e) const {
  if (e->op == Op::Var)
    return ranks_.at(e);
  uint32_t latest = e->has(kIsStateful) ? UINT32_MAX : 0;
  for (size_t i = 0; i < e->args.size() && latest != UINT32_MAX; ++i)
    latest = std::max(latest, rank(e->args[i]));
  return latest;
}

void Facts::restrict(Expr e, Interval range) {
  if (e->has(kIsStateful) || e->op == Op::Const)
    return;
  std::optional<Interval>& known = ranges_[e];
  undo_.emplace_back(e, known);
  // Contradictory facts mean dead code, where the earlier one will do.
  if (!known || known->overlaps(range))
    known = known ? known->meet(range) : range;
  noteChange();
}

void Facts::defineLet(Expr var, Expr value) {
  declare(var);
  if (isScalarInteger(var))
    restrict(var, bounds(value));
  else if (var->type == kBool)
    if (const std::optional<bool> known = decide(value))
      restrict(var, Interval::point(*known ? 1 : 0));
}

void Facts::defineLoop(Expr var, Expr extent) {
  declare(var);
  const int64_t most = bounds(extent).hi;
  if (var->type == kUInt64 && most == kInt64Max)
    return;
  restrict(var, {0, std::max<int64_t>(most, 1) - 1});
  if (extent->op != Op::Const)
    assumeAtMost(var, extent, -1);
}

void Facts::learnFrom(Stmt s) {
  if (s->kind == StmtKind::Let)
    defineLet(s->var(), s->value());
  else if (s->kind == StmtKind::Assume || s->kind == StmtKind::Assert)
    assume(s->condition());
}

/// Records `a <= b + slack`.
void Facts::assumeAtMost(Expr a, Expr b, int64_t slack) {
  if (a->has(kIsStateful) || b->has(kIsStateful))
    return;
  if (a->type == kUInt64 && (bounds(a).lo < 0 || bounds(b).lo < 0))
    return;
  const Linear left = exactLinear(a);
  const Linear right = exactLinear(b);
  if (!isModest(left) || !isModest(right))
    return;
  Linear excess = left.minus(right);
  excess.constant -= slack;
  if (excess.terms.size() == 1) {
    const auto [atom, coefficient] = excess.terms[0];
    restrict(atom, coefficient > 0 ? Interval{kInt64Min, floorDiv(-excess.constant, coefficient)}
                                   : Interval{ceilDiv(excess.constant, -coefficient), kInt64Max});
  } else if (!excess.isConstant()) {
    inequalities_.push_back(std::move(excess));
    noteChange();
  }
}

void Facts::assume(Expr condition, bool holds) {
  if (condition->type != kBool)
    return;
  const Op op = condition->op;
  if (op == Op::Not) {
    assume(condition->args[0], !holds);
  } else if (op == (holds ? Op::And : Op::Or)) {
    assume(condition->args[0], holds);
    assume(condition->args[1], holds);
  } else {
    if (familyOf(op) == OpFamily::Comparison && isScalarInteger(condition->args[0])) {
      const Expr a = condition->args[0];
      const Expr b = condition->args[1];
      if (op == Op::Lt || op == Op::Le) {
        assumeAtMost(holds ? a : b, holds ? b : a, holds == (op == Op::Lt) ? -1 : 0);
      } else if (holds == (op == Op::Eq)) {
        assumeAtMost(a, b, 0);
        assumeAtMost(b, a, 0);
      }
    }
    restrict(condition, Interval::point(holds ? 1 : 0));
  }
}

Interval Facts::difference(Expr a, Expr b) {
  const Interval left = bounds(a);
  const Interval right = bounds(b);
  if (a->type == kUInt64 && (left.lo < 0 || right.lo < 0))
    return {};
  if (b->op == Op::Const || a->op == Op::Const || a->has(kHasEffect) || b->has(kHasEffect))
    return left - right;
  const Linear x = exactLinear(a);
  const Linear y = exactLinear(b);
  return isModest(x) && isModest(y) ? bounds(x.minus(y)).meet(left - right) : left - right;
}

std::optional<bool> Facts::decideComparison(Expr condition) {
  if (!isScalarInteger(condition->args[0]))
    return std::nullopt;
  const Interval gap = difference(condition->args[0], condition->args[1]);
  if (condition->op == Op::Lt || condition->op == Op::Le) {
    const int64_t most = condition->op == Op::Lt ? -1 : 0;
    return gap.hi <= most || gap.lo > most ? std::optional(gap.hi <= most) : std::nullopt;
  }
  const bool differ = gap.lo > 0 || gap.hi < 0;
  return differ || gap.isPoint() ? std::optional(differ == (condition->op == Op::Ne)) : std::nullopt;
}

std::optional<bool> Facts::decide(Expr condition) {
  if (condition->type != kBool)
    return std::nullopt;
  if (condition->op == Op::Const)
    return condition->bits != 0;
  if (const std::optional<Interval> known = ranges_.at(condition))
    return known->lo != 0;
  if (familyOf(condition->op) == OpFamily::Comparison)
    return decideComparison(condition);
  if (familyOf(condition->op) != OpFamily::Logical)
    return std::nullopt;
  const std::optional<bool> first = decide(condition->args[0]);
  if (condition->op == Op::Not)
    return first ? std::optional(!*first) : std::nullopt;
  const bool decisive = condition->op == Op::Or;
  if (first == decisive)
    return decisive;
  const std::optional<bool> second = decide(condition->args[1]);
  return first || second == decisive ? second : std::nullopt;
}

} // namespace tirc
