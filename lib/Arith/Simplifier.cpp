#include "Arith/Simplifier.h"

#include "Support/Limits.h"

namespace tirc {
namespace {

/// Larger values stay bound to their variable, so that a chain of bindings cannot grow without end.
constexpr uint32_t kLargestInlinedValue = 48;

bool isRing(Expr e) {
  return (e->op == Op::Add || e->op == Op::Sub || e->op == Op::Mul) && e->type.isInteger() && !e->type.isVector();
}

void appendFactors(Expr e, std::vector<Expr>& factors) {
  if (e->op != Op::Mul) {
    factors.push_back(e);
    return;
  }
  appendFactors(e->args[0], factors);
  appendFactors(e->args[1], factors);
}

} // namespace

Expr Simplifier::build(Linear sum, DataType type) {
  while (sum.terms.size() > 1 && joinDigits(sum, type)) {
  }
  const auto rankOf = [&](const Term& term) { return facts.rank(term.atom); };
  if (!std::ranges::is_sorted(sum.terms, {}, rankOf)) {
    std::vector<std::pair<uint32_t, Term>> ranked;
    ranked.reserve(sum.terms.size());
    for (const Term& term : sum.terms)
      ranked.emplace_back(rankOf(term), term);
    std::ranges::stable_sort(ranked, {}, &std::pair<uint32_t, Term>::first);
    std::ranges::transform(ranked, sum.terms.begin(), &std::pair<uint32_t, Term>::second);
  }
  return sum.build(b, type);
}

/// Orders the factors and moves their constants to the end.
Expr Simplifier::simplifyProduct(Expr e) {
  std::vector<Expr> factors;
  for (const Expr operand : e->args)
    appendFactors(build(facts.linear(operand), e->type), factors);
  std::ranges::stable_sort(factors, {}, [&](Expr factor) { return facts.rank(factor); });
  Expr constant = b.integer(1, e->type);
  Expr product = constant;
  for (const Expr factor : factors) {
    Expr& part = factor->op == Op::Const ? constant : product;
    part = b.mul(part, factor);
  }
  return b.mul(product, constant);
}

/// Simplifies what a sum is made of, and leaves the sum itself to be put in order once, at its root.
Expr Simplifier::rewriteAtoms(Expr e) {
  if (!isRing(e))
    return rewrite(e);
  const Expr left = rewriteAtoms(e->args[0]);
  const Expr rebuilt = b.withArgs(e, {left, rewriteAtoms(e->args[1])});
  const bool isProduct =
      rebuilt->op == Op::Mul && rebuilt->args[0]->op != Op::Const && rebuilt->args[1]->op != Op::Const;
  return isProduct ? simplifyProduct(rebuilt) : rebuilt;
}

Expr Simplifier::simplifyNode(Expr e) {
  if (familyOf(e->op) == OpFamily::Choice)
    return equal(e->args[1], e->args[2]) ? e->args[1] : e;
  if (e->type == kBool) {
    const std::optional<bool> known = familyOf(e->op) == OpFamily::Logical ? std::nullopt : facts.decide(e);
    return known ? b.boolean(*known) : e;
  }
  if (!e->type.isInteger())
    return e;
  if (e->op == Op::Var) {
    const Interval range = facts.bounds(e);
    return range.isPoint() ? b.integer(range.lo, e->type) : e;
  }
  if (isDivision(e->op))
    return simplifyDivision(e);
  if (e->op == Op::Min || e->op == Op::Max) {
    const Interval gap = facts.difference(e->args[0], e->args[1]);
    if (gap.hi <= 0 || gap.lo >= 0)
      return e->args[(gap.hi <= 0) == (e->op == Op::Min) ? 0 : 1];
  }
  if (e->op == Op::Abs && facts.bounds(e->args[0]).lo >= 0)
    return e->args[0];
  if (e->op == Op::Cast && e->args[0]->op == Op::Cast && e->args[0]->type.isInteger()) {
    const Expr inner = e->args[0]->args[0];
    if (inner->type.isInteger() &&
        (e->type.bits <= e->args[0]->type.bits || facts.bounds(inner).fits(e->args[0]->type)))
      return b.cast(e->type, inner);
  }
  return e;
}

Expr Simplifier::visit(Expr e) {
  if (e->op == Op::Const)
    return e;
  if (e->has(kHasEffect | kHasLetExpr) || e->type.isVector())
    return rewriteParts(e);
  if (e->op == Op::Var || e->has(kIsStateful))
    return simplifyAnew(e);
  const auto forgetIfOutdated = [&] {
    if (std::exchange(resultsVersion_, facts.version()) != facts.version())
      results_.clear();
  };
  forgetIfOutdated();
  if (const Expr known = results_.at(e))
    return equal(known, e) ? e : known;
  const Expr result = simplifyAnew(e);
  forgetIfOutdated();
  return results_[e] = result;
}

Expr Simplifier::simplifyAnew(Expr e) {
  Expr result = nullptr;
  if (isRing(e))
    result = build(facts.linear(rewriteAtoms(e)), e->type);
  else if (const Expr rebuilt = rewriteParts(e); rebuilt->op == e->op || e->op != Op::Var)
    result = simplifyNode(rebuilt);
  else // An inlined value, of which more may be known here than where it was bound.
    result = rebuilt->isLeaf() ? rebuilt : visit(rebuilt);
  return equal(result, e) ? e : result;
}

Stmt Simplifier::simplifyLoop(Stmt s) {
  const Expr extent = rewrite(s->extent());
  // A kernel's own axes say how it is launched, so they stay even when they are trivial.
  const bool mayVanish = (!s->isThreadLoop() || s->loop.axis == Axis::Virtual) && !extent->has(kHasEffect);
  if (mayVanish && facts.bounds(extent).hi <= 0)
    return b.nothing();
  const Stmt body = rewriteLoopBody(s->body(), s->var(), extent);
  const bool runsOnce =
      isConstant(extent, 1) && !body->has(kHasLoopExit) && (s->loop.unrollSteps == 0 || !body->has(kHasLoop));
  if (mayVanish && (body->isEmpty() || runsOnce))
    return body;
  return b.withChildren(b.withExprs(s, {extent}), {body});
}

Stmt Simplifier::visit(Stmt s) {
  if (s->kind == StmtKind::For)
    return simplifyLoop(s);
  const Stmt result = descend(s);
  if (result->kind != s->kind)
    return result;
  switch (s->kind) {
  case StmtKind::Let: {
    const Expr value = result->value();
    const bool isIndex = value->type.isInteger() && !value->type.isVector() && value->size <= kLargestInlinedValue;
    if (!value->isLeaf() && (!isIndex || value->has(kIsStateful | kHasLetExpr)))
      return result;
    replace(s->var(), value);
    results_.clear();
    return b.nothing();
  }
  case StmtKind::Assert:
  case StmtKind::Assume: return isConstant(result->condition(), 1) ? b.nothing() : result;
  case StmtKind::While: return isConstant(result->condition(), 0) ? b.nothing() : result;
  case StmtKind::Evaluate: return result->has(kHasEffect) ? result : b.nothing();
  default: return result;
  }
}

std::vector<Expr> shapeConditions(Builder& b, const Function& function) {
  std::vector<Expr> conditions;
  const auto isCount = [&](Expr e) {
    if (e->op == Op::Const || e->type.bits < 32)
      return;
    conditions.push_back(b.apply(Op::Le, {b.integer(0, e->type), e}));
    conditions.push_back(b.binary(Op::Le, e, kMaxElements));
  };
  for (const Parameter& parameter : function.parameters) {
    if (parameter.buffer == nullptr || function.globalSymbol.empty() || function.isKernel)
      continue;
    const Exprs shape = parameter.buffer->shape;
    std::ranges::for_each(shape, isCount);
    if (shape.size() > 1)
      isCount(b.product(shape));
  }
  return conditions;
}

void Simplifier::learnParameters(const Function& function) {
  for (const Parameter& parameter : function.parameters)
    facts.declare(parameter.var);
  for (const Expr size : function.sizes)
    facts.declare(size);
  for (const Expr condition : shapeConditions(b, function))
    facts.assume(rewrite(condition));
}

} // namespace tirc
