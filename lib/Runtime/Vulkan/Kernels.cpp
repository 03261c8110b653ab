#include "Runtime/Vulkan/Kernels.h"

#include "Runtime/Vulkan/Recording.h"

namespace tirc::vulkan {

Kernels::Kernels(std::shared_ptr<Context> context, const Program& program)
    : context_(std::move(context)), program_(program), pipelines_(program.plan.kernels.size()) {}

const Pipeline& Kernels::pipeline(size_t kernel) {
  const std::scoped_lock lock(mutex_);
  if (!pipelines_[kernel])
    pipelines_[kernel] =
        std::make_unique<Pipeline>(context_->device, context_->cache.handle(), program_, program_.plan.kernels[kernel]);
  return *pipelines_[kernel];
}

void Kernels::makeAll() {
  for (size_t kernel = 0; kernel < pipelines_.size(); ++kernel)
    pipeline(kernel);
  context_->cache.save();
}

std::unique_ptr<Batch> Kernels::record(std::span<const Command> commands, bool isTimed) {
  auto recording = std::make_unique<Recording>(context_, isTimed);
  for (const Command& command : commands) {
    if (const auto* launch = std::get_if<Launch>(&command))
      recording->add(*launch, program_.plan.kernels[launch->kernel], pipeline(launch->kernel));
    else
      recording->add(std::get<Transfer>(command));
  }
  return recording;
}

} // namespace tirc::vulkan
