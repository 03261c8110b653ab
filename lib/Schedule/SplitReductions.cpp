#include "Schedule/Group.h"

#include <bit>

namespace tirc::scheduling {
namespace {

/// Columns that are worth a workgroup of their own.
constexpr int64_t kLeastChunk = 4096;

/// How many parts to split a reduction into.
int64_t partsFor(const Stage& stage, const Target& target) {
  const int64_t enoughRows = target.hardware == Hardware::Desktop    ? 512
                             : target.hardware == Hardware::Software ? 16
                                                                     : 64;
  const int64_t rows = std::max<int64_t>(pointCount(stage.parallel, enoughRows), 1);
  const int64_t columns = pointCount(stage.reduced, rows == 1 ? int64_t{1} << 22 : 1);
  const int64_t parts =
      std::min({enoughRows / rows, columns / kLeastChunk, constantOf(stage.reduced[0].extent).value_or(enoughRows)});
  return parts >= 4 ? static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(parts))) : 1;
}

/// Turns `total` into the sum of the partial results, and gives the stage that computes those.
Stage splitOffPartials(Context& context, Stage& total, Reduction& reduction, int64_t parts) {
  Builder& b = context.b;
  const Dim whole = total.reduced[0];
  const DataType type = whole.var->type;
  const Expr size = b.mul(b.ceilDiv(whole.extent, parts * 4), 4);
  const Dim part{b.var("part", type), b.integer(parts, type)};
  Stage partials{total.location, joined(total.parallel, {part}), nullptr, total.reduced, reduction};
  partials.reduced[0] = {b.var(whole.var->name, type), size};
  const Expr position = b.add(b.mul(part.var, size), partials.reduced[0].var);

  std::vector<Expr> shape;
  for (const Dim& dim : partials.parallel)
    shape.push_back(dim.extent);
  Reduction first = reduction;
  for (size_t i = 0; i < first.parts.size(); ++i) {
    Reduction::Part& own = first.parts[i];
    own.buffer = context.newBuffers.emplace_back(b.newBuffer("partials", own.buffer->type, Scope::Global, shape));
    own.indices = varsOf(partials.parallel);
    own.initial = own.identity;
    own.value =
        b.ifThenElse(b.lt(position, whole.extent), substitute(b, own.value, {whole.var}, {position}), own.identity);
    reduction.parts[i].value = b.load(own.buffer, own.indices);
  }
  partials.reduction = std::move(first);
  context.simplify(partials);
  // The total must not run where the whole would not have.
  Expr count = part.extent;
  for (const Dim& dim : total.reduced)
    count = b.select(b.lt(b.integer(0), dim.extent), count, b.integer(0, type));
  total.reduced = {{part.var, context.simplified(count, {})}};
  return partials;
}

} // namespace

void splitLongReductions(Context& context, std::vector<Stage>& stages) {
  std::vector<Stage> result;
  for (Stage& stage : stages) {
    if (stage.reduction && stage.reduction->isCommutative && stage.reduction->parts[0].buffer->type.bits >= 32)
      if (const int64_t parts = partsFor(stage, context.pass.target); parts > 1)
        result.push_back(splitOffPartials(context, stage, *stage.reduction, parts));
    result.push_back(std::move(stage));
  }
  stages = std::move(result);
}

} // namespace tirc::scheduling
