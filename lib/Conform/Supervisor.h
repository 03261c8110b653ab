#pragma once

#include "Conform/Trial.h"

#include <chrono>

namespace tirc::conform {

/// Runs cases in child processes, so that one which crashes, hangs or loses the device ends only itself.
/// The calling process must have one thread, and must not have loaded Vulkan.
struct Supervisor {
  /// Is called in each child.
  std::function<Subject()> open;
  size_t jobs = 1;
  std::chrono::milliseconds timeout{60'000};

  /// `hear` gets each case's position and outcome, in any order. Throws if the device cannot be opened.
  void run(std::span<const Case> cases, const std::function<void(size_t, Outcome)>& hear) const;
  /// Blames a failure, shrinks it if it was generated, and leaves its evidence in a folder under `root`.
  void investigate(const Case& failing, const std::string& root, Outcome& outcome) const;
  /// What `work` gives in a child. Throws if that fails.
  [[nodiscard]] std::string ask(const std::function<std::string()>& work) const;

private:
  using Task = std::function<Outcome(size_t, Subject&)>;
  void distribute(size_t count, const Task& task, const std::function<void(size_t, Outcome)>& hear) const;
  [[nodiscard]] Outcome alone(const std::function<Outcome(Subject&)>& task) const;
};

} // namespace tirc::conform
