#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tirc::cpu {

/// Runs `task(0)` to `task(count - 1)`, side by side if it can, and returns when all have. Tasks do not throw, and
/// never wait for each other, so running them one after another is right too.
using TaskSystem = std::function<void(size_t count, const std::function<void(size_t)>& task)>;

/// A task system of up to `size` threads, counting the caller. One thread at a time may use it.
class ThreadPool {
public:
  explicit ThreadPool(size_t size) : size_(size) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  void run(size_t count, const std::function<void(size_t)>& task);

private:
  void serve(uint64_t seen);
  void help(std::unique_lock<std::mutex>& lock);

  size_t size_;
  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void(size_t)>* task_ = nullptr;
  size_t count_ = 0;
  size_t next_ = 0;
  bool isClosing_ = false;
  // Changed under the mutex, and atomic so that a thread can spin on them briefly before it sleeps.
  std::atomic<uint64_t> round_ = 0;
  std::atomic<size_t> unfinished_ = 0;
  std::vector<std::thread> threads_;
};

} // namespace tirc::cpu
