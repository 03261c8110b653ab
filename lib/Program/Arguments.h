#pragma once

#include "Program/Plan.h"
#include "Support/HostTensor.h"

#include <functional>
#include <memory>
#include <variant>

namespace tirc {

/// Nothing yet, a number, or a tensor that the call reads and updates in place.
template <typename Tensor> using ArgumentOf = std::variant<std::monostate, Scalar, std::shared_ptr<Tensor>>;
using Argument = ArgumentOf<HostTensor>;

/// Arguments that fit a signature.
template <typename Tensor> struct BindingsOf {
  std::vector<Scalar> scalars;                  ///< By slot, sizes included.
  std::vector<std::shared_ptr<Tensor>> tensors; ///< By parameter; null for a scalar.
};
using Bindings = BindingsOf<HostTensor>;

/// What to do about a tensor that was not given.
enum class Missing : uint8_t {
  AllocateOutputs, ///< Zeros, if the function writes it and its shape is known.
  AllocateAll,
};

/// What the argument at a position is for: the parameters come first, and then the sizes.
inline const EntryParameter& parameterAt(const Signature& signature, size_t position) {
  const size_t count = signature.parameters.size();
  return position < count ? signature.parameters[position] : signature.sizes[position - count];
}

/// Whether one tensor may be passed for the parameters at both positions.
bool mayShareTensor(const Signature& signature, size_t first, size_t second);
/// Refuses it if not.
void checkSharedTensor(const Signature& signature, size_t first, size_t second);

/// Checks types and shapes, and works out the symbolic sizes. `arguments` has one entry for each parameter, and may
/// have one for each size after those.
BindingsOf<Shaped> bindShapes(const Signature& signature, std::span<const ArgumentOf<Shaped>> arguments,
                              Missing missing, const std::function<std::shared_ptr<Shaped>(const Shaped&)>& allocate);

/// The same for any kind of tensor.
template <typename Tensor, typename F>
BindingsOf<Tensor> bindArgumentsOf(const Signature& signature, std::span<const ArgumentOf<Tensor>> arguments,
                                   Missing missing, const F& allocate) {
  std::vector<ArgumentOf<Shaped>> shapes;
  for (const ArgumentOf<Tensor>& argument : arguments)
    std::visit([&](const auto& value) { shapes.emplace_back(value); }, argument);
  BindingsOf<Shaped> bound = bindShapes(signature, shapes, missing, allocate);
  BindingsOf<Tensor> result{std::move(bound.scalars)};
  for (const std::shared_ptr<Shaped>& tensor : bound.tensors)
    result.tensors.push_back(std::static_pointer_cast<Tensor>(tensor));
  return result;
}

Bindings bindArguments(const Signature& signature, std::span<const Argument> arguments,
                       Missing missing = Missing::AllocateOutputs);

/// One value for each parameter, then one for each size.
std::vector<std::variant<Scalar, HostTensor*>> inOrder(const Signature& signature, const Bindings& bindings);

/// Evaluates an expression over scalar slots. `load` reads an element of a buffer slot.
Scalar evaluate(const HostExpr& e, std::span<const Scalar> slots,
                const std::function<Scalar(const HostExpr&, int64_t)>& load = nullptr);

} // namespace tirc
