#include "Reference/Machine.h"

#include <map>

namespace tirc::reference {

std::optional<Scalar> Machine::run(const Function& function, std::span<const Input> inputs) {
  Thread host;
  std::map<HostTensor*, Datum> pointers;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Expr var =
        i < function.parameters.size() ? function.parameters[i].var : function.sizes[i - function.parameters.size()];
    if (const Scalar* scalar = std::get_if<Scalar>(&inputs[i])) {
      slot(host, var) = {*scalar};
      continue;
    }
    HostTensor* tensor = std::get<HostTensor*>(inputs[i]);
    if (!pointers.contains(tensor)) {
      Storage storage{var->name, Scope::Global, std::ssize(tensor->bytes), true};
      storage.tensor = tensor;
      if (const std::optional<ImageFormat> format = function.parameters[i].format; format && tensor->shape.size() == 4)
        storage.mipChain = ImageShape::of(*format, *tensor, var->name);
      for (int64_t at = 0; const std::byte byte : tensor->bytes)
        storage.global.store(at++, 1, static_cast<uint8_t>(byte));
      pointers[tensor] = newStorage(var, std::move(storage));
    }
    slot(host, var) = pointers[tensor];
  }
  function_ = &function;
  location_ = function.location;
  if (function.isKernel)
    launch(function.body, host);
  else
    execute(function.body, {&host});
  for (const auto& [tensor, pointer] : pointers)
    for (int64_t at = 0; std::byte& byte : tensor->bytes)
      byte = std::byte{storages_[pointer.value.bits >> kOffsetBits].global.byteAt(at++).value};
  if (host.state != Thread::State::Returned || !host.result.value.type.isNumeric())
    return std::nullopt;
  return defined(host.result, "the result", host);
}

std::optional<Scalar> run(const Module& module, const Function& function, std::span<const Input> inputs,
                          const LineHandler& print) {
  try {
    return Machine(module, print).run(function, inputs);
  } catch (Error& error) {
    module.source->annotate(error);
    throw;
  }
}

} // namespace tirc::reference
