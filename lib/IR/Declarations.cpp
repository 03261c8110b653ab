#include "IR/Declarations.h"

#include "IR/Rewriter.h"

namespace tirc {
namespace {

class DeclarationMapper : public Rewriter {
public:
  DeclarationMapper(Builder& builder, const std::function<const Buffer*(const Buffer*, bool)>& map)
      : Rewriter(builder), map_(map) {}

private:
  using Rewriter::visit;

  Stmt visit(Stmt s) override {
    const Buffer* mapped = s->declaresBuffer() ? map_(s->buffer, s->kind == StmtKind::Alloc) : s->buffer;
    if (mapped == s->buffer)
      return rewriteParts(s);
    replace(s->buffer, mapped);
    return s->kind == StmtKind::Alloc ? b.alloc(mapped) : b.view(mapped);
  }

  const std::function<const Buffer*(const Buffer*, bool)>& map_;
};

} // namespace

Stmt mapDeclarations(Builder& b, Stmt code, const std::function<const Buffer*(const Buffer*, bool)>& map) {
  return DeclarationMapper(b, map).rewrite(code);
}

Stmt withScope(Builder& b, Stmt code, Scope scope, const VarSet& storages) {
  const auto move = [&](const Buffer* buffer, bool) {
    Buffer moved = *buffer;
    moved.scope = scope;
    return storages.contains(buffer->data) ? b.buffer(moved) : buffer;
  };
  return storages.empty() ? code : mapDeclarations(b, code, move);
}

} // namespace tirc
