#include "Runtime/OpenDevice.h"

#include "Runtime/Vulkan/Recording.h"

#include <cstdlib>

namespace tirc {
namespace {

bool isNativeCodeForbidden() {
  const char* setting = std::getenv("TIRC_CPU_NATIVE");
  return setting != nullptr && std::string_view(setting) == "0";
}

} // namespace

OpenDevice::OpenDevice(std::shared_ptr<vulkan::Context> context, size_t threads, cpu::TaskSystem tasks)
    : vulkan(std::move(context)), target(vulkan ? vulkan->device.adapter.target : Target::parse("cpu")),
      calls(vulkan || tasks ? nullptr : std::make_shared<cpu::CallQueue>()), processor(threads, std::move(tasks)),
      allowsNativeCode(!isNativeCodeForbidden()) {}

std::shared_ptr<TensorData> OpenDevice::allocate(const Shaped& shaped) const {
  if (!vulkan)
    return TensorData::onHost(shaped);
  const std::shared_ptr<vulkan::Buffer> buffer = vulkan->allocate(shaped.byteCount(), "a tensor");
  buffer->clear();
  return std::make_shared<TensorData>(TensorData{shaped, nullptr, buffer});
}

std::shared_ptr<TensorData> OpenDevice::allocateImage(ImageFormat format, const Shaped& shaped) const {
  const ImageShape shape = ImageShape::of(format, shaped, "the image");
  if (!vulkan)
    return TensorData::onHost(shaped);
  const auto image = std::make_shared<vulkan::Image>(vulkan, format, shape);
  vulkan::Recording recording(vulkan, false);
  recording.addClear(image);
  recording.submit();
  recording.wait();
  return std::make_shared<TensorData>(TensorData{shaped, nullptr, image});
}

bool OpenDevice::hasTimestamps() const { return vulkan && vulkan->device.adapter.timestampBits != 0; }

} // namespace tirc
