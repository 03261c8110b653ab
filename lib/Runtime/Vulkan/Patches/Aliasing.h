#pragma once

#include "Program/Instructions.h"

namespace tirc::vulkan {

/// The module with each buffer Aliased that was Restrict, and no longer NonWritable. A driver then keeps the loads of
/// an input ahead of the stores to an output, as it must if the two are one tensor.
Words withAliasedBuffers(const Words& module);

} // namespace tirc::vulkan
