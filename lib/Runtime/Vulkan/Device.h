#pragma once

#include "Runtime/Vulkan/Adapter.h"

#include <utility>

namespace tirc::vulkan {

/// An engine's device and queue, which stay the engine's.
struct Guest {
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  /// If given, is called with true before each use of the queue, and with false after.
  std::function<void(bool)> lockQueue;
};

/// A logical device with one queue, and its own table of functions.
class Device {
public:
  /// Switches on the features of the adapter's target.
  explicit Device(Adapter physical);
  Device(Adapter physical, const Guest& guest);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  /// For debuggers such as RenderDoc.
  void name(VkObjectType type, uint64_t object, const std::string& text) const;

  const Adapter adapter;
  VkDevice handle = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  VolkDeviceTable vk{};

private:
  bool isBorrowed_ = false;
};

/// An object of a device, destroyed with this.
template <typename Handle, auto Destroy> class Owned {
public:
  Owned() = default;

  /// `create` is a vkCreate or vkAllocate function from the device's table.
  template <typename Create, typename... Args>
  Owned(const Device& device, std::string_view call, Create create, Args... args) : device_(&device) {
    Handle made = VK_NULL_HANDLE;
    check(create(device.handle, args..., nullptr, &made), call);
    handle_ = made;
  }

  Owned(Owned&& other) noexcept : device_(other.device_), handle_(std::exchange(other.handle_, Handle{})) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  ~Owned() {
    if (handle_ != VK_NULL_HANDLE)
      (device_->vk.*Destroy)(device_->handle, handle_, nullptr);
  }

  [[nodiscard]] const Handle& get() const { return handle_; }

private:
  const Device* device_ = nullptr;
  Handle handle_ = VK_NULL_HANDLE;
};

#define TIRC_OWNED(Type) Owned<Vk##Type, &VolkDeviceTable::vkDestroy##Type>
#define TIRC_CREATE(device, function, ...) {device, #function, (device).vk.function, __VA_ARGS__}

} // namespace tirc::vulkan
