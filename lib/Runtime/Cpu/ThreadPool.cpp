#include "Runtime/Cpu/ThreadPool.h"

#include <algorithm>
#include <chrono>

namespace tirc::cpu {
namespace {

/// Waking a thread takes longer than many kernels do, so a thread that has just finished one waits this long awake.
constexpr std::chrono::microseconds kPatience(100);

template <typename F>
void await(std::unique_lock<std::mutex>& lock, std::condition_variable& changed, const F& isReady) {
  lock.unlock();
  for (const auto end = std::chrono::steady_clock::now() + kPatience;
       !isReady() && std::chrono::steady_clock::now() < end;)
    std::this_thread::yield();
  lock.lock();
  changed.wait(lock, isReady);
}

} // namespace

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    isClosing_ = true;
    ++round_;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_)
    thread.join();
}

void ThreadPool::help(std::unique_lock<std::mutex>& lock) {
  while (next_ < count_) {
    const size_t own = next_++;
    const std::function<void(size_t)>& task = *task_;
    lock.unlock();
    task(own);
    lock.lock();
    if (--unfinished_ == 0)
      changed_.notify_all();
  }
}

void ThreadPool::serve(uint64_t seen) {
  for (std::unique_lock lock(mutex_); !isClosing_; help(lock)) {
    await(lock, changed_, [&] { return round_ != seen; });
    seen = round_;
  }
}

void ThreadPool::run(size_t count, const std::function<void(size_t)>& task) {
  std::unique_lock lock(mutex_);
  try {
    while (threads_.size() + 1 < std::min(count, size_))
      threads_.emplace_back([this, seen = round_.load()] { serve(seen); });
  } catch (const std::system_error&) {
    // The system has no more threads to give, so those that there are do all the tasks.
    size_ = threads_.size() + 1;
  }
  task_ = &task;
  next_ = 0;
  unfinished_ = count_ = count;
  ++round_;
  changed_.notify_all();
  help(lock);
  await(lock, changed_, [&] { return unfinished_ == 0; });
}

} // namespace tirc::cpu
