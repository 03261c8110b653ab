#include "Arith/Simplifier.h"
#include "Transforms/Passes.h"

namespace tirc {

void simplify(Function& function, PassContext& context) {
  Simplifier simplifier(context.b);
  simplifier.learnParameters(function);
  function.body = simplifier.rewrite(function.body);
}

} // namespace tirc
