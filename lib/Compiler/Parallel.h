#pragma once

#include "IR/PassContext.h"

namespace tirc {

/// Runs a pass on each function, on this thread and on one more for each of the context's helpers. If it fails on
/// several, the first of them is reported, as it would be on one thread.
void runInParallel(void (*pass)(Function&, PassContext&), std::span<Function* const> functions, PassContext& context);

} // namespace tirc
