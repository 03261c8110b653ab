#pragma once

// For a function that the parser writes out as a formula, which uses its operands several times.

#include "Parse/Tir/Value.h"

namespace tirc {

class Formula {
public:
  /// Makes the calls among `operands` once, and in their order.
  Formula(Builder& builder, std::span<Value> operands) : b(builder) { bindEffects(b, operands, bindings_); }

  /// A form of `value` that may be repeated. A small one stays as it is, where the scheduler sees its loads.
  Expr share(Expr value);
  /// Each may be repeated. A scalar has one.
  std::vector<Expr> lanesOf(Expr value);

  [[nodiscard]] Value result(Expr value) const { return Value::of(withBindings(b, bindings_, value)); }

private:
  Expr takeBindings(Expr e);

  Builder& b;
  std::vector<Expr> bindings_;
};

} // namespace tirc
