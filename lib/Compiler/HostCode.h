#pragma once

#include "IR/Module.h"
#include "Program/Plan.h"

namespace tirc {

/// What callers pass to a function of `module`, at any stage of lowering.
Signature signatureOf(const Module& module, const Function& function);

/// The plan of each host function of `lowered`. Their signatures come from `source`, where types are as written.
std::vector<Entry> translateHostCode(const Module& source, const Module& lowered);

} // namespace tirc
