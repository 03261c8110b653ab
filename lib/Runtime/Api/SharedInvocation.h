#pragma once

#include "Runtime/Invocation.h"
#include "tirc/Error.h"

#include <mutex>

namespace tirc {

/// What a Call and its Completions share.
struct SharedInvocation {
  template <typename... Args> explicit SharedInvocation(Args&&... args) : invocation(std::forward<Args>(args)...) {}

  /// Runs `work` alone, and gives its errors the source's name.
  template <typename F> auto use(const F& work) {
    const std::scoped_lock lock(mutex);
    try {
      return work(invocation);
    } catch (Error& error) {
      error.file = error.location.line != 0 ? invocation.plan().fileOf(error.location) : "";
      throw;
    }
  }

  std::mutex mutex;
  Invocation invocation;
};

} // namespace tirc
