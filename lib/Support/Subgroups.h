#pragma once

// What a target's subgroups can do.

#include "tirc/Target.h"

namespace tirc {

/// Whether a workgroup of this many threads can be made of whole subgroups of a known size.
bool canPinSubgroups(const Target& target, int64_t threads);

/// The largest of the target's shapes that has the types of `product` and divides it, if the target can use any.
std::optional<MatrixShape> matrixShapeFor(const Target& target, const MatrixShape& product);

} // namespace tirc
