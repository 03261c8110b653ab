#include "Arith/FactRewriter.h"

namespace tirc {

Expr FactRewriter::visitGuarded(Expr operand, Expr condition, bool holds) {
  if (operand->op == Op::Const)
    return rewrite(operand);
  const Facts::Scope scope(facts);
  facts.assume(condition, holds);
  return rewrite(operand);
}

Stmt FactRewriter::rewriteAssuming(Stmt s, Expr condition, bool holds) {
  if (s->isEmpty())
    return s;
  const Facts::Scope scope(facts);
  facts.assume(condition, holds);
  return rewrite(s);
}

Stmt FactRewriter::rewriteLoopBody(Stmt body, Expr var, Expr extent) {
  const Facts::Scope scope(facts);
  facts.defineLoop(var, extent);
  return rewrite(body);
}

Stmt FactRewriter::descend(Stmt s) {
  switch (s->kind) {
  case StmtKind::Seq: {
    const Facts::Scope scope(facts);
    std::vector<Stmt> children;
    children.reserve(s->children.size());
    for (const Stmt child : s->children) {
      children.push_back(rewrite(child));
      for (const Stmt made : statementsOf(children.back()))
        facts.learnFrom(made);
    }
    return b.withChildren(s, children);
  }
  case StmtKind::For: {
    const Expr extent = rewrite(s->extent());
    return b.withChildren(b.withExprs(s, {extent}), {rewriteLoopBody(s->body(), s->var(), extent)});
  }
  case StmtKind::If: {
    const Expr condition = rewrite(s->condition());
    if (condition->op == Op::Const)
      return rewrite(s->children[condition->bits != 0 ? 0 : 1]);
    const Stmt thenCase = rewriteAssuming(s->thenCase(), condition, true);
    const Stmt elseCase = rewriteAssuming(s->elseCase(), condition, false);
    const bool isSame = condition == s->condition() && thenCase == s->thenCase() && elseCase == s->elseCase();
    return isSame ? s : b.ifThen(condition, thenCase, elseCase);
  }
  default: return rewriteParts(s);
  }
}

} // namespace tirc
