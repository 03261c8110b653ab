#include "Transforms/Images/ImageUse.h"

#include "IR/Coherence.h"
#include "IR/Collisions.h"
#include "IR/Kernel.h"
#include "IR/Walk.h"

namespace tirc {
namespace {

/// A longer formula for a level is not followed, so that chains of names cost little.
constexpr uint32_t kLongestLevel = 64;

} // namespace

ImageUse::ImageUse(Builder& builder, const Function& kernel, Stmts launches, Expr data)
    : b(builder), kernel_(kernel), launches_(launches), data_(data), parameters_(parameterVars(kernel)),
      resolver_(builder) {
  forEachStmt(kernel.body, [&](Stmt s) {
    if (const Expr value = s->kind == StmtKind::Let && s->var()->type.isInteger() ? ofParameters(s->value()) : nullptr)
      resolver_.replace(s->var(), value);
  });
  obstacle_ = findObstacle();
}

/// Null unless the host could compute it.
Expr ImageUse::ofParameters(Expr value) {
  if (!value->isSpeculatable() || value->size > kLongestLevel || value->has(kHasVector))
    return nullptr;
  value = resolver_.rewrite(value);
  bool isFixed = value->size <= kLongestLevel;
  forEachExpr(value, [&](Expr e) {
    isFixed &= e->op == Op::Var ? std::ranges::count(parameters_, e) != 0 : e->op == Op::Const || isComputable(e->op);
  });
  return isFixed ? value : nullptr;
}

Expr ImageUse::fixedLevel(Expr level) {
  level = level != nullptr ? ofParameters(level) : b.integer(0);
  if (level == nullptr)
    return nullptr;
  level = b.cast(kInt32, level);
  const auto written = std::ranges::find_if(writtenLevels_, [&](Expr other) { return distance(level, other) == 0; });
  return written != writtenLevels_.end() ? *written : level;
}

/// It compares the arguments, since a kernel may take `k` and `k + 1` as two parameters.
std::optional<int64_t> ImageUse::distance(Expr level, Expr other) {
  std::optional<int64_t> found;
  for (const Stmt launch : launches_) {
    const Linear gap =
        facts_.linear(substitute(b, b.sub(level, other), parameters_, launch->exprs.first(parameters_.size())));
    const auto levels = static_cast<int32_t>(gap.constant);
    if (!gap.isConstant() || found.value_or(levels) != levels)
      return std::nullopt;
    found = levels;
  }
  return found;
}

/// Barriers order only buffers, and insert-barriers sees only those.
bool ImageUse::mayPassBetweenThreads(bool readsWhatItWrites) const {
  if (kernel_.body->has(kHasBarrier)) {
    Function alone = kernel_;
    alone.noAlias = true;
    if (readsWhatItWrites || findCoherentBuffers(alone).contains(data_))
      return true;
  }
  return !findCollisionsOfThreads(b, kernel_.body, {data_}).empty();
}

std::string_view ImageUse::findObstacle() {
  std::vector<Access> accesses;
  forEachAccess(kernel_.body, [&](const Access& access) {
    if (access.buffer->data == data_)
      accesses.push_back(access);
  });
  unsigned storedChannels = 0;
  for (const Access& access : accesses) {
    if (access.tile != nullptr || (access.reads && access.writes))
      return "an atomic or a tile operation works on it";
    if (!access.writes)
      continue;
    const TexelIndex index(access.indices);
    // A store of some channels reads the others, and writes them back. So no other thread may be writing those.
    const unsigned channels = isConstant(access.buffer->shape.back(), 1) ? 1 : channelsOf(index.channel);
    if (channels == 0 || (storedChannels != 0 && channels != storedChannels))
      return "different threads may store the channels of one texel; store them together, or in the innermost loop";
    storedChannels = channels;
    const Expr level = fixedLevel(index.level);
    if (level == nullptr)
      return "the mip level that it stores to changes within the kernel";
    if (!writesLevel(level))
      writtenLevels_.push_back(level);
  }
  if (writtenLevels_.empty())
    return {};
  bool readsWhatItWrites = false;
  for (const Access& access : accesses) {
    const Expr level = fixedLevel(TexelIndex(access.indices).level);
    if (level == nullptr || std::ranges::any_of(writtenLevels_, [&](Expr other) { return !distance(level, other); }))
      return "tirc cannot tell whether it uses the mip level that it stores to, or another";
    readsWhatItWrites |= access.reads && writesLevel(level);
  }
  return mayPassBetweenThreads(readsWhatItWrites) ? "its threads pass texels to each other" : "";
}

} // namespace tirc
