#pragma once

#include "Runtime/Vulkan/Context.h"
#include "Runtime/Vulkan/Pipeline.h"

namespace tirc::vulkan {

/// A program's pipelines on one device.
class Kernels final : public Accelerator {
public:
  /// The program must outlive it.
  Kernels(std::shared_ptr<Context> context, const Program& program);

  /// Otherwise each is made when it is first launched.
  void makeAll();

  BufferHandle allocate(size_t bytes, std::string_view name) override { return context_->allocate(bytes, name); }
  std::unique_ptr<Batch> record(std::span<const Command> commands, bool isTimed) override;

private:
  const Pipeline& pipeline(size_t kernel);

  std::shared_ptr<Context> context_;
  const Program& program_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Pipeline>> pipelines_;
};

} // namespace tirc::vulkan
