#pragma once

#include "IR/Builder.h"
#include "tirc/Target.h"

namespace tirc {

/// What a pass is given besides its input. It belongs to one compilation.
struct PassContext {
  Builder& b;
  const Target& target;
  /// Infinities, NaN and arguments outside a function's everyday range may give anything.
  bool fastMath = false;
};

} // namespace tirc
