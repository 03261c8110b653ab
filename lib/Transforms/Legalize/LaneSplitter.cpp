#include "Transforms/Legalize/LaneSplitter.h"

#include "IR/Image.h"
#include "Transforms/Legalize/Bits.h"

namespace tirc {

LaneSplitter::Lanes LaneSplitter::regroup(const Lanes& from, DataType type) {
  const int width = from[0]->type.bits;
  const DataType word = std::max<int>(width, type.bits) == 64 ? kUInt64 : kUInt32;
  Lanes result;
  for (int lane = 0; lane < type.lanes; ++lane) {
    const int start = lane * type.bits;
    Expr bits = b.integer(0, word);
    for (int at = start; at < start + type.bits; at += width) {
      const Expr part = b.binary(Op::Shr, toBits(b, from[static_cast<size_t>(at / width)], word), at % width);
      bits = b.add(bits, b.binary(Op::Shl, part, at - start));
    }
    result.push_back(fromBits(b, bits, type.element()));
  }
  return result;
}

/// Only the chosen arm may be evaluated, with whatever its lanes share.
LaneSplitter::Lanes LaneSplitter::choose(Expr e) {
  const Buffer* chosen = b.newVariable("chosen", e->type);
  const Expr condition = rewrite(e->args[0]);
  const auto arm = [&](size_t i) { return rewrite(b.store(chosen, {}, e->args[i])); };
  emit(declareScalars(b.alloc(chosen)));
  const Stmt thenCase = arm(1);
  emit(b.ifThen(condition, thenCase, arm(2)));
  return lanesOf(b.load(chosen, {}));
}

LaneSplitter::Lanes LaneSplitter::lanesOf(Expr e) {
  if (!e->type.isVector())
    return {rewrite(e)};
  const size_t count = e->type.lanes;
  Lanes result;
  if (e->op == Op::Var)
    return vars_.at(e);
  if (isImageAccess(e->op)) {
    // It gives all the channels at once. cse leaves one copy of those that are pure.
    const Expr texel = e->op == Op::ImageRead ? bind(rewriteParts(e), "texel") : rewriteParts(e);
    return {b.lane(texel, 0), b.lane(texel, 1), b.lane(texel, 2), b.lane(texel, 3)};
  }
  if (e->op == Op::Broadcast)
    return Lanes(count, share(rewrite(e->args[0])));
  if (e->op == Op::Vector)
    return rewrite(e->args);
  if (e->op == Op::Ramp) {
    const Expr base = share(rewrite(e->args[0]));
    const Expr stride = share(rewrite(e->args[1]));
    for (int lane = 0; lane < e->type.lanes; ++lane)
      result.push_back(b.add(base, b.mul(stride, lane)));
    return result;
  }
  if (e->op == Op::Reinterpret && e->args[0]->type.lanes != count)
    return regroup(sharedLanesOf(e->args[0]), e->type);
  if (isGuardedOperand(e, 1) && !e->isSpeculatable())
    return choose(e);
  if (e->op == Op::Call || e->op == Op::Let)
    fail(b.location, "run 'lift-expressions' and 'inline-subroutines' before scalarizing");
  const std::vector<Place> places = e->buffer != nullptr ? placesOf(e->buffer, e->indices()) : std::vector<Place>();
  std::vector<Lanes> operands;
  for (const Expr arg : e->args.subspan(e->buffer != nullptr ? e->indices().size() : 0))
    operands.push_back(arg->type.isVector() ? lanesOf(arg) : Lanes(count, share(rewrite(arg))));
  for (size_t lane = 0; lane < count; ++lane) {
    std::vector<Expr> args = places.empty() ? std::vector<Expr>() : places[lane].indices;
    for (const Lanes& operand : operands)
      args.push_back(operand[lane]);
    result.push_back(places.empty() ? b.apply(e->op, e->type.element(), args)
                                    : b.access(e->op, places[lane].buffer, args));
  }
  return result;
}

LaneSplitter::Lanes LaneSplitter::sharedLanesOf(Expr e) {
  Lanes lanes = lanesOf(e);
  for (Expr& lane : lanes)
    lane = share(lane);
  return lanes;
}

void LaneSplitter::storeLanes(Stmt store) {
  const Lanes values = sharedLanesOf(store->value());
  std::vector<Place> places = placesOf(store->buffer, store->indices());
  for (Place& place : places)
    for (Expr& index : place.indices)
      index = index->has(kIsStateful) ? bind(index) : index;
  for (size_t lane = 0; lane < values.size(); ++lane)
    emit(b.store(places[lane].buffer, places[lane].indices, values[lane]));
}

Expr LaneSplitter::visit(Expr e) {
  if (e->type.isVector())
    fail(b.location, "a vector cannot be used here: parameters, results and cross-thread reductions are scalars");
  if (e->op == Op::Lane)
    return lanesOf(e->args[0])[e->args[1]->bits];
  if (e->op == Op::Reinterpret && e->args[0]->type.isVector())
    return regroup(lanesOf(e->args[0]), e->type)[0];
  return rewriteParts(e);
}

Stmt LaneSplitter::visit(Stmt s) {
  if (s->declaresBuffer() && s->buffer->type.isVector())
    return declareScalars(s);
  if (s->exprs.empty() || !s->value()->type.isVector() ||
      (s->kind != StmtKind::Let && s->kind != StmtKind::Evaluate && s->kind != StmtKind::Store))
    return rewriteParts(s);
  if (s->kind == StmtKind::Store) {
    storeLanes(s);
    return b.nothing();
  }
  Lanes values = sharedLanesOf(s->value());
  if (s->kind == StmtKind::Let)
    vars_[s->var()] = std::move(values);
  return b.nothing();
}

} // namespace tirc
