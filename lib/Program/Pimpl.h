#pragma once

#include <utility>

namespace tirc {

/// Goes between the public classes and what they hide.
struct Pimpl {
  template <typename Public, typename Pointer> static Public wrap(Pointer self) {
    Public made;
    made.self_ = std::move(self);
    return made;
  }

  template <typename Public> static const auto& of(const Public& handle) { return handle.self_; }
};

} // namespace tirc
