#include "Transforms/Images/ImageUse.h"

#include "IR/Coherence.h"
#include "IR/Collisions.h"
#include "IR/Walk.h"

namespace tirc {
namespace {

/// A longer formula for a level is not followed, so that chains of names cost little.
constexpr uint32_t kLongestLevel = 64;

} // namespace

ImageUse::ImageUse(Builder& builder, const Function& kernel, Expr data)
    : b(builder), kernel_(kernel), data_(data), resolver_(builder) {
  for (const Parameter& parameter : kernel.parameters)
    parameters_.insert(parameter.var);
  forEachStmt(kernel.body, [&](Stmt s) {
    if (s->kind == StmtKind::Let && s->var()->type.isInteger() && !s->var()->type.isVector())
      if (fixedLevel(s->value()) != nullptr)
        resolver_.replace(s->var(), resolver_.rewrite(s->value()));
  });
  obstacle_ = findObstacle();
}

Expr ImageUse::fixedLevel(Expr level) {
  if (level == nullptr)
    return b.integer(0);
  if (!level->isSpeculatable() || level->size > kLongestLevel || level->has(kHasVector))
    return nullptr;
  level = resolver_.rewrite(level);
  bool isFixed = level->size <= kLongestLevel;
  forEachExpr(level, [&](Expr e) {
    isFixed &= e->op == Op::Var ? parameters_.contains(e) : e->op == Op::Const || isComputable(e->op);
  });
  return isFixed ? b.cast(kInt32, level) : nullptr;
}

std::optional<int64_t> ImageUse::distance(Expr level, Expr other) {
  const Linear gap = facts_.linear(level).minus(facts_.linear(other));
  return gap.isConstant() ? std::optional<int64_t>(static_cast<int32_t>(gap.constant)) : std::nullopt;
}

bool ImageUse::writesLevel(Expr fixed) {
  return fixed != nullptr &&
         std::ranges::any_of(writtenLevels_, [&](Expr level) { return distance(fixed, level) == 0; });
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
