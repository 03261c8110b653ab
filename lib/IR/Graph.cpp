#include "IR/Graph.h"

#include "IR/Copy.h"

#include <algorithm>

namespace tirc {
namespace {

constexpr std::array<std::string_view, 3> kCopyNames{"tirc.copy", "hint_on_device", "to_vdevice"};

bool areSameExtent(Expr a, Expr b) { return constantOf(a) ? constantOf(a) == constantOf(b) : equal(a, b); }

} // namespace

bool haveSameLayout(const Buffer* a, const Buffer* b) {
  const auto isDense = [](const Buffer* buffer) { return buffer->strides.empty() && buffer->offset == nullptr; };
  return isDense(a) && isDense(b) && a->type == b->type && a->scope == b->scope &&
         std::ranges::equal(a->shape, b->shape, areSameExtent);
}

std::optional<TensorCopy> TensorCopy::of(Stmt s) {
  const auto* name = std::ranges::find(kCopyNames, s->text);
  if (s->kind != StmtKind::Block || name == kCopyNames.end() || !s->vars.empty() || !isConstant(s->condition(), 1) ||
      !BlockView{s}.init()->isEmpty())
    return std::nullopt;
  std::vector<Expr> indices;
  std::vector<Expr> extents;
  for (s = s->body(); s->kind == StmtKind::For; s = s->body()) {
    indices.push_back(s->var());
    extents.push_back(s->extent());
  }
  if (s->kind != StmtKind::Store || s->value()->op != Op::Load || !equal(s->indices(), indices) ||
      !equal(s->value()->args, indices) || !std::ranges::equal(extents, s->buffer->shape, areSameExtent) ||
      !haveSameLayout(s->buffer, s->value()->buffer))
    return std::nullopt;
  return TensorCopy{static_cast<CopyKind>(name - kCopyNames.begin()), s->value()->buffer, s->buffer};
}

Stmt TensorCopy::build(Builder& b) const {
  return b.block(kCopyNames[static_cast<size_t>(kind)], {}, b.boolean(true), b.nothing(), copyLoops(b, from, to));
}

} // namespace tirc
