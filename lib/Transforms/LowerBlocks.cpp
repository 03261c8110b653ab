#include "IR/Blocks.h"
#include "Transforms/Passes.h"

namespace tirc {

void lowerBlocks(Function& function, PassContext& context) { function.body = withoutBlocks(context.b, function.body); }

} // namespace tirc
