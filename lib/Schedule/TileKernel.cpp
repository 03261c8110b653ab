#include "IR/Walk.h"
#include "Schedule/MatrixTile.h"
#include "Schedule/Pattern.h"
#include "Schedule/TileShape.h"

#include <numeric>

namespace tirc::scheduling {
namespace {

using Part = Reduction::Part;

/// Inner reduced loops with no more steps than this in all are unrolled whole, as a convolution's taps are.
constexpr int64_t kFewSteps = 9;
constexpr int64_t kMostUnrolledProducts = 1200;

/// One direction of the tile, placed on the grid.
struct Direction {
  TileAxis shape;
  FusedAxis axis;
  Expr thread;
  Expr origin; ///< The workgroup's first row.

  [[nodiscard]] bool isWhole() const {
    return constantOf(axis.extent).value_or(1) % shape.perGroup() == 0 || shape.perGroup() == 1;
  }
};

/// One of a thread's rows along a direction.
struct Point {
  Expr run;
  Expr element;
  Expr slot;   ///< Among the thread's rows.
  Expr offset; ///< Among the workgroup's rows.
  Expr start;  ///< The first row of its run.
};

/// What to do about rows past the end.
enum class Edge : uint8_t {
  Skip,
  Clamp, ///< Redo the last run, which keeps tests out of inner loops. Only for code that stores nothing.
};

class TileWriter {
public:
  TileWriter(Context& context, const Group& group, const TileShape& shape)
      : context_(context), b(context.b), group_(group), shape_(shape), type_(indexTypeOf(group)),
        others_(context, shape.others, type_), x_{shape.x, {context, shape.x.dims, type_}, b.var("tx", type_)},
        y_{shape.y, {context, shape.y.dims, type_}, b.var("ty", type_)} {}

  Stmt write() {
    const std::array blocks{b.var("bx", type_), b.var("by", type_), b.var("bz", type_)};
    const Expr repeat = b.var("repeat", type_);
    x_.origin = b.mul(b.add(b.mul(blocks[0], shape_.repeats), repeat), x_.shape.perGroup());
    y_.origin = b.mul(blocks[1], y_.shape.perGroup());
    Rewriter binder(b);
    others_.bind(b, binder, blocks[2]);
    Stmt body = binder.rewrite(withInterior());
    b.location = group_.steps[0].location;
    const Expr tiles = b.ceilDiv(x_.axis.extent, x_.shape.perGroup());
    const bool repeatsEvenly = constantOf(tiles).value_or(1) % shape_.repeats == 0;
    body = b.forLoop(repeat,
                     repeatsEvenly ? b.integer(shape_.repeats)
                                   : b.binary(Op::Min, b.sub(tiles, b.mul(blocks[0], shape_.repeats)), shape_.repeats),
                     body);
    body = b.forLoop(x_.thread, b.integer(x_.shape.threads), body, LoopInfo::thread(Axis::ThreadX));
    body = b.forLoop(y_.thread, b.integer(y_.shape.threads), body, LoopInfo::thread(Axis::ThreadY));
    body = b.forLoop(blocks[0], b.ceilDiv(tiles, shape_.repeats), body, LoopInfo::thread(Axis::BlockX));
    body = b.forLoop(blocks[1], b.ceilDiv(y_.axis.extent, y_.shape.perGroup()), body, LoopInfo::thread(Axis::BlockY));
    return b.forLoop(blocks[2], others_.extent, body, LoopInfo::thread(Axis::BlockZ));
  }

private:
  /// Tiles that are clear of the borders get a copy of the code with no tests or clamps.
  Stmt withInterior() {
    const Stmt general = writeSteps(group_.steps);
    if (shape_.staged != 0)
      return general;
    const std::vector<Interval> interior =
        findInterior(context_, group_.effects(b), group_.rows, group_.steps[0].columns);
    Facts& facts = context_.simplifier.facts;
    const Facts::Scope scope(facts);
    Expr isInside = b.boolean(true);
    for (size_t i = 0; i < interior.size(); ++i) {
      const Dim& dim = group_.rows[i];
      facts.defineLoop(dim.var, dim.extent);
      const auto isAlong = [&](const Direction& direction) {
        return std::ranges::count(direction.shape.dims, dim.var, &Dim::var) != 0;
      };
      const Direction* direction = isAlong(x_) ? &x_ : isAlong(y_) ? &y_ : nullptr;
      const int64_t span = direction != nullptr ? direction->shape.perGroup() : 1;
      if (facts.bounds(dim.var).within(interior[i]) || interior[i].count() < 3 * span ||
          (direction != nullptr && direction->shape.dims.size() > 1))
        continue;
      const Expr first = direction != nullptr ? direction->origin : dim.var;
      isInside = b.both(isInside, b.both(b.binary(Op::Le, b.integer(interior[i].lo), first),
                                         b.binary(Op::Le, first, interior[i].hi - span + 1)));
      facts.restrict(dim.var, interior[i]);
    }
    if (isConstant(isInside, 1))
      return general;
    std::vector<Step> steps = group_.steps;
    for (Step& step : steps) {
      if (step.reduction)
        for (Part& part : step.reduction->parts)
          part.value = context_.simplified(part.value, step.columns);
      else
        step.body = context_.simplified(step.body, step.columns);
    }
    return b.ifThen(isInside, writeSteps(steps), general);
  }

  Point pointOf(const Direction& direction) {
    const TileAxis& shape = direction.shape;
    Point point{b.var("run", type_), b.var("element", type_)};
    point.slot = b.add(b.mul(point.run, shape.width), point.element);
    const Expr runOffset = b.mul(b.add(b.mul(point.run, shape.threads), direction.thread), shape.width);
    point.offset = b.add(runOffset, point.element);
    point.start = b.add(direction.origin, runOffset);
    return point;
  }

  /// Repeats what `make` gives for each of the thread's rows, with the group's loops and results bound.
  template <typename F> Stmt forEachRow(Edge edge, const F& make) {
    const std::array directions{&x_, &y_};
    const std::array points{pointOf(x_), pointOf(y_)};
    const std::array slots{points[1].slot, points[0].slot};
    Cloner binder(b);
    for (const auto& [var, values] : results_)
      binder.replace(var, b.cast(var->type, b.load(values, Exprs(slots))));
    for (size_t i = 0; i < directions.size(); ++i) {
      const auto& [shape, axis, thread, origin] = *directions[i];
      // Written as a count of runs, so that it is still seen to be aligned.
      const Expr last = b.sub(b.floorDiv(axis.extent, shape.width), 1);
      const Expr clamped = b.mul(b.binary(Op::Min, b.floorDiv(points[i].start, shape.width), last), shape.width);
      axis.bind(b, binder,
                b.add(edge == Edge::Clamp && !directions[i]->isWhole() ? clamped : points[i].start, points[i].element));
    }
    Stmt code = binder.rewrite(make(Exprs(slots), points));
    // Both directions' elements are innermost, so that a tile's loads and stores can merge along either.
    for (size_t i = 0; i < directions.size(); ++i)
      code = b.forLoop(points[i].element, b.integer(directions[i]->shape.width), code,
                       {i == 0 ? LoopKind::Vectorized : LoopKind::Unrolled});
    for (size_t i = 0; i < directions.size(); ++i) {
      if (edge == Edge::Skip && !directions[i]->isWhole())
        code = b.ifThen(b.lt(points[i].start, directions[i]->axis.extent), code);
      code = b.forLoop(points[i].run, b.integer(directions[i]->shape.runs), code, {LoopKind::Unrolled});
    }
    return code;
  }

  const Buffer* newTile(std::string_view name, DataType type, std::vector<Stmt>& code) {
    const Buffer* tile =
        b.newBuffer(name, type, Scope::Local, {b.integer(y_.shape.perThread()), b.integer(x_.shape.perThread())});
    code.push_back(b.alloc(tile));
    return tile;
  }

  Stmt writeSteps(const std::vector<Step>& steps) {
    results_.clear();
    std::vector<Stmt> code;
    for (const Step& step : steps) {
      b.location = step.location;
      if (step.reduction) {
        reduce(step, *step.reduction, code);
      } else if (step.results.empty()) {
        code.push_back(
            forEachRow(Edge::Skip, [&](Exprs, const auto&) { return loopsAround(b, step.columns, step.body); }));
      } else {
        const Buffer* values = newTile(step.results[0]->name, step.results[0]->type, code);
        code.push_back(forEachRow(
            Edge::Skip, [&](Exprs slots, const auto&) { return b.store(values, slots, step.body->value()); }));
        results_.emplace_back(step.results[0], values);
      }
      if (step.publish != nullptr && !step.publish->isEmpty())
        code.push_back(forEachRow(Edge::Skip, [&](Exprs, const auto&) { return step.publish; }));
    }
    return b.seq(code);
  }

  void reduce(const Step& step, const Reduction& reduction, std::vector<Stmt>& code) {
    // Only the first step has no earlier results to read, which rows past the end would lack.
    const Edge edge = results_.empty() ? Edge::Clamp : Edge::Skip;
    std::vector<const Buffer*> totals;
    for (const Part& part : reduction.parts) {
      totals.push_back(newTile("total", part.left->type, code));
      code.push_back(forEachRow(Edge::Clamp, [&](Exprs slots, const auto&) {
        return b.store(totals.back(), slots,
                       part.initial->isSpeculatable() && results_.empty() ? part.initial : part.identity);
      }));
      if (!part.initial->isSpeculatable() || !results_.empty())
        code.push_back(forEachRow(
            Edge::Skip, [&](Exprs slots, const auto&) { return b.store(totals.back(), slots, part.initial); }));
    }
    if (shape_.matrices) {
      code.push_back(matrixSteps(step, reduction, totals, *shape_.matrices));
    } else if (shape_.staged != 0) {
      code.push_back(stagedSteps(step, reduction, totals));
    } else {
      const Stmt update = forEachRow(edge, [&](Exprs slots, const auto&) {
        return reduction.update(b, totals, slots, reduction.each(&Part::value));
      });
      code.push_back(Cloner(b).rewrite(overSteps(step.columns, update)));
    }
    for (size_t i = 0; i < totals.size(); ++i)
      results_.emplace_back(step.results[i], totals[i]);
  }

  Stmt overSteps(Dims dims, Stmt body) {
    const int64_t tile = x_.shape.perThread() * y_.shape.perThread();
    int64_t unrolled = 1;
    for (; !dims.empty(); dims.pop_back()) {
      const int64_t count = saturatingMul(unrolled, constantOf(dims.back().extent).value_or(kInt64Max));
      if (count > kFewSteps || count * tile > kMostUnrolledProducts)
        break;
      unrolled = count;
      body = b.forLoop(dims.back().var, dims.back().extent, body, {LoopKind::Unrolled});
    }
    if (const int64_t width = dims.empty() || unrolled > 1 ? 1 : dividingWidth(dims.back().extent, shape_.unrolled);
        width > 1) {
      const Dim whole = dims.back();
      const Expr inner = b.var(whole.var->name, whole.var->type);
      dims.back() = {b.var(whole.var->name, whole.var->type), b.floorDiv(whole.extent, width)};
      body = b.forLoop(inner, b.integer(width),
                       substitute(b, body, {whole.var}, {b.add(b.mul(dims.back().var, width), inner)}),
                       {LoopKind::Unrolled});
    }
    return loopsAround(b, dims, body);
  }

  /// The whole workgroup copies an operand's values for some steps and for its rows along `kept` into `stage`.
  Stmt fill(const Buffer* stage, Expr operand, const Direction& kept, const FusedAxis& steps, Expr firstStep) {
    bool runsAlongSteps = false;
    forEachAccess(operand,
                  [&](const Access& access) { runsAlongSteps |= runsAlong(access.indices, steps.dims.back().var); });
    const FusedAxis& fast = runsAlongSteps ? steps : kept.axis;
    const int64_t rows = kept.shape.perGroup();
    const int64_t length = runsAlongSteps ? shape_.staged : rows;
    const int64_t width = std::gcd(dividingWidth(fast.dims.back().extent, 4), length);
    const int64_t threads = x_.shape.threads * y_.shape.threads;
    const int64_t vectors = rows * shape_.staged / width;
    const Expr round = b.var("round", type_);
    const Expr element = b.var("element", type_);
    const Expr vector = b.add(b.mul(round, threads), b.add(b.mul(y_.thread, x_.shape.threads), x_.thread));
    const Expr along = b.floorMod(vector, length / width);
    const Expr across = b.floorDiv(vector, length / width);
    const auto clamped = [&](Expr origin, Expr offset, const FusedAxis& axis, int64_t unit) {
      const Expr first =
          b.binary(Op::Min, b.add(b.floorDiv(origin, unit), offset), b.sub(b.floorDiv(axis.extent, unit), 1));
      return unit == 1 && &axis != &fast ? first : b.add(b.mul(first, unit), element);
    };
    Rewriter binder(b);
    steps.bind(b, binder, clamped(firstStep, runsAlongSteps ? along : across, steps, runsAlongSteps ? width : 1));
    kept.axis.bind(b, binder,
                   clamped(kept.origin, runsAlongSteps ? across : along, kept.axis, runsAlongSteps ? 1 : width));
    const Expr inner = b.add(b.mul(along, width), element);
    const Expr within = runsAlongSteps ? inner : across;
    Expr value = binder.rewrite(operand);
    // Matrices cannot stop short of the last staged step.
    if (shape_.matrices && constantOf(steps.extent).value_or(1) % shape_.staged != 0)
      value = b.select(b.lt(b.add(firstStep, within), steps.extent), value, b.integer(0, value->type));
    Stmt code = b.store(stage, {within, runsAlongSteps ? across : inner}, value);
    code = b.forLoop(element, b.integer(width), code, {LoopKind::Vectorized});
    return b.forLoop(round, b.integer(ceilDiv(vectors, threads)),
                     vectors % threads == 0 ? code : b.ifThen(b.lt(vector, vectors), code), {LoopKind::Unrolled});
  }

  Stmt matrixSteps(const Step& step, const Reduction& reduction, const std::vector<const Buffer*>& totals,
                   const MatrixShape& shape) {
    const FusedAxis steps(context_, step.columns, type_);
    const Expr batch = b.var("batch", type_);
    const MatrixTile tile(b, shape, shape_, x_.thread, y_.thread);
    const auto [left, right] = narrowFactors(reduction.parts[0].value, shape_.x);
    const Stmt body = b.seq({fill(tile.left, left, y_, steps, b.mul(batch, shape_.staged)),
                             fill(tile.right, right, x_, steps, b.mul(batch, shape_.staged)), tile.multiply()});
    const Stmt collect = forEachRow(Edge::Clamp, [&](Exprs slots, const std::array<Point, 2>& points) {
      return reduction.update(b, totals, slots,
                              std::array{b.load(tile.products, {points[1].offset, points[0].offset})});
    });
    return b.seq(
        {tile.start(), b.forLoop(batch, b.ceilDiv(steps.extent, shape_.staged), body), tile.finish(), collect});
  }

  Stmt stagedSteps(const Step& step, const Reduction& reduction, const std::vector<const Buffer*>& totals) {
    const FusedAxis steps(context_, step.columns, type_);
    const Expr batch = b.var("batch", type_);
    const Expr within = b.var("step", type_);
    const Expr firstStep = b.mul(batch, shape_.staged);
    const Expr value = reduction.parts[0].value;
    struct Staged {
      const Buffer* buffer;
      size_t direction;
    };
    ExprMap<Staged> staged;
    std::vector<Stmt> declarations;
    std::vector<Stmt> code;
    for (const size_t kept : {0, 1}) {
      const Direction& direction = kept == 0 ? x_ : y_;
      for (const Expr operand : sharedOperands(value, (kept == 0 ? y_ : x_).shape)) {
        if (staged.contains(operand))
          continue;
        // The padding spreads a column over the banks, and keeps each row aligned.
        const Buffer* stage = b.newBuffer("stage", operand->type, Scope::Shared,
                                          {b.integer(shape_.staged), b.integer(direction.shape.perGroup() + 4)});
        staged.emplace(operand, Staged{stage, kept});
        declarations.push_back(b.alloc(stage));
        code.push_back(fill(stage, operand, direction, steps, firstStep));
      }
    }
    const Stmt update = forEachRow(Edge::Clamp, [&](Exprs slots, const std::array<Point, 2>& points) {
      const auto fromStage = [&](const auto& self, Expr e) -> Expr {
        if (const auto found = staged.find(e); found != staged.end())
          return b.load(found->second.buffer, {within, points[found->second.direction].offset});
        std::vector<Expr> args;
        for (const Expr arg : e->args)
          args.push_back(self(self, arg));
        return b.withArgs(e, args);
      };
      Rewriter binder(b);
      steps.bind(b, binder, b.add(firstStep, within));
      return reduction.update(b, totals, slots, std::array{binder.rewrite(fromStage(fromStage, value))});
    });
    const bool isWhole = constantOf(steps.extent).value_or(1) % shape_.staged == 0;
    const Expr count =
        isWhole ? b.integer(shape_.staged) : b.binary(Op::Min, b.sub(steps.extent, firstStep), shape_.staged);
    code.push_back(
        b.forLoop(within, count, update, {isWhole && shape_.staged <= 16 ? LoopKind::Unrolled : LoopKind::Serial}));
    declarations.push_back(b.forLoop(batch, b.ceilDiv(steps.extent, shape_.staged), b.seq(code)));
    return b.seq(declarations);
  }

  Context& context_;
  Builder& b;
  const Group& group_;
  const TileShape& shape_;
  DataType type_;
  FusedAxis others_;
  Direction x_;
  Direction y_;
  std::vector<std::pair<Expr, const Buffer*>> results_;
};

} // namespace

Stmt tileKernel(Context& context, const Group& group, Knobs& knobs) {
  return TileWriter(context, group, chooseTileShape(context, group, knobs)).write();
}

} // namespace tirc::scheduling
