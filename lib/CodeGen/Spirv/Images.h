#pragma once

#include "CodeGen/Spirv/FunctionBuilder.h"
#include "IR/Module.h"
#include "Program/Plan.h"

namespace tirc::spirv {

/// Says which of a kernel's bindings are images, and how it uses each. `interface` has its buffers and its scalars.
void describeImages(const Function& kernel, KernelInterface& interface);

/// A kernel's image variables, and the instructions on them. See IR/Image.h.
class KernelImages {
public:
  KernelImages(FunctionBuilder& code, const Function& kernel, const KernelInterface& interface, bool givesNames);

  Value emit(Expr access, const std::function<Value(Expr)>& emitOperand);

private:
  struct Variable {
    Id id;
    Id type;
  };

  Variable declare(const KernelBuffer& binding, const KernelImage& image);

  FunctionBuilder& code_;
  VarMap<Variable> variables_;
};

} // namespace tirc::spirv
