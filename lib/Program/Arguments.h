#pragma once

#include "Program/Plan.h"
#include "Support/HostTensor.h"

#include <functional>
#include <memory>
#include <variant>

namespace tirc {

/// Nothing yet, a number, or a tensor that the call reads and updates in place.
using Argument = std::variant<std::monostate, Scalar, std::shared_ptr<HostTensor>>;

/// Arguments that fit a signature.
struct Bindings {
  std::vector<Scalar> scalars;                      ///< By slot, sizes included.
  std::vector<std::shared_ptr<HostTensor>> tensors; ///< By parameter; null for a scalar.
};

/// What to do about a tensor that was not given.
enum class Missing : uint8_t {
  AllocateOutputs, ///< Zeros, if the function writes it and its shape is known.
  AllocateAll,
};

/// Checks types and shapes, and works out the symbolic sizes. `arguments` has one entry for each parameter, and may
/// have one for each size after those.
Bindings bindArguments(const Signature& signature, std::span<const Argument> arguments,
                       Missing missing = Missing::AllocateOutputs);

/// One value for each parameter, then one for each size.
std::vector<std::variant<Scalar, HostTensor*>> inOrder(const Signature& signature, const Bindings& bindings);

/// Evaluates an expression over scalar slots. `load` reads an element of a buffer slot.
Scalar evaluate(const HostExpr& e, std::span<const Scalar> slots,
                const std::function<Scalar(const HostExpr&, int64_t)>& load = nullptr);

} // namespace tirc
