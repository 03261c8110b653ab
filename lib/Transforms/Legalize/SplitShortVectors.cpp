// Splits the vectors that shaders are written with into their lanes, ahead of the scheduler, which finds reductions,
// scans and scatters among scalars alone.
//
// Expects expressions to be lifted and subroutines to be inlined. It changes a function whose plain loops use vectors,
// if none has more than four lanes. A variable becomes one for each lane, and any other buffer of vectors gains a last
// dimension. It leaves no vectors:
//
//   total += P[i, 0:2]     ->     total_0 = total_0 + P[i, 0]
//                                 total_1 = total_1 + P[i, 1]

#include "IR/Walk.h"
#include "Transforms/Legalize/LaneSplitter.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

/// Longer ones come from loops that were vectorized for a CPU, and the scheduler takes them whole.
constexpr int kLongestShortVector = 4;

bool hasPlainLoopWithVectors(Stmt s) {
  if (!s->has(kHasVector) || s->isThreadLoop() || s->kind == StmtKind::Region)
    return false;
  if (s->kind == StmtKind::For && !s->has(kHasThreadLoop))
    return true;
  return std::ranges::any_of(s->children, hasPlainLoopWithVectors);
}

/// Whether every vector is short, and is only computed with, loaded and stored.
bool hasOnlyShortVectors(const Function& function) {
  bool isShort = !function.returnType.isVector() && !function.body->has(kHasLetExpr | kHasCall | kHasTile);
  for (const Parameter& parameter : function.parameters)
    isShort &= !parameter.var->type.isVector();
  const auto check = [&](Expr e) {
    isShort &= e->type.lanes <= kLongestShortVector && (e->op != Op::AddressOf || !e->buffer->type.isVector());
  };
  forEachExpr(function.body, check, kHasVector | kHasAddress);
  return isShort;
}

class ShortVectorSplitter : public LaneSplitter {
public:
  ShortVectorSplitter(Builder& builder, Stmt body) : LaneSplitter(builder) {
    forEachStmt(body, [&](Stmt s) {
      if (s->kind == StmtKind::View)
        usedAsPointers_.insert(s->buffer->data);
      if (s->kind == StmtKind::Launch)
        usedAsPointers_.insert(s->exprs.begin(), s->exprs.end());
    });
  }

  /// The same storage, with the lanes as a last dimension.
  const Buffer* asScalars(const Buffer* buffer) {
    const int lanes = buffer->type.lanes;
    std::vector<Expr> shape = rewrite(buffer->shape);
    shape.push_back(b.integer(lanes));
    std::vector<Expr> strides;
    for (const Expr stride : rewrite(buffer->strides))
      strides.push_back(b.mul(stride, lanes));
    if (!strides.empty())
      strides.push_back(b.integer(1));
    Buffer scalars = *buffer;
    scalars.type = buffer->type.element();
    scalars.shape = shape;
    scalars.strides = strides;
    scalars.offset = buffer->offset != nullptr ? b.mul(rewrite(buffer->offset), lanes) : nullptr;
    replace(buffer, b.buffer(scalars));
    return replacementOf(buffer);
  }

private:
  Stmt declareScalars(Stmt declaration) override {
    const Buffer* buffer = declaration->buffer;
    if (declaration->kind == StmtKind::View)
      return b.view(asScalars(buffer));
    if (buffer->scope != Scope::Local || !buffer->shape.empty() || usedAsPointers_.contains(buffer->data))
      return b.alloc(asScalars(buffer));
    std::vector<Place>& places = variables_[buffer] = {};
    std::vector<Stmt> declarations;
    for (int lane = 0; lane < buffer->type.lanes; ++lane) {
      places.push_back({b.newVariable(fmt::format("{}_{}", buffer->name, lane), buffer->type.element()), {}});
      declarations.push_back(b.alloc(places.back().buffer));
    }
    return b.seq(declarations);
  }

  std::vector<Place> placesOf(const Buffer* buffer, Exprs indices) override {
    if (const auto variable = variables_.find(buffer); variable != variables_.end())
      return variable->second;
    std::vector<Place> elements;
    const std::vector<Expr> outer = rewrite(indices.first(indices.empty() ? 0 : indices.size() - 1));
    for (const Expr last : indices.empty() ? Lanes{nullptr} : lanesOf(indices.back())) {
      elements.push_back({replacementOf(buffer), outer});
      if (last != nullptr)
        elements.back().indices.push_back(last);
    }
    if (!buffer->type.isVector())
      return elements;
    std::vector<Place> places;
    for (const Place& element : elements) {
      for (int lane = 0; lane < buffer->type.lanes; ++lane) {
        places.push_back(element);
        places.back().indices.push_back(b.integer(lane));
      }
    }
    return places;
  }

  /// The scheduler knows an update by a store whose value names the element itself. So only what else a lane reads is
  /// computed ahead of the stores.
  void storeLanes(Stmt store) override {
    const Expr last = store->indices().empty() ? b.integer(0) : store->indices().back();
    const bool mayRepeat =
        last->type.isVector() && (last->op != Op::Ramp || constantOf(last->args[1]).value_or(0) == 0);
    if (mayRepeat || store->has(kHasEffect | kHasCollective))
      return LaneSplitter::storeLanes(store);
    store = withSteadyIndices(store);
    Lanes values = lanesOf(store->value());
    const std::vector<Place> places = placesOf(store->buffer, store->indices());
    for (size_t lane = 1; lane < places.size(); ++lane)
      values[lane] = withOtherLanesRead(values[lane], places, b.load(places[lane].buffer, places[lane].indices));
    for (size_t lane = 0; lane < places.size(); ++lane) {
      const Place& place = places[lane];
      const bool isUnchanged = place.indices.empty() && equal(values[lane], b.load(place.buffer, {}));
      if (!isUnchanged)
        emit(b.store(place.buffer, place.indices, values[lane]));
    }
  }

  /// Names each index that reads memory, in the value too.
  Stmt withSteadyIndices(Stmt store) {
    for (size_t i = 0; i < store->indices().size(); ++i) {
      const Expr index = store->exprs[i]->op == Op::Ramp ? store->exprs[i]->args[0] : store->exprs[i];
      if (!index->has(kIsStateful))
        continue;
      const Expr name = bind(rewrite(index), "index");
      store = mapExprs(b, store, [&](Expr e) { return equal(e, index) ? name : e; }, kIsStateful);
    }
    return store;
  }

  /// Computes now the parts of `value` that a store to another of `places` may change.
  Expr withOtherLanesRead(Expr value, std::span<const Place> places, Expr own) {
    bool readsOwn = false;
    bool readsOthers = false;
    const auto note = [&](Expr e) {
      readsOwn |= equal(e, own);
      readsOthers |= e->op == Op::Load && !equal(e, own) && mayHoldAny(e->buffer, places);
    };
    forEachExpr(value, note, kHasLoad);
    if (!readsOthers)
      return value;
    if (!readsOwn || value->op == Op::Load || isGuardedOperand(value, 1))
      return bind(value);
    std::vector<Expr> operands;
    for (const Expr operand : value->args)
      operands.push_back(withOtherLanesRead(operand, places, own));
    return b.withArgs(value, operands);
  }

  /// Two parameters may be one tensor, so any global buffer may be the one that is stored to.
  static bool mayHoldAny(const Buffer* buffer, std::span<const Place> places) {
    return std::ranges::any_of(places, [&](const Place& place) {
      return place.buffer->data == buffer->data ||
             (place.buffer->scope == Scope::Global && buffer->scope == Scope::Global);
    });
  }

  VarSet usedAsPointers_;
  std::unordered_map<const Buffer*, std::vector<Place>> variables_;
};

} // namespace

void splitShortVectors(Function& function, PassContext& context) {
  if (function.isKernel || !hasPlainLoopWithVectors(function.body) || !hasOnlyShortVectors(function))
    return;
  ShortVectorSplitter splitter(context.b, function.body);
  for (Parameter& parameter : function.parameters)
    if (parameter.buffer != nullptr && parameter.buffer->type.isVector())
      parameter.buffer = splitter.asScalars(parameter.buffer);
  function.body = splitter.rewrite(function.body);
}

} // namespace tirc
