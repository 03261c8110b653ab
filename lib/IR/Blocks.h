#pragma once

#include "IR/Builder.h"

namespace tirc {

/// A block as plain statements: its axes bound, then its init at the first step, then its body, all under its
/// predicate.
Stmt withoutBlock(Builder& b, Stmt block);

/// The same for every block in `s`.
Stmt withoutBlocks(Builder& b, Stmt s);

} // namespace tirc
