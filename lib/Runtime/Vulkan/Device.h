#pragma once

#include "Runtime/Vulkan/Adapter.h"

#include <utility>

namespace tirc::vulkan {

/// A logical device with one queue, and its own table of functions.
class Device {
public:
  /// Switches on just what `kernels` need of what the adapter has.
  Device(Adapter physical, std::span<const KernelInterface> kernels);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() { vk.vkDestroyDevice(handle, nullptr); }

  const Adapter adapter;
  VkDevice handle = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  VolkDeviceTable vk{};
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
