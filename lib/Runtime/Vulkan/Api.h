#pragma once

// volk's table type, filled for each device. Its loader keeps global state, so that part is not used.

#define VK_NO_PROTOTYPES
#include <volk.h>

#include <string_view>
#include <vector>

namespace tirc::vulkan {

/// Throws an Error that names the call and the result, unless it succeeded.
void check(VkResult result, std::string_view call);

/// The usual two calls: one for the count, one for the items.
template <typename T, typename F> std::vector<T> enumerate(std::string_view call, const F& query) {
  std::vector<T> items;
  VkResult result = VK_INCOMPLETE;
  while (result == VK_INCOMPLETE) {
    uint32_t count = 0;
    check(query(&count, nullptr), call);
    items.resize(count);
    result = count == 0 ? VK_SUCCESS : query(&count, items.data());
    items.resize(count);
  }
  check(result, call);
  return items;
}

bool offers(const std::vector<VkExtensionProperties>& extensions, std::string_view name);

/// Puts `link` second in the chain that `head` starts.
template <typename Head, typename Link> void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(static_cast<const void*>(head.pNext));
  head.pNext = &link;
}

} // namespace tirc::vulkan
