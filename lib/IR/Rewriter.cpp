#include "IR/Rewriter.h"

#include <algorithm>

namespace tirc {
namespace {

/// Room for a node's operands, which seldom needs the heap.
template <typename T> class Scratch {
public:
  explicit Scratch(size_t size)
      : large_(size > kSmall ? size : 0), items(size > kSmall ? large_.data() : small_.data(), size) {}

private:
  static constexpr size_t kSmall = 6;
  std::array<T, kSmall> small_{};
  std::vector<T> large_;

public:
  std::span<T> items;
};

template <typename Node> Node substituteIn(Builder& b, Node node, Exprs vars, Exprs values) {
  Rewriter rewriter(b);
  for (size_t i = 0; i < vars.size(); ++i)
    rewriter.replace(vars[i], b.cast(vars[i]->type, values[i]));
  return rewriter.rewrite(node);
}

} // namespace

Stmt Rewriter::rewrite(Stmt s) {
  if (concerns_ != 0 && !s->has(concerns_))
    return s;
  b.tick();
  const Location outer = b.location;
  if (s->location.line != 0)
    b.location = s->location;
  const size_t mark = pending_.size();
  Stmt result = visit(s);
  if (pending_.size() > mark) {
    emit(result);
    result = takePending(mark);
  }
  b.location = outer;
  return result;
}

std::vector<Expr> Rewriter::rewrite(Exprs exprs) {
  std::vector<Expr> result(exprs.size());
  rewriteInOrder(exprs, result);
  return result;
}

Stmt Rewriter::takePending(size_t from) {
  const Stmt taken = b.seq(Stmts(pending_).subspan(from));
  pending_.resize(from);
  return taken;
}

Expr Rewriter::bind(Expr value, std::string_view name) {
  if (value->isLeaf())
    return value;
  const Expr var = b.var(name, value->type);
  emit(b.let(var, value));
  return var;
}

void Rewriter::rewriteInOrder(Exprs from, std::span<Expr> to) {
  for (size_t i = 0; i < from.size(); ++i) {
    const size_t mark = pending_.size();
    to[i] = rewrite(from[i]);
    if (pending_.size() == mark || !from[i]->has(kHasEffect))
      continue;
    // The effect now runs ahead of the statement, so earlier operands must read memory ahead of it.
    const Stmt effect = takePending(mark);
    for (Expr& earlier : to.first(i))
      if (earlier->has(kIsStateful) && !earlier->type.isHandle())
        earlier = bind(earlier);
    emit(effect);
  }
}

Expr Rewriter::rewriteGuarded(Expr e) {
  const Expr condition = rewrite(e->args[0]);
  const size_t mark = pending_.size();
  std::array<Expr, 3> args{condition};
  std::array<Stmt, 3> ahead{b.nothing(), b.nothing(), b.nothing()};
  for (size_t i = 1; i < e->args.size(); ++i) {
    args[i] = visitGuarded(e->args[i], condition, i == 1 && e->op != Op::Or);
    ahead[i] = takePending(mark);
  }
  if (ahead[1]->isEmpty() && ahead[2]->isEmpty())
    return b.withArgs(e, Exprs(args).first(e->args.size()));
  if (e->op != Op::IfThenElse)
    args[2] = b.boolean(e->op == Op::Or);
  const Buffer* result = b.newVariable("chosen", args[1]->type);
  const auto arm = [&](size_t i) { return b.seq({ahead[i], b.store(result, {}, args[i])}); };
  emit(b.alloc(result));
  emit(b.ifThen(e->op == Op::Or ? b.negation(condition) : condition, arm(1), arm(2)));
  return bind(b.load(result, {}));
}

Expr Rewriter::rewriteParts(Expr e) {
  if (e->op == Op::Var) {
    const Expr* found = vars_.find(e);
    return found != nullptr ? *found : e;
  }
  if (e->args.empty() && e->buffer == nullptr)
    return e;
  if (isGuardedOperand(e, 1))
    return rewriteGuarded(e);
  Scratch<Expr> args(e->args.size());
  rewriteInOrder(e->args, args.items);
  if (const Buffer* buffer = replacementOf(e->buffer); buffer != e->buffer)
    return b.access(e->op, buffer, Exprs(args.items));
  return b.withArgs(e, Exprs(args.items));
}

Stmt Rewriter::rewriteWhile(Stmt s) {
  const size_t mark = pending_.size();
  const Expr condition = rewrite(s->condition());
  const Stmt ahead = takePending(mark);
  const Stmt body = rewrite(s->body());
  if (ahead->isEmpty())
    return b.withChildren(b.withExprs(s, {condition}), {body});
  return b.whileLoop(b.boolean(true), b.seq({ahead, b.ifThen(b.negation(condition), b.stmt(StmtKind::Break)), body}));
}

Stmt Rewriter::rewriteParts(Stmt s) {
  if (s->kind == StmtKind::While)
    return rewriteWhile(s);
  Scratch<Expr> exprs(s->exprs.size());
  rewriteInOrder(s->exprs, exprs.items);
  const Buffer* buffer = s->declaresBuffer() ? redeclare(s->buffer) : replacementOf(s->buffer);
  Scratch<Stmt> children(s->children.size());
  std::ranges::transform(s->children, children.items.begin(), [&](Stmt child) { return rewrite(child); });
  if (buffer == s->buffer && std::ranges::equal(exprs.items, s->exprs))
    return b.withChildren(s, Stmts(children.items));
  StmtNode changed = *s;
  changed.exprs = exprs.items;
  changed.children = children.items;
  changed.buffer = buffer;
  return b.stmt(changed);
}

const Buffer* Rewriter::replacementOf(const Buffer* buffer) const {
  if (buffer == nullptr || buffers_.empty())
    return buffer;
  const auto found = buffers_.find(buffer);
  return found == buffers_.end() ? buffer : found->second;
}

const Buffer* Rewriter::redeclare(const Buffer* buffer) {
  const std::vector<Expr> shape = rewrite(buffer->shape);
  const std::vector<Expr> strides = rewrite(buffer->strides);
  Buffer changed = *buffer;
  changed.shape = shape;
  changed.strides = strides;
  changed.data = rewriteParts(buffer->data);
  changed.offset = buffer->offset != nullptr ? rewrite(buffer->offset) : nullptr;
  if (changed.data == buffer->data && changed.offset == buffer->offset && equal(shape, buffer->shape) &&
      equal(strides, buffer->strides)) {
    buffers_.erase(buffer);
    return buffer;
  }
  return buffers_[buffer] = b.buffer(changed);
}

Expr Cloner::renew(Expr var) {
  const Expr fresh = b.var(var->name, var->type);
  replace(var, fresh);
  return fresh;
}

Expr Cloner::visit(Expr e) {
  if (e->op == Op::Let)
    for (size_t i = 0; i + 1 < e->args.size(); i += 2)
      renew(e->args[i]);
  return rewriteParts(e);
}

Stmt Cloner::visit(Stmt s) {
  if (s->kind == StmtKind::Alloc)
    renew(s->buffer->data);
  if (s->kind == StmtKind::View) {
    const Buffer* fresh = b.buffer(*redeclare(s->buffer));
    replace(s->buffer, fresh);
    return b.view(fresh);
  }
  if (s->vars.empty())
    return rewriteParts(s);
  std::vector<Expr> vars;
  for (const Expr var : s->vars)
    vars.push_back(renew(var));
  StmtNode changed = *rewriteParts(s);
  changed.vars = vars;
  return b.stmt(changed);
}

Expr substitute(Builder& b, Expr e, ListOf<Expr> vars, ListOf<Expr> values) { return substituteIn(b, e, vars, values); }

Stmt substitute(Builder& b, Stmt s, ListOf<Expr> vars, ListOf<Expr> values) { return substituteIn(b, s, vars, values); }

} // namespace tirc
