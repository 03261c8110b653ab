#include "Arith/Simplifier.h"
#include "Transforms/Passes.h"

namespace tirc {

void simplify(Function& function, PassContext& context) { function.body = simplifiedBody(context.b, function); }

} // namespace tirc
