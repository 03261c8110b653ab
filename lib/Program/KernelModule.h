#pragma once

#include "Program/Program.h"

namespace tirc {

/// The float widths, or-ed together, for which a device can be asked to keep to IEEE 754.
struct FloatControls {
  unsigned preservesSpecials = 0; ///< Signed zeros, infinities and NaN.
  unsigned roundsToEven = 0;
};

/// A module with one of a program's kernels and nothing else, which is all that a driver should have to read.
Words extractKernel(const Program& program, const KernelInterface& kernel, FloatControls controls);

} // namespace tirc
