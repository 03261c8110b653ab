#pragma once

#include "IR/Module.h"

namespace tirc {

/// The positions of a module's functions, each after all those that it calls or launches. Refuses recursion.
std::vector<size_t> calleesFirst(const Module& module);

/// The module without the functions that none of `roots` reaches.
Module keepReachable(const Module& module, std::unordered_set<std::string_view> roots);

/// The function that a user means by `name`: its symbol or its name in the module. With no name, the only public
/// function, or else "main".
const Function& findEntry(const Module& module, std::string_view name);

} // namespace tirc
