#pragma once

#include "IR/Builder.h"

namespace tirc {

/// Loops that give each element of `to` the value at the same indices of `from`.
Stmt copyLoops(Builder& b, const Buffer* from, const Buffer* to);

} // namespace tirc
