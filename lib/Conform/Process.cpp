#include "Conform/Process.h"

#include "Support/Diagnostic.h"

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

#ifndef _WIN32
#include <csignal>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace tirc {

std::optional<std::string> ChildProcess::takeLine() {
  const size_t end = received_.find('\n');
  if (end == std::string::npos)
    return std::nullopt;
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

#ifdef _WIN32

ChildProcess::ChildProcess(const std::function<void(const Send&)>&) {
  fail("the conformance suite runs its cases in forked processes, which Windows lacks");
}
ChildProcess::~ChildProcess() = default;
void ChildProcess::awaitAny(std::span<ChildProcess* const>, std::chrono::steady_clock::time_point) {}
std::string ChildProcess::stop() { return {}; }

#else

namespace {

/// Ends this process once nobody can read the pipe, which tells that the parent is gone even if it was killed.
/// A younger child holds the read ends of its elders' pipes, so they end one after another.
void exitWhenUnread(int pipe) {
  pollfd watched{pipe, 0, 0};
  while (poll(&watched, 1, -1) < 0 && errno == EINTR) {
  }
  _exit(1);
}

} // namespace

ChildProcess::ChildProcess(const std::function<void(const Send&)>& work) {
  std::array ends{-1, -1};
  process_ = pipe(ends.data()) == 0 ? fork() : -1;
  const int cause = errno;
  if (process_ != 0) {
    close(ends[1]);
    pipe_ = ends[0];
    if (process_ > 0)
      return;
    close(pipe_);
    fail("cannot start a process: {}", std::generic_category().message(cause));
  }
  close(ends[0]);
  // The child never returns: what it would unwind and flush is its parent's.
  try {
    std::thread(exitWhenUnread, ends[1]).detach();
    work([&](const std::string& line) {
      const std::string text = line + '\n';
      for (size_t at = 0; at < text.size();) {
        const ssize_t count = write(ends[1], &text[at], text.size() - at);
        if (count < 0 && errno != EINTR)
          _exit(1);
        at += static_cast<size_t>(std::max<ssize_t>(count, 0));
      }
    });
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

ChildProcess::~ChildProcess() {
  if (process_ > 0) {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
  close(pipe_);
}

std::string ChildProcess::stop() {
  int status = 0;
  waitpid(std::exchange(process_, -1), &status, 0);
  return WIFSIGNALED(status) ? fmt::format("was ended by signal {}", WTERMSIG(status))
                             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

void ChildProcess::awaitAny(std::span<ChildProcess* const> children, std::chrono::steady_clock::time_point deadline) {
  const auto hasNews = [](const ChildProcess* child) {
    return child->hasEnded_ || child->received_.find('\n') != std::string::npos;
  };
  for (int64_t left = 1; left > 0;) {
    left = std::ranges::any_of(children, hasNews)
               ? 0
               : std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now()).count();
    std::vector<pollfd> watched;
    for (const ChildProcess* child : children)
      watched.push_back({child->pipe_, POLLIN, 0});
    poll(watched.data(), watched.size(), static_cast<int>(std::clamp<int64_t>(left, 0, INT32_MAX)));
    for (size_t i = 0; i < children.size(); ++i) {
      std::array<char, 4096> chunk{};
      const ssize_t count = watched[i].revents != 0 ? read(watched[i].fd, chunk.data(), chunk.size()) : -1;
      children[i]->hasEnded_ |= count == 0;
      children[i]->received_.append(chunk.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
    }
  }
}

#endif

} // namespace tirc
