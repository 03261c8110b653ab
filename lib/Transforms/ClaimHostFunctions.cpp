#include "Transforms/Passes.h"

namespace tirc {

void claimHostFunction(Function& function, PassContext& /*context*/) {
  if (function.side == Side::Host && !function.body->has(kHasThreadLoop | kHasRegion | kHasLaunch | kHasCall))
    function.side = Side::Unspecified;
}

} // namespace tirc
