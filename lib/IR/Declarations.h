#pragma once

#include "IR/Builder.h"

#include <functional>

namespace tirc {

/// Replaces each buffer that `code` declares, and its accesses, with what `map` gives for it. The flag says whether
/// the declaration allocates.
Stmt mapDeclarations(Builder& b, Stmt code, const std::function<const Buffer*(const Buffer*, bool)>& map);

/// Moves some storage, with all its views, to another scope.
Stmt withScope(Builder& b, Stmt code, Scope scope, const VarSet& storages);

} // namespace tirc
