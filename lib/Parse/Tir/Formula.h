#pragma once

// For a function that the parser writes out as a formula, which uses its operands several times.

#include "Parse/Tir/Value.h"

namespace tirc {

class Formula {
public:
  /// Makes the calls among `operands` once, and in their order.
  Formula(Builder& builder, std::span<Value> operands) : b(builder) { bindEffects(b, operands, bindings_); }

  /// A form of `value` that may be repeated. A small one stays as it is, where the scheduler sees its loads.
  Expr share(Expr value) {
    constexpr uint32_t kLargestRepeated = 64;
    if (value->size <= kLargestRepeated && !value->has(kHasEffect | kHasCollective | kHasLetExpr))
      return value;
    bindings_.insert(bindings_.end(), {b.var("operand", value->type), value});
    return bindings_[bindings_.size() - 2];
  }

  /// Each may be repeated. A scalar has one.
  std::vector<Expr> lanesOf(Expr value) {
    const Expr whole = value->op == Op::Vector ? value : share(value);
    std::vector<Expr> lanes;
    lanes.reserve(whole->type.lanes);
    for (int lane = 0; lane < whole->type.lanes; ++lane)
      lanes.push_back(whole->op == Op::Vector ? share(b.lane(whole, lane)) : b.lane(whole, lane));
    return lanes;
  }

  [[nodiscard]] Value result(Expr value) const { return Value::of(withBindings(b, bindings_, value)); }

private:
  Builder& b;
  std::vector<Expr> bindings_;
};

} // namespace tirc
