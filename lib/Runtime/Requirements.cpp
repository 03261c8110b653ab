#include "Runtime/Requirements.h"

#include "Support/Diagnostic.h"
#include "Support/Integers.h"
#include "Support/Subgroups.h"

#include <algorithm>

namespace tirc {

void checkFits(const KernelInterface& kernel, const Target& device) {
  for (const Feature feature : kernel.features.list())
    if (!device.has(feature))
      fail("kernel '{}' needs the feature '{}', which {} lacks; compile it for this device with --target", kernel.name,
           nameOf(feature), device.name);
  if (kernel.subgroupSize != 0 && !canPinSubgroups(device, kernel.workgroup[0], kernel.subgroupSize))
    fail("kernel '{}' needs subgroups of {}, which {} does not offer; compile it for this device with --target",
         kernel.name, kernel.subgroupSize, device.name);
  if (const auto& shape = kernel.matrixShape; shape && std::ranges::count(device.matrixShapes, *shape) == 0)
    fail("kernel '{}' multiplies {}x{}x{} matrices of {}, which {} does not offer; compile it for this device with "
         "--target",
         kernel.name, shape->m, shape->n, shape->k, shape->operand.name(), device.name);
  const auto within = [&](int64_t needed, int64_t limit, std::string_view what) {
    if (needed > limit)
      fail("kernel '{}' needs {} {}, which exceeds the limit of {} on {}", kernel.name, needed, what, limit,
           device.name);
  };
  const auto [x, y, z] = kernel.workgroup;
  within(saturatingMul(saturatingMul(x, y), z), device.maxThreads, "threads in a workgroup");
  within(x, device.maxThreadsX, "threads along x");
  within(y, device.maxThreadsY, "threads along y");
  within(z, device.maxThreadsZ, "threads along z");
  within(kernel.sharedBytes, device.maxSharedBytes, "bytes of shared memory");
  within(kernel.bindingCount() - kernel.imageCount(), device.maxBuffers, "storage buffers");
  within(kernel.scalarBinding ? 0 : kernel.scalarBytes, device.maxPushConstantBytes, "bytes of push constants");
}

} // namespace tirc
