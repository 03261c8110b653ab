// Sums up, from the innermost statement outwards, the elements that code reads and writes, and drops each pair whose
// input may be read where its output has been written.

#include "Schedule/InPlace.h"

#include "Arith/Simplifier.h"
#include "IR/Walk.h"

namespace tirc::scheduling {
namespace {

/// Each statement is weighed against each pair, so a function with more inputs times outputs is not tried.
constexpr size_t kMostInPlacePairs = 4096;
/// A larger value of a variable is not put in its place, since a chain of them can double at each step.
constexpr uint32_t kLargestResolvedIndex = 64;

/// The indices along one axis: `base` plus something in `offsets`. As it starts, it is any index.
struct AxisSpan {
  Linear base; ///< Its constant is 0.
  Interval offsets;
};

/// Some elements of a buffer, or with no buffer, any elements of its storage.
struct ElementBox {
  const Buffer* buffer = nullptr;
  std::vector<AxisSpan> axes;
};

/// By storage.
struct AccessBoxes {
  VarMap<ElementBox> reads;
  VarMap<ElementBox> writes;
};

/// Whether equal indices give the same bytes in both, and other indices give other bytes.
bool areIndexedAlike(const Buffer* one, const Buffer* other) {
  const auto isDense = [](const Buffer* buffer) {
    return buffer != nullptr && buffer->strides.empty() && buffer->offset == nullptr;
  };
  return isDense(one) && isDense(other) && one->type.bytes() == other->type.bytes() &&
         one->shape.size() == other->shape.size() &&
         (one->shape.empty() || equal(one->shape.subspan(1), other->shape.subspan(1)));
}

/// Whether `test` holds for the spans of some axis on which the two have one base.
template <typename F> bool anyCommonAxis(const ElementBox& one, const ElementBox& other, const F& test) {
  if (!areIndexedAlike(one.buffer, other.buffer))
    return false;
  for (size_t axis = 0; axis < one.axes.size(); ++axis)
    if (one.axes[axis].base.hasTermsOf(other.axes[axis].base) && test(one.axes[axis], other.axes[axis]))
      return true;
  return false;
}

bool areBoxesApart(const ElementBox& one, const ElementBox& other) {
  return anyCommonAxis(one, other, [](const AxisSpan& x, const AxisSpan& y) { return !x.offsets.overlaps(y.offsets); });
}

bool usesOtherThanAsTerm(const Linear& base, Expr var) {
  return std::ranges::any_of(base.terms, [&](const Term& term) { return term.atom != var && usesVar(term.atom, var); });
}

/// Whether no element is in one box for one value of `var` and in the other box for another.
bool areIterationsApart(const ElementBox& one, const ElementBox& other, Expr var) {
  return anyCommonAxis(one, other, [&](const AxisSpan& x, const AxisSpan& y) {
    const Interval offsets = x.offsets.hull(y.offsets);
    return offsets.isBounded() && !usesOtherThanAsTerm(x.base, var) &&
           std::cmp_less_equal(offsets.count(), magnitude(x.base.coefficientOf(var)));
  });
}

void addBox(VarMap<ElementBox>& boxes, Expr data, const ElementBox& added) {
  const auto [found, isFirst] = boxes.try_emplace(data, added);
  ElementBox& box = found->second;
  if (isFirst)
    return;
  if (!areIndexedAlike(box.buffer, added.buffer))
    box = {};
  for (size_t axis = 0; axis < box.axes.size(); ++axis) {
    AxisSpan& span = box.axes[axis];
    if (span.base.hasTermsOf(added.axes[axis].base))
      span.offsets = span.offsets.hull(added.axes[axis].offsets);
    else
      span = {};
  }
}

void addBoxes(AccessBoxes& boxes, const AccessBoxes& added) {
  for (const auto& [data, box] : added.reads)
    addBox(boxes.reads, data, box);
  for (const auto& [data, box] : added.writes)
    addBox(boxes.writes, data, box);
}

template <typename F> void forEachBox(AccessBoxes& boxes, const F& visit) {
  for (VarMap<ElementBox>* side : {&boxes.reads, &boxes.writes})
    for (auto& [data, box] : *side)
      visit(box);
}

class OverwriteFinder {
public:
  OverwriteFinder(Builder& builder, const Function& function, std::vector<InPlacePair>& pairs)
      : pairs_(pairs), simplifier_(builder), resolver_(builder) {
    simplifier_.learnParameters(function);
    for (const auto& [input, output] : pairs)
      watched_.insert({input, output});
  }

  /// For code that one thread runs in order, or whose loops alone are shared among threads.
  AccessBoxes walk(Stmt s) {
    if (s->isThreadLoop() || s->kind == StmtKind::Region || s->kind == StmtKind::While)
      return walkUnordered(s);
    AccessBoxes boxes;
    // A store's own reads come before it.
    forEachOwnAccess(s, [&](const Access& access) {
      if (watched_.contains(access.buffer->data))
        addBox(access.writes ? boxes.writes : boxes.reads, access.buffer->data, boxOf(access));
    });
    if (s->kind == StmtKind::For) {
      addBoxes(boxes, walkLoop(s));
    } else if (s->kind == StmtKind::If) {
      addBoxes(boxes, walk(s->thenCase()));
      addBoxes(boxes, walk(s->elseCase()));
    } else {
      bindVariables(s);
      for (const Stmt child : s->children)
        append(boxes, walk(child));
    }
    return boxes;
  }

  /// For code whose accesses may happen in any order.
  AccessBoxes walkUnordered(Stmt s) {
    AccessBoxes boxes;
    forEachAccess(s, [&](const Access& access) {
      if (watched_.contains(access.buffer->data))
        (access.writes ? boxes.writes : boxes.reads)[access.buffer->data] = {};
    });
    keepPairs(boxes, boxes, areBoxesApart);
    return boxes;
  }

  /// Adds the accesses of code that runs after all that `boxes` has.
  void append(AccessBoxes& boxes, const AccessBoxes& later) {
    keepPairs(later, boxes, areBoxesApart);
    addBoxes(boxes, later);
  }

private:
  /// Of the pairs whose input `reader` reads and whose output `writer` writes, keeps those whose boxes are safe.
  template <typename F> void keepPairs(const AccessBoxes& reader, const AccessBoxes& writer, const F& areSafe) {
    if (reader.reads.empty() || writer.writes.empty())
      return;
    std::erase_if(pairs_, [&](const InPlacePair& pair) {
      const auto read = reader.reads.find(pair.input);
      const auto written = writer.writes.find(pair.output);
      return read != reader.reads.end() && written != writer.writes.end() && !areSafe(read->second, written->second);
    });
  }

  /// The iterations may run in any order, so each must keep to elements of its own.
  AccessBoxes walkLoop(Stmt loop) {
    Facts& facts = simplifier_.facts;
    const Facts::Scope scope(facts);
    const Expr var = loop->var();
    facts.defineLoop(var, resolver_.rewrite(loop->extent()));
    const Interval values = facts.bounds(var);
    AccessBoxes boxes = walk(loop->body());
    if (!values.isPoint())
      keepPairs(boxes, boxes, [&](const ElementBox& read, const ElementBox& written) {
        return areIterationsApart(read, written, var);
      });
    forEachBox(boxes, [&](ElementBox& box) {
      for (AxisSpan& span : box.axes) {
        const int64_t step = span.base.coefficientOf(var);
        span.base.add(var, wrappingMul(step, -1));
        span = usesOtherThanAsTerm(span.base, var) ? AxisSpan() : AxisSpan{span.base, span.offsets + values * step};
      }
    });
    return boxes;
  }

  void bindVariables(Stmt s) {
    for (size_t i = 0; i < s->vars.size(); ++i) {
      const Expr given = s->kind == StmtKind::Block ? BlockView{s}.axis(i).value
                         : s->kind == StmtKind::Let ? s->value()
                                                    : nullptr;
      const Expr value = given != nullptr && given->type.isInteger() ? resolved(given) : nullptr;
      if (value != nullptr && value->size <= kLargestResolvedIndex)
        resolver_.replace(s->vars[i], value);
      else
        unresolved_.insert(s->vars[i]);
    }
  }

  /// In terms of loop variables and the function's scalars. Null if it depends on more.
  Expr resolved(Expr e) {
    return e->has(kIsStateful | kHasVector | kHasLetExpr) || usesAny(e, unresolved_) ? nullptr : resolver_.rewrite(e);
  }

  ElementBox boxOf(const Access& access) {
    ElementBox box{access.buffer};
    for (const Expr given : access.indices) {
      AxisSpan& span = box.axes.emplace_back();
      if (const Expr index = resolved(given)) {
        span.base = simplifier_.facts.exactLinear(index);
        span.offsets = Interval::point(std::exchange(span.base.constant, 0));
      }
    }
    return box;
  }

  std::vector<InPlacePair>& pairs_;
  Simplifier simplifier_;
  Rewriter resolver_;
  VarSet watched_;
  VarSet unresolved_;
};

/// The storage that is used by more than loads and stores, or through a view whose shape may vary within a call.
VarSet findUntracedStorage(const Function& function) {
  VarSet fixed(function.sizes.begin(), function.sizes.end());
  for (const Parameter& parameter : function.parameters)
    fixed.insert(parameter.var);
  const auto varies = [&](Expr extent) {
    return extent->has(kIsStateful) || anyVar(extent, [&](Expr var) { return !fixed.contains(var); });
  };
  VarSet untraced;
  forEachExpr(function.body, [&](Expr e) {
    if (e->op == Op::Var && e->type.isHandle())
      untraced.insert(e);
    else if (e->buffer != nullptr && e->op != Op::Load)
      untraced.insert(e->buffer->data);
  });
  forEachStmt(function.body, [&](Stmt s) {
    if (s->kind == StmtKind::View && std::ranges::any_of(s->buffer->shape, varies))
      untraced.insert(s->buffer->data);
  });
  return untraced;
}

bool mayBeOneTensor(const Buffer* input, const Buffer* output) {
  const std::optional<int64_t> inputSize = constantSize(input);
  const std::optional<int64_t> outputSize = constantSize(output);
  return input->type.bytes() == output->type.bytes() && (!inputSize || !outputSize || inputSize == outputSize);
}

std::vector<InPlacePair> findCandidatePairs(const Function& function) {
  const VarSet untraced = findUntracedStorage(function);
  const VarSet written = Footprint(function.body).writes;
  std::vector<const Buffer*> inputs;
  std::vector<const Buffer*> outputs;
  // What is made of a weight outlives the call.
  for (const Parameter& parameter : function.parameters)
    if (parameter.buffer != nullptr && !parameter.isWeight && !untraced.contains(parameter.var))
      (written.contains(parameter.var) ? outputs : inputs).push_back(parameter.buffer);
  std::vector<InPlacePair> pairs;
  if (inputs.size() * outputs.size() > kMostInPlacePairs)
    return pairs;
  for (const Buffer* output : outputs)
    for (const Buffer* input : inputs)
      if (mayBeOneTensor(input, output))
        pairs.push_back({input->data, output->data});
  return pairs;
}

} // namespace

InPlaceProof::InPlaceProof(Builder& builder, const Function& function) : b(builder), function_(function) {
  // A graph's tensors are values, so it is tirc that has marked it.
  if (function.isKernel || (function.noAlias && !function.isGraph))
    return;
  pairs_ = findCandidatePairs(function);
  if (!pairs_.empty())
    OverwriteFinder(b, function, pairs_).walk(function.body);
}

void InPlaceProof::check(const StageGraph& graph) {
  if (pairs_.empty())
    return;
  OverwriteFinder finder(b, function_, pairs_);
  AccessBoxes boxes;
  for (const Group& group : graph.groups) {
    // The kernels of other groups share a row among threads, and may keep partial results in an output.
    const bool hasOneThreadForARow =
        group.phases.size() == 1 && !group.reduces() && !group.accumulation && !group.attention;
    finder.append(boxes, hasOneThreadForARow ? finder.walk(loopsAround(b, group.rows, group.phases[0].body))
                                             : finder.walkUnordered(group.effects));
  }
}

void InPlaceProof::noteIn(std::vector<Parameter>& parameters) const {
  VarMap<uint32_t> positions;
  for (uint32_t position = 0; position < parameters.size(); ++position) {
    positions[parameters[position].var] = position;
    parameters[position].mayOverwrite.clear();
  }
  for (const auto& [input, output] : pairs_)
    parameters[positions.at(output)].mayOverwrite.push_back(positions.at(input));
}

} // namespace tirc::scheduling
