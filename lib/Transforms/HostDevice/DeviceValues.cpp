// Follows values from device memory through the host's bindings and variables. The host must take part after all if
// one of them decides how often a loop launches kernels, an assertion or a result, or a size that has no limit.

#include "Transforms/HostDevice/DeviceValues.h"

#include "Arith/Simplifier.h"
#include "Arith/UpperBound.h"
#include "IR/Walk.h"

namespace tirc {
namespace {

/// A value goes back round a loop once in each. A longer chain than this is left to the host.
constexpr int kMostSurveys = 8;

bool isInDeviceMemory(const Buffer* buffer) { return buffer->scope == Scope::Global && buffer->contents.empty(); }

/// Whether one thread could run it in the host's place.
bool isScalarCode(Stmt s) {
  bool isPlain = !s->has(kHasRegion | kHasAssert | kHasReturn | kHasLoopExit | kHasEffect) && !s->declaresBuffer() &&
                 s->kind != StmtKind::Assume && s->kind != StmtKind::Seq;
  const auto check = [&](Stmt inner) {
    isPlain &= inner->kind != StmtKind::Alloc || (inner->buffer->scope == Scope::Local && constantSize(inner->buffer));
  };
  if (isPlain)
    forEachStmt(s, check, kHasAlloc);
  return isPlain;
}

} // namespace

std::optional<BlockLoops> blockLoopsOf(Stmt region) {
  BlockLoops loops{};
  const Stmts statements = statementsOf(region->children[0]);
  for (const Stmt s : statements.first(statements.size() - 1)) {
    bool isPrivate = !s->has(kHasThreadLoop | kHasEffect);
    forEachAccess(s,
                  [&](const Access& access) { isPrivate &= !access.writes || access.buffer->scope == Scope::Local; });
    if (!isPrivate)
      return std::nullopt;
  }
  Stmt inner = statements.back();
  for (; inner->isThreadLoop(); inner = inner->body())
    if (isBlockAxis(inner->loop.axis) && std::exchange(loops[indexOf(inner->loop.axis)], inner) != nullptr)
      return std::nullopt;
  bool bindsMore = false;
  forEachStmt(inner, [&](Stmt s) { bindsMore |= s->isThreadLoop() && isBlockAxis(s->loop.axis); }, kHasThreadLoop);
  return bindsMore ? std::nullopt : std::optional(loops);
}

DeviceValues::DeviceValues(Builder& builder, const Function& function, const Target& target)
    : b(builder), target_(target) {
  for (const Expr condition : shapeConditions(b, function))
    facts_.assume(condition);
  for (int round = 0; isPossible_; ++round) {
    const size_t before = onDevice_.size();
    const Facts::Scope scope(facts_);
    walk(function.body, false);
    if (onDevice_.size() == before)
      break;
    isPossible_ &= round < kMostSurveys;
  }
}

bool DeviceValues::feed(Expr e) const {
  bool feeds = false;
  const auto note = [&](Expr part) {
    const Buffer* buffer = part->buffer;
    feeds |= buffer != nullptr ? isInDeviceMemory(buffer) || contains(buffer->data) : contains(part);
  };
  forEachExpr(e, note, kHasVar | kHasLoad);
  return feeds;
}

bool DeviceValues::moves(Stmt s, bool isPredicated) const {
  if (!isScalarCode(s))
    return false;
  if (s->kind == StmtKind::Let) {
    // The host may go on evaluating what cannot fail.
    bool mayFail = s->value()->has(kMayTrap);
    forEachAccess(s, [&](const Access& access) { mayFail |= !access.indices.empty(); });
    return feed(s->value()) || (isPredicated && mayFail);
  }
  bool touches = isPredicated;
  forEachStmt(s, [&](Stmt inner) {
    touches |= std::ranges::any_of(inner->exprs, [&](Expr e) { return feed(e); }) ||
               (inner->kind == StmtKind::Store && (isInDeviceMemory(inner->buffer) || contains(inner->buffer->data)));
  });
  return touches;
}

const std::vector<Expr>* DeviceValues::limitOf(const Buffer* temporary) const {
  const auto found = limits_.find(temporary->data);
  return found != limits_.end() ? &found->second : nullptr;
}

/// The host has every type, and exact math for float64.
void DeviceValues::checkTypes(Expr e) {
  forEachExpr(e, [&](Expr part) {
    if (part->type.element() == kFloat64)
      isPossible_ &= target_.has(Feature::Float64) && !e->has(kHasMath);
  });
}

void DeviceValues::noteMoved(Stmt s) {
  isNeeded_ = true;
  if (s->kind == StmtKind::Let) {
    onDevice_.insert(s->var());
    definitions_[s->var()] = s->value();
  }
  forEachStmt(s, [&](Stmt inner) {
    for (const Expr e : inner->exprs)
      checkTypes(e);
    if (inner->kind == StmtKind::Store && !isInDeviceMemory(inner->buffer))
      onDevice_.insert(inner->buffer->data);
  });
}

void DeviceValues::noteDeclaration(Stmt s) {
  const Buffer* buffer = s->buffer;
  bool isFed = false;
  forEachLayoutExpr(buffer, [&](Expr e) { isFed |= feed(e); });
  if (s->kind == StmtKind::View || buffer->scope != Scope::Global || !isFed) {
    isPossible_ &= !isFed && !limits_.contains(buffer->data);
    return;
  }
  const auto limitOfVariable = [&](Expr var) { return contains(var) ? definitions_.at(var) : var; };
  std::vector<Expr>& shape = limits_[buffer->data] = {};
  int64_t leastBytes = buffer->type.bytes();
  for (const Expr extent : buffer->shape) {
    const Expr limit = feed(extent) ? upperBound(b, facts_, extent, limitOfVariable) : extent;
    isPossible_ &= limit != nullptr;
    shape.push_back(limit);
    leastBytes = saturatingMul(leastBytes, limit != nullptr ? std::max<int64_t>(facts_.bounds(limit).lo, 1) : 1);
  }
  isPossible_ &= leastBytes <= target_.maxBufferBytes;
}

void DeviceValues::noteRegion(Stmt region, bool isPredicated) {
  VarSet inside;
  bool hasFixedShape = true;
  forEachStmt(region, [&](Stmt s) {
    inside.insert(s->vars.begin(), s->vars.end());
    if (s->kind == StmtKind::Alloc)
      hasFixedShape &= constantSize(s->buffer).has_value();
    if (s->isThreadLoop() && !isBlockAxis(s->loop.axis))
      hasFixedShape &= s->extent()->op == Op::Const;
  });
  bool isFed = isPredicated;
  forEachUse(region, [&](Expr var) { isFed |= !var->type.isHandle() && contains(var); });
  // The host checks a kernel's assertions and its limits, and an early return would skip later workgroups.
  isPossible_ &= !region->has(kHasAssert | kHasPrint) && (!isFed || (hasFixedShape && !region->has(kHasReturn)));
  if (!isFed || !region->has(kHasThreadLoop))
    return;
  const std::optional<BlockLoops> loops = blockLoopsOf(region);
  isPossible_ &= loops && std::ranges::all_of(*loops, [&](Stmt loop) {
                   return loop == nullptr || (!loop->extent()->has(kIsStateful) && !usesAny(loop->extent(), inside));
                 });
}

void DeviceValues::walk(Stmt s, bool isPredicated) {
  if (s->kind == StmtKind::Region)
    return noteRegion(s, isPredicated);
  if (s->declaresBuffer())
    return noteDeclaration(s);
  if (moves(s, isPredicated))
    return noteMoved(s);
  const bool isFed = std::ranges::any_of(s->exprs, [&](Expr e) { return feed(e); });
  switch (s->kind) {
  case StmtKind::Seq:
  case StmtKind::Assume: break;
  case StmtKind::Let: isPossible_ &= !isFed; break;
  case StmtKind::If:
    isNeeded_ |= isFed;
    isPredicated |= isFed;
    if (isPredicated)
      checkTypes(s->condition());
    break;
  case StmtKind::For: isPossible_ &= !isFed && (!isPredicated || s->extent()->isSpeculatable()); break;
  default: isPossible_ &= !isFed && !isPredicated;
  }
  forEachChildWithFacts(s, facts_, [&](Stmt child) { walk(child, isPredicated); });
}

} // namespace tirc
