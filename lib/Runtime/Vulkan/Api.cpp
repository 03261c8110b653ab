#include "Runtime/Vulkan/Api.h"

#include "Support/Diagnostic.h"

#include <algorithm>

namespace tirc::vulkan {

void check(VkResult result, std::string_view call) {
  const auto because = [&](std::string_view reason, Error::Kind kind = Error::Kind::Refused) {
    throw Error(fmt::format("{} failed: {} (VkResult {})", call, reason, static_cast<int>(result)), {}, kind);
  };
  switch (result) {
  case VK_SUCCESS: return;
  case VK_ERROR_OUT_OF_HOST_MEMORY: return because("the host is out of memory", Error::Kind::OutOfMemory);
  case VK_ERROR_OUT_OF_DEVICE_MEMORY: return because("the device is out of memory", Error::Kind::OutOfMemory);
  case VK_ERROR_DEVICE_LOST:
    return because("the device was lost; a kernel may have run too long or gone out of bounds",
                   Error::Kind::DeviceLost);
  case VK_ERROR_INCOMPATIBLE_DRIVER: return because("no Vulkan 1.1 driver was found");
  case VK_ERROR_INITIALIZATION_FAILED: return because("the driver could not start");
  case VK_ERROR_LAYER_NOT_PRESENT: return because("a layer is not installed");
  case VK_ERROR_EXTENSION_NOT_PRESENT:
  case VK_ERROR_FEATURE_NOT_PRESENT: return because("the driver lacks an extension or a feature");
  default: return because("the driver reported an error");
  }
}

bool offers(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(extensions,
                             [&](const VkExtensionProperties& extension) { return extension.extensionName == name; });
}

} // namespace tirc::vulkan
