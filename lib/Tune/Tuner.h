#pragma once

#include "Compiler/Compile.h"
#include "Program/Arguments.h"
#include "Runtime/OpenDevice.h"

namespace tirc {

struct TuningProgress {
  int tried = 0;
  int rejected = 0; ///< For a wrong result, or because the device could not run them.
  double defaultMilliseconds = 0;
  double bestMilliseconds = 0;
  Choices best;
  bool hasImproved = false; ///< By the latest candidate.
};

/// Searches the schedule's choices for one entry, changing one at a time and then in pairs. A candidate counts only if
/// its outputs match those of the default schedule. `report` hears of each one, and ends the search by giving false.
TuningProgress tune(const Module& module, CompileOptions options, const Bindings& inputs,
                    const std::shared_ptr<OpenDevice>& device, const Choices& start,
                    const std::function<bool(const TuningProgress&)>& report);

/// Whether two results can differ just by the order of a reduction's steps.
bool agreeClosely(const HostTensor& actual, const HostTensor& expected);

} // namespace tirc
