#pragma once

// Parses a source and the files that it imports, and gives each the helpers and constants that its imports name.

#include "Parse/Python/Syntax.h"
#include "Support/Diagnostic.h"
#include "tirc/Imports.h"

namespace tirc {

struct ReadingOptions {
  /// May be empty.
  ImportResolver resolveImport;
  bool keepsPrints = true;
};

/// Adds the imported files to `source`. The result points into it and into `arena`.
Script loadScript(Source& source, const ReadingOptions& options, Arena& arena, SafePoints* safePoints);

/// The helper, the constant or the module that an imported file has under a name, which is asked for at `where`.
const Syntax& memberOf(const Script& module, std::string_view name, Location where);

/// For a name that has no value: says why, if an import was to give it one.
void refuseFailedImport(const Script& script, std::string_view name);

} // namespace tirc
