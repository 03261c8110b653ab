// TVM counts in int64, which GPUs do slowly or not at all. This does in 32 bits what is proved to fit, or what a check
// of the kernel's scalars at the launch shows to. It expects flat buffers. A kernel with checks gets a 64-bit twin, for
// the launches that fail them:
//
//   kernel(n)     ->     if n * 64 < 2**31: kernel(int32(n))
//                        else: kernel_wide(n)

#include "Arith/FactRewriter.h"
#include "IR/Kernel.h"
#include "IR/Walk.h"
#include "Support/Limits.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

/// A value that is known to be this small stands in the host's check as its bound, and not as a formula. Any number
/// well under 2^31 would do: a larger one makes the check shorter but more cautious.
constexpr int64_t kSmallMagnitude = 1 << 20;

constexpr uint32_t kLargestCheck = 256;

bool isWide(Expr e) { return e->type == kInt64; }

/// Does in 32 bits whatever 64-bit arithmetic gives the same result that way.
///
/// Sums and products need only their low 32 bits to be right where the whole is known to fit. Comparisons and
/// divisions need their operands to fit: by their bounds, or else by a check of the parameters at launch.
class Narrower : public FactRewriter {
public:
  Narrower(Builder& builder, Function& kernel, bool mayCheck) : FactRewriter(builder), mayCheck_(mayCheck) {
    for (const Stmt s : statementsOf(kernel.body))
      if (s->kind == StmtKind::Assume)
        original_.learnFrom(s);
    for (const Expr var : parameterVars(kernel))
      if (var->type.isInteger())
        magnitudes_[var] = b.apply(Op::Abs, {b.cast(kFloat64, var)});
    VarSet indexVars;
    forEachStmt(kernel.body, [&](Stmt s) { noteIndexVars(s, indexVars); });
    for (Parameter& parameter : kernel.parameters) {
      const Expr var = parameter.var;
      if (isWide(var) && (original_.bounds(var).fits(kInt32) || (indexVars.contains(var) && check(var))))
        parameter.var = narrowVar(var);
    }
  }

  /// Over the original parameters, in float64, which cannot overflow.
  std::vector<Expr> checks;

private:
  static void noteIndexVars(Stmt s, VarSet& vars) {
    const auto note = [&](Expr e) { anyVar(e, [&](Expr var) { return vars.insert(var), false; }); };
    forEachOwnAccess(s, [&](const Access& access) {
      std::ranges::for_each(access.tile != nullptr ? access.tile->args : access.indices, note);
    });
    if (s->kind == StmtKind::For || s->kind == StmtKind::If)
      note(s->exprs[0]);
  }

  Expr narrowVar(Expr var) {
    const Expr narrow = b.var(var->name, kInt32);
    replace(var, b.cast(kInt64, narrow));
    if (magnitudes_.contains(var))
      magnitudes_[narrow] = magnitudes_[var];
    return narrow;
  }

  /// A limit on the absolute value of `e` that the host can work out, or null.
  Expr magnitudeOf(Expr e, bool prefersFormula = false) {
    const Interval range = facts.bounds(e);
    if (!range.within({-kSmallMagnitude, kSmallMagnitude}) && e->op != Op::Const)
      return magnitudeFormula(e, prefersFormula);
    const Expr bound = b.real(static_cast<double>(std::max(magnitude(range.lo), magnitude(range.hi))), kFloat64);
    const Expr formula = prefersFormula && !e->isLeaf() ? magnitudeFormula(e, true) : nullptr;
    return formula != nullptr ? b.apply(Op::Min, {formula, bound}) : bound;
  }

  Expr magnitudeFormula(Expr e, bool prefersFormula) {
    const auto operand = [&](size_t i) { return magnitudeOf(e->args[i], prefersFormula); };
    if (e->op == Op::Var)
      return magnitudes_.contains(e) ? magnitudes_[e] : nullptr;
    if (e->op == Op::FloorMod || e->op == Op::Mod)
      return operand(1);
    if (e->op == Op::Shr && e->type.isSigned())
      return operand(0);
    if (e->op == Op::Cast && e->args[0]->type.isSigned() && e->args[0]->type.bits <= e->type.bits)
      return operand(0);
    const bool isChoice = familyOf(e->op) == OpFamily::Choice;
    if (!e->type.isSigned() ||
        (!isChoice && !isDivision(e->op) && (familyOf(e->op) != OpFamily::Arithmetic || e->op == Op::Abs)))
      return nullptr;
    const Expr x = operand(isChoice ? 1 : 0);
    if (x != nullptr && isDivision(e->op))
      return constantOf(e->args[1]).value_or(0) > 0 ? b.add(b.apply(Op::Div, {x, magnitudeOf(e->args[1])}), 1) : x;
    const Expr y = x != nullptr ? operand(e->args.size() - 1) : nullptr;
    if (y == nullptr || x->size + y->size > kLargestCheck)
      return nullptr;
    // Small bounds can multiply to one that no launch passes, as a count of chunks does with a chunk's length.
    if (e->op == Op::Mul && !prefersFormula && x->op == Op::Const && y->op == Op::Const)
      if (const Expr closer = magnitudeFormula(e, true))
        return closer;
    return b.apply(e->op == Op::Mul ? Op::Mul : e->op == Op::Add || e->op == Op::Sub ? Op::Add : Op::Max, {x, y});
  }

  bool check(Expr e) {
    const Expr limit = mayCheck_ ? magnitudeOf(e) : nullptr;
    const Expr condition = limit != nullptr ? b.binary(Op::Le, limit, int64_t{INT32_MAX}) : nullptr;
    if (condition == nullptr || condition->op == Op::Const)
      return condition != nullptr && condition->bits != 0;
    if (known_.try_emplace(condition, true).second)
      checks.push_back(condition);
    return true;
  }

  /// `e` has been rewritten. Only indices and what decides them are worth a check.
  bool fits(Expr e) { return facts.bounds(e).fits(kInt32) || (isIndexing_ && check(e)); }

  /// The low 32 bits of a rewritten integer.
  Expr low(Expr e) {
    if (e->type.bits < 64 || !e->type.isInteger())
      return b.cast(kInt32, e);
    switch (e->op) {
    case Op::Cast:
      if (e->args[0]->type.isFloat())
        return b.cast(kInt32, facts.bounds(e).fits(kInt32) ? e->args[0] : e);
      return low(e->args[0]);
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return b.apply(e->op, {low(e->args[0]), low(e->args[1])});
    case Op::Shl:
      return facts.bounds(e->args[1]).within({0, 31}) ? b.apply(e->op, {low(e->args[0]), low(e->args[1])})
                                                      : b.cast(kInt32, e);
    case Op::Select:
    case Op::IfThenElse: return b.apply(e->op, {e->args[0], low(e->args[1]), low(e->args[2])});
    default: return b.cast(kInt32, e);
    }
  }

  /// Narrows `e`, and keeps what was known of it, since the narrow form alone may look as if it could wrap.
  Expr narrow(Expr e) {
    const Interval range = facts.bounds(e);
    const Expr narrowed = low(e);
    if (range.fits(kInt32) && !narrowed->isLeaf() && !facts.bounds(narrowed).within(range))
      facts.restrict(narrowed, range);
    return narrowed;
  }

  Expr rewriteIndex(Expr e) {
    const bool outer = std::exchange(isIndexing_, true);
    const Expr result = rewrite(e);
    isIndexing_ = outer;
    return result;
  }

  std::vector<Expr> rewriteAccess(Exprs args, size_t rank) {
    std::vector<Expr> result;
    for (size_t i = 0; i < args.size(); ++i)
      result.push_back(i < rank ? low(rewriteIndex(args[i])) : rewrite(args[i]));
    return result;
  }

  Expr visit(Expr e) override {
    if (!e->has(kHasWideInteger) || e->has(kHasVector))
      return rewriteParts(e);
    if (e->op == Op::Tile)
      return b.access(e->op, replacementOf(e->buffer), rewriteAccess(e->args, e->args.size()));
    if (e->buffer != nullptr)
      return b.access(e->op, replacementOf(e->buffer), rewriteAccess(e->args, e->indices().size()));
    const bool outer = std::exchange(isIndexing_, isIndexing_ || !e->has(kIsStateful));
    e = narrowOperands(rewriteParts(e));
    isIndexing_ = outer;
    return e;
  }

  Expr narrowOperands(Expr e) {
    if (e->args.empty() || e->buffer != nullptr || !isWide(e->args[0]))
      return e;
    if (e->op == Op::Cast && e->type.isInteger() && e->type.bits <= 32)
      return b.cast(e->type, low(e->args[0]));
    if (e->op == Op::Cast)
      return !e->type.isInteger() && fits(e->args[0]) ? b.cast(e->type, narrow(e->args[0])) : e;
    const bool needsWholeOperands = isDivision(e->op) || familyOf(e->op) == OpFamily::Comparison || e->op == Op::Min ||
                                    e->op == Op::Max || (e->op == Op::Shr && facts.bounds(e->args[1]).within({0, 31}));
    if (!needsWholeOperands || !fits(e->args[0]) || !fits(e->args[1]))
      return e;
    if (isDivision(e->op) && facts.bounds(e->args[0]).lo == INT32_MIN && facts.bounds(e->args[1]).lo < 0)
      return e;
    return b.cast(e->type, b.apply(e->op, {narrow(e->args[0]), narrow(e->args[1])}));
  }

  Stmt narrowLoop(Stmt s) {
    const Expr extent = rewriteIndex(s->extent());
    if (const Expr limit = magnitudeOf(extent))
      magnitudes_[s->var()] = limit;
    const bool narrows = isWide(s->var()) && (facts.bounds(extent).fits(kInt32) || check(extent));
    const Expr var = narrows ? narrowVar(s->var()) : s->var();
    const Expr count = narrows ? narrow(extent) : extent;
    return b.forLoop(var, count, rewriteLoopBody(s->body(), var, count), s->loop);
  }

  Stmt narrowLet(Stmt s) {
    const Expr value = rewrite(s->value());
    if (const Expr limit = value->type.isSigned() && !value->has(kIsStateful) ? magnitudeOf(value) : nullptr)
      magnitudes_[s->var()] = limit;
    if (isWide(value) && (facts.bounds(value).fits(kInt32) || (!value->has(kIsStateful) && check(value))))
      return b.let(narrowVar(s->var()), narrow(value));
    return b.withExprs(s, {value});
  }

  Stmt narrowStore(Stmt s) {
    const std::vector<Expr> exprs = rewriteAccess(s->exprs, s->indices().size());
    return b.store(replacementOf(s->buffer), Exprs(exprs).first(exprs.size() - 1), exprs.back());
  }

  Stmt visit(Stmt s) override {
    switch (s->kind) {
    case StmtKind::For: return narrowLoop(s);
    case StmtKind::Let: return narrowLet(s);
    case StmtKind::Store: return narrowStore(s);
    case StmtKind::Assume: return narrowAssumption(s);
    default: return descend(s);
    }
  }

  /// An assumption costs nothing at run time, so it is never worth a check.
  Stmt narrowAssumption(Stmt s) {
    const Expr condition = s->condition();
    if (familyOf(condition->op) != OpFamily::Comparison || !isWide(condition->args[0]))
      return rewriteParts(s);
    const bool couldCheck = std::exchange(mayCheck_, false);
    const std::vector<Expr> sides = rewrite(condition->args);
    mayCheck_ = couldCheck;
    emit(b.withExprs(s, {b.withArgs(condition, sides)}));
    facts.assume(b.withArgs(condition, sides));
    const auto isSmall = [&](Expr side) { return original_.bounds(side).fits(kInt32); };
    if (!std::ranges::all_of(condition->args, isSmall))
      return b.nothing();
    for (size_t i = 0; i < 2; ++i)
      if (!condition->args[i]->isLeaf() && original_.bounds(condition->args[i]).lo >= 0)
        emit(b.withExprs(s, {b.apply(Op::Le, {b.integer(0), low(sides[i])})}));
    return b.withExprs(s, {b.apply(condition->op, {low(sides[0]), low(sides[1])})});
  }

  bool mayCheck_;
  bool isIndexing_ = false;
  Facts original_; ///< What the kernel assumes of its parameters, before they are narrowed.
  VarMap<Expr> magnitudes_;
  ExprMap<bool> known_;
};

/// A twin is seldom launched, so one that would be unrolled and then emulated is not worth a driver's time.
bool isCheapToEmulate(const Function& kernel) {
  constexpr uint32_t kMostNodes = 512;
  bool isPlain = kernel.body->size <= kMostNodes && !kernel.body->has(kHasCollective | kHasAllreduce | kHasTile);
  const auto check = [&](Stmt s) {
    isPlain &= s->isThreadLoop() || (s->kind != StmtKind::For && s->kind != StmtKind::While);
  };
  forEachStmt(kernel.body, check);
  return isPlain;
}

} // namespace

void narrowIndices(Module& module, PassContext& context) {
  Builder& b = context.b;
  NameSupply names;
  for (const Function& function : module.functions)
    names.reserve(function.name);
  std::vector<Function> wideKernels;
  editKernels(module, b, [&](Function& kernel) -> LaunchEdit {
    if (!kernel.body->has(kHasWideInteger))
      return nullptr;
    Function wide = kernel;
    const std::vector<Expr> parameters = parameterVars(kernel);
    Narrower narrower(b, kernel, true);
    kernel.body = narrower.rewrite(kernel.body);
    if (narrower.checks.empty())
      return castingArguments(b, kernel);
    Expr fitsAll = b.boolean(true);
    for (const Expr check : narrower.checks)
      fitsAll = b.both(fitsAll, check);
    LaunchEdit launchWide = [&b](Stmt) { return b.assertion(b.boolean(false), kIndexTooWide); };
    if (context.target.has(Feature::Int64) || isCheapToEmulate(wide)) {
      wide.name = names.fresh(kernel.name + "_wide");
      wide.globalSymbol.clear();
      wide.body = Narrower(b, wide, false).rewrite(wide.body);
      launchWide = [&b, name = wide.name, cast = castingArguments(b, wide)](Stmt launch) {
        return b.launch(name, cast(launch)->exprs);
      };
      wideKernels.push_back(std::move(wide));
    }
    return [&b, parameters, fitsAll, launchWide, launchNarrow = castingArguments(b, kernel)](Stmt launch) {
      return b.ifThen(substitute(b, fitsAll, parameters, launch->exprs.first(parameters.size())), launchNarrow(launch),
                      launchWide(launch));
    };
  });
  std::ranges::move(wideKernels, std::back_inserter(module.functions));
}

} // namespace tirc
