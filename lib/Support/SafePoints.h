#pragma once

#include "tirc/Error.h"

#include <functional>

namespace tirc {

/// Where one compilation may be paused or cancelled.
class SafePoints {
public:
  /// `yield` may be empty, and must outlive this.
  explicit SafePoints(const std::function<bool()>& yield) : yield_(yield) {}

  void reach() {
    work_ = 0;
    if (yield_ && !yield_())
      throw Error("the compilation was cancelled", {}, Error::Kind::Cancelled);
  }

  /// Counts a small piece of work, such as making a node, and reaches a safe point after enough of them.
  void tick() {
    constexpr unsigned kBetweenPoints = 1024;
    if (++work_ == kBetweenPoints)
      reach();
  }

private:
  const std::function<bool()>& yield_;
  unsigned work_ = 0;
};

} // namespace tirc
