#pragma once

#include "Program/Plan.h"

namespace tirc {

/// Refuses a kernel that a device with these features and limits cannot run, with both numbers.
void checkFits(const KernelInterface& kernel, const Target& device);

} // namespace tirc
