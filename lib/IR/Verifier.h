#pragma once

#include "IR/Module.h"

namespace tirc {

/// Checks what every pass may count on: types agree, ranks match, each variable and buffer is defined once and used
/// only within its scope, and calls match their callees. Throws an Error at the first statement that breaks a rule.
void verify(const Module& module);

} // namespace tirc
