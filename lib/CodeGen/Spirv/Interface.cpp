#include "CodeGen/Spirv/Interface.h"

#include "CodeGen/Spirv/Images.h"
#include "CodeGen/Spirv/Work.h"
#include "IR/Kernel.h"
#include "IR/Walk.h"
#include "Support/Integers.h"

namespace tirc::spirv {
namespace {

/// SPIR-V's limit on the members of a struct.
constexpr size_t kMostScalars = 16383;

uint32_t place(KernelInterface& interface, int bytes) {
  const auto offset = static_cast<uint32_t>(roundUp(interface.scalarBytes, bytes));
  interface.scalarBytes = offset + static_cast<uint32_t>(bytes);
  return offset;
}

/// Buffers that the device has no binding for share the last one. Images come first, and have limits of their own.
void assignBindings(KernelInterface& interface, const Target& target) {
  const auto count = static_cast<int64_t>(interface.buffers.size());
  const int64_t images = interface.imageCount();
  const auto packedAmong = [&](int64_t bindings) {
    return count - images > bindings ? count - images - bindings + 1 : 0;
  };
  const bool needsScalarBuffer =
      interface.scalarBytes + 4 * packedAmong(target.maxBuffers) > target.maxPushConstantBytes;
  const int64_t direct = count - packedAmong(target.maxBuffers - (needsScalarBuffer ? 1 : 0));
  if (direct < images)
    fail("kernel '{}' needs more bindings than the target's limit of {}", interface.name, target.maxBuffers);
  for (int64_t i = 0; i < count; ++i) {
    KernelBuffer& buffer = interface.buffers[static_cast<size_t>(i)];
    buffer.binding = static_cast<uint32_t>(std::min(i, direct));
    if (i >= direct)
      buffer.packedOffsetAt = place(interface, 4);
  }
  if (needsScalarBuffer)
    interface.scalarBinding = interface.bindingCount();
}

} // namespace

KernelInterface layOutInterface(const Function& kernel, const Target& target) {
  if (kernel.parameters.size() > kMostScalars)
    fail(kernel.location, "a kernel with {} parameters exceeds the limit of {}", kernel.parameters.size(),
         kMostScalars);
  const KernelNest nest(kernel);
  KernelInterface interface{.name = kernel.name,
                            .subgroupSize = static_cast<uint32_t>(kernel.subgroupSize),
                            .hasLoops = kernel.body->has(kHasLoop),
                            .work = estimateWork(kernel)};
  // Vulkan promises full subgroups only along x.
  interface.workgroup[0] = static_cast<uint32_t>(nest.threadCount());
  for (size_t i = 0; i < kThreadAxes.size() && kernel.subgroupSize == 0; ++i)
    interface.workgroup[i] = static_cast<uint32_t>(nest.size(kThreadAxes[i]));

  VarMap<size_t> positions;
  for (const Parameter& parameter : kernel.parameters) {
    const Expr var = parameter.var;
    if (var->type.isHandle()) {
      positions[var] = interface.buffers.size();
      interface.buffers.push_back({std::string(var->name)});
    } else {
      interface.scalars.push_back(
          {std::string(var->name), var->type, place(interface, std::max(var->type.bytes(), 4))});
    }
  }
  forEachAccess(kernel.body, [&](const Access& access) {
    if (const auto found = positions.find(access.buffer->data); found != positions.end()) {
      interface.buffers[found->second].isRead |= access.reads;
      interface.buffers[found->second].isWritten |= access.writes;
    }
  });
  forEachExpr(
      kernel.body,
      [&](Expr e) {
        const auto side = [&](size_t i) { return e->args[i]->scalar().asInt(); };
        if (e->op == Op::MatrixMulAdd)
          interface.matrixShape = {side(3), side(4), side(5), e->args[1]->buffer->type, e->args[0]->buffer->type};
      },
      kHasMatrix);
  describeImages(kernel, interface);
  assignBindings(interface, target);
  return interface;
}

} // namespace tirc::spirv
