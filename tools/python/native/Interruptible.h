#pragma once

// Python handles a signal only between calls, so long work goes to a thread of its own while the caller watches.

#include <nanobind/nanobind.h>

#include <atomic>
#include <future>
#include <memory>
#include <thread>

namespace tirc::python {

namespace nb = nanobind;

/// Runs `work(isAbandoned)` without the interpreter's lock. If a signal's handler raises meanwhile, as Ctrl-C's does,
/// this throws at once, and the work is left to end by itself. So `work` must own all that it uses, and must be safe to
/// destroy without the lock.
template <typename F> auto runInterruptibly(F work) {
  using Result = std::invoke_result_t<F&, const std::atomic<bool>&>;
  constexpr std::chrono::milliseconds kBetweenChecks(20);

  const auto isAbandoned = std::make_shared<std::atomic<bool>>(false);
  std::packaged_task<Result()> task([owned = std::move(work), isAbandoned]() mutable { return owned(*isAbandoned); });
  std::future<Result> result = task.get_future();
  std::thread worker(std::move(task));
  const auto endsSoon = [&] {
    const nb::gil_scoped_release unlocked;
    if (result.wait_for(kBetweenChecks) != std::future_status::ready)
      return false;
    worker.join();
    return true;
  };
  while (!endsSoon()) {
    if (PyErr_CheckSignals() != 0) {
      *isAbandoned = true;
      worker.detach();
      throw nb::python_error();
    }
  }
  return result.get();
}

} // namespace tirc::python
