#include "IR/Copy.h"

namespace tirc {

Stmt copyLoops(Builder& b, const Buffer* from, const Buffer* to) {
  std::vector<Expr> indices;
  for (const Expr extent : to->shape)
    indices.push_back(b.var("i", extent->type));
  Stmt code = b.store(to, indices, b.load(from, indices));
  for (size_t i = indices.size(); i-- > 0;)
    code = b.forLoop(indices[i], to->shape[i], code);
  return code;
}

} // namespace tirc
