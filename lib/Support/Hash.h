#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <type_traits>

namespace tirc {

/// 64-bit FNV-1a over whole items. Stored files hold its values, so it must never change. It finds accidents, and is
/// no defence against someone who means harm.
class Fnv1a {
public:
  template <typename Items> Fnv1a& add(const Items& items) {
    for (const auto item : items)
      state_ = (state_ ^ static_cast<std::make_unsigned_t<decltype(item)>>(item)) * 0x100000001B3U;
    return *this;
  }

  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", state_); }

private:
  uint64_t state_ = 0xCBF29CE484222325U;
};

} // namespace tirc
