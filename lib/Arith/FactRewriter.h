#pragma once

#include "Arith/Facts.h"
#include "IR/Rewriter.h"

namespace tirc {

/// A rewriter that knows what loops, conditions, bindings and assumptions say of the place it has reached.
class FactRewriter : public Rewriter {
public:
  using Rewriter::Rewriter;

  Facts facts;

protected:
  using Rewriter::visit;
  Stmt visit(Stmt s) override { return descend(s); }
  Expr visitGuarded(Expr operand, Expr condition, bool holds) override;

  /// `rewriteParts`, keeping the facts up to date. They speak of the rewritten code.
  Stmt descend(Stmt s);
  Stmt rewriteAssuming(Stmt s, Expr condition, bool holds);
  Stmt rewriteLoopBody(Stmt body, Expr var, Expr extent);
};

} // namespace tirc
