#pragma once

#include "IR/Module.h"
#include "Parse/Python/ScriptLoader.h"

namespace tirc {

/// Reads TVMScript, in the spelling of any release from 0.11 to 0.27, into a verified module.
/// `bytes` is a file as saved; `name` is what errors call it.
Module parse(std::string_view bytes, std::string name, SafePoints* safePoints = nullptr,
             const NoteHandler& warning = nullptr, const ReadingOptions& options = {});

} // namespace tirc
