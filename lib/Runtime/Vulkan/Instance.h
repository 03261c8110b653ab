#pragma once

#include "Runtime/Vulkan/Api.h"
#include "Support/System.h"

#include <functional>
#include <memory>

namespace tirc::vulkan {

/// The Vulkan loader and an instance made with it. Any number of threads may use it.
class Instance {
public:
  /// With a listener, the Khronos validation layer is on, with synchronization validation, and reports to it.
  explicit Instance(std::function<void(std::string_view)> validationListener = nullptr);
  /// Through a loader of the caller's. An instance that is given stays the caller's; otherwise one is made.
  explicit Instance(PFN_vkGetInstanceProcAddr getAddress, VkInstance borrowed = VK_NULL_HANDLE,
                    bool withDebugUtils = false);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  [[nodiscard]] VkInstance handle() const { return handle_; }

  [[nodiscard]] bool hasDebugUtils() const { return hasDebugUtils_; }
  /// Refuses a function that the loader does not have.
  template <typename Pointer> Pointer function(const char* name) const { return reinterpret_cast<Pointer>(find(name)); }

private:
  PFN_vkVoidFunction find(const char* name) const;

  void create();

  std::unique_ptr<VulkanLibrary> library_;
  std::function<void(std::string_view)> listener_;
  PFN_vkGetInstanceProcAddr getAddress_;
  VkInstance handle_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  bool isBorrowed_ = false;
  bool hasDebugUtils_ = false;
};

#define TIRC_INSTANCE_FUNCTION(instance, name) (instance).function<PFN_##name>(#name)

} // namespace tirc::vulkan
