#include "IR/Rewriter.h"
#include "IR/Walk.h"
#include "Transforms/Math/Functions.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

using math::Value;

struct Unary {
  Op op;
  Value (*function)(Value);
};

constexpr auto kUnaryFunctions = std::to_array<Unary>({
    {Op::Round, math::round}, {Op::Floor, math::floor}, {Op::Ceil, math::ceil},         {Op::Trunc, math::trunc},
    {Op::IsNan, math::isNan}, {Op::IsInf, math::isInf}, {Op::IsFinite, math::isFinite}, {Op::Sqrt, math::sqrt},
    {Op::Rsqrt, math::rsqrt}, {Op::Exp, math::exp},     {Op::Exp2, math::exp2},         {Op::Exp10, math::exp10},
    {Op::Expm1, math::expm1}, {Op::Log, math::log},     {Op::Log2, math::log2},         {Op::Log10, math::log10},
    {Op::Log1p, math::log1p}, {Op::Sin, math::sin},     {Op::Cos, math::cos},           {Op::Tan, math::tan},
    {Op::Asin, math::asin},   {Op::Acos, math::acos},   {Op::Atan, math::atan},         {Op::Sinh, math::sinh},
    {Op::Cosh, math::cosh},   {Op::Tanh, math::tanh},   {Op::Asinh, math::asinh},       {Op::Acosh, math::acosh},
    {Op::Atanh, math::atanh}, {Op::Erf, math::erf},     {Op::Sigmoid, math::sigmoid},
});

Value expand(Expr e, const std::vector<Value>& args) {
  switch (e->op) {
  case Op::Pow: return math::pow(args[0], args[1]);
  case Op::Atan2: return math::atan2(args[0], args[1]);
  case Op::Fmod: return math::fmod(args[0], args[1]);
  case Op::Hypot: return math::hypot(args[0], args[1]);
  case Op::Copysign: return math::copysign(args[0], args[1]);
  case Op::Ldexp: return math::ldexp(args[0], args[1]);
  case Op::Nextafter: return math::nextafter(args[0], args[1], e->type);
  default: return std::ranges::find(kUnaryFunctions, e->op, &Unary::op)->function(args[0]);
  }
}

/// Writes a formula's bindings in the order that they are first needed. C++ leaves open the order in which the
/// formula's own operands were evaluated, and the output must not depend on the compiler that built tirc.
class InOrderOfUse : public Rewriter {
public:
  using Rewriter::Rewriter;

  /// Gives the statements, and makes `result` refer to them.
  Stmt arrange(Stmt code, Expr& result) {
    const Stmt arranged = rewrite(b.seq({code, b.stmt(StmtKind::Evaluate, {result})}));
    const Stmts statements = statementsOf(arranged);
    result = statements.back()->value();
    return b.seq(statements.first(statements.size() - 1));
  }

private:
  Expr visit(Expr e) override {
    const auto waiting = waiting_.find(e);
    if (waiting == waiting_.end())
      return e->isLeaf() ? e : b.withArgs(e, rewrite(e->args));
    const Stmt let = waiting->second;
    waiting_.erase(waiting);
    emit(b.withExprs(let, {rewrite(let->value())}));
    return e;
  }

  Stmt visit(Stmt s) override {
    if (s->kind == StmtKind::Let && s->value()->isSpeculatable()) {
      waiting_.emplace(s->var(), s);
      return b.nothing();
    }
    // What a branch or a loop needs from outside is bound ahead of it, for the code after it to use too.
    if (s->kind == StmtKind::If || s->kind == StmtKind::While)
      forEachExpr(s, [&](Expr e) { e->op == Op::Var ? void(visit(e)) : void(); });
    return rewriteParts(s);
  }

  VarMap<Stmt> waiting_;
};

class MathExpander : public Rewriter {
public:
  explicit MathExpander(PassContext& context)
      : Rewriter(context.b, kHasMath), fastMath_(context.fastMath && context.target.hardware != Hardware::Cpu),
        isCpu_(context.target.hardware == Hardware::Cpu) {}

private:
  /// The host works out a launch's extents.
  Stmt visit(Stmt s) override { return s->isThreadLoop() ? b.withChildren(s, {rewrite(s->body())}) : rewriteParts(s); }

  Expr visit(Expr e) override {
    e = rewriteParts(e);
    const OpFamily family = familyOf(e->op);
    if (family != OpFamily::Math && family != OpFamily::FloatTest &&
        (family != OpFamily::Rounding || e->type != kFloat64))
      return e;
    if (e->type.isVector())
      fail(b.location, "math on vectors must be split first; run 'scalarize-vectors'");
    // The CPU's own instructions for these are right at the edges. Its others are not vectorized.
    const bool isExact = isCpu_ && (e->op == Op::Sqrt || e->op == Op::Rsqrt ||
                                    (e->type != kFloat64 && (e->op == Op::Exp || e->op == Op::Exp2)));
    math::Writer writer(b, fastMath_ || isExact);
    std::vector<Value> args;
    for (const Expr arg : e->args)
      args.push_back({&writer, bind(b.cast(arg->type.bits < 32 ? kFloat32 : arg->type, arg), "x")});
    Expr result = expand(e, args).expr;
    emit(InOrderOfUse(b).arrange(writer.take(), result));
    return b.cast(e->type, result);
  }

  bool fastMath_;
  bool isCpu_;
};

} // namespace

void expandMath(Function& kernel, PassContext& context) { kernel.body = MathExpander(context).rewrite(kernel.body); }

} // namespace tirc
