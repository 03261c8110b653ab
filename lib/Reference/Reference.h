#pragma once

#include "IR/Module.h"
#include "Support/HostTensor.h"

#include <variant>

namespace tirc::reference {

/// A tensor is read and updated in place.
using Input = std::variant<Scalar, HostTensor*>;

/// Runs a function of a module at any stage, and gives what it returns. `inputs` has one entry for each parameter,
/// then one for each of its sizes.
///
/// Throws an Error, with the line and the thread, at an access out of range, a division by zero, or a value never
/// written that reaches an output, an index or a branch. Also where iterations of a `T.parallel` loop depend on each
/// other in a way that the compiler cannot see. Once barriers are explicit, also at a data race or at a barrier that
/// only some threads reach.
std::optional<Scalar> run(const Module& module, const Function& function, std::span<const Input> inputs,
                          const LineHandler& print = nullptr);

} // namespace tirc::reference
