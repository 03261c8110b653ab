#pragma once

#include "Runtime/Invocation.h"

#include <algorithm>

namespace tirc {

/// The times of whole calls in milliseconds, sorted, after one call to warm up. It makes at least `least`, and goes on
/// to `most` while `patience` lasts. A call that times its launches counts from the first to the last of them.
template <typename Runnable>
std::vector<double> timeCalls(Runnable& invocation, int least, int most, std::chrono::milliseconds patience) {
  using Clock = std::chrono::steady_clock;
  invocation.run();
  std::vector<double> times;
  for (const Clock::time_point end = Clock::now() + patience;
       std::ssize(times) < least || (std::ssize(times) < most && Clock::now() < end);) {
    const Clock::time_point start = Clock::now();
    invocation.run();
    std::chrono::nanoseconds time = Clock::now() - start;
    if constexpr (std::is_same_v<Runnable, Invocation>)
      if (const std::vector<KernelSpan>& spans = invocation.spans(); !spans.empty())
        time = spans.back().start + spans.back().duration;
    times.push_back(std::chrono::duration<double, std::milli>(time).count());
  }
  std::ranges::sort(times);
  return times;
}

} // namespace tirc
