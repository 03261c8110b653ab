#pragma once

#include "IR/Module.h"

namespace tirc {

/// TVMScript that the parser reads back as the same module.
std::string print(const Module& module);

/// For messages: variables keep their names even where those clash.
std::string print(Expr e);

} // namespace tirc
