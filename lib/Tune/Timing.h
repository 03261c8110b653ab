#pragma once

#include "Runtime/Invocation.h"

#include <algorithm>

namespace tirc {

/// The wall times of whole calls in milliseconds, sorted, after one call to warm up. It makes at least `least`, and
/// goes on to `most` while `patience` lasts.
template <typename Runnable>
std::vector<double> timeCalls(Runnable& invocation, int least, int most, std::chrono::milliseconds patience) {
  using Clock = std::chrono::steady_clock;
  invocation.run();
  std::vector<double> times;
  for (const Clock::time_point end = Clock::now() + patience;
       std::ssize(times) < least || (std::ssize(times) < most && Clock::now() < end);) {
    const Clock::time_point start = Clock::now();
    invocation.run();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

} // namespace tirc
