#pragma once

#include "IR/PassContext.h"

namespace tirc {

/// Binds a function's plain loops to threads, choosing how from their dependences and access patterns.
void schedule(Function& function, PassContext& context);

} // namespace tirc
