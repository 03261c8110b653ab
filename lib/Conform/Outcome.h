#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace tirc::conform {

enum class Status : uint8_t { Passed, Unsupported, Failed, Crashed, TimedOut, DeviceLost };

inline std::string_view nameOf(Status status) {
  constexpr std::array<std::string_view, 6> kNames{"passed",  "unsupported", "failed",
                                                   "crashed", "timed out",   "device lost"};
  return kNames[static_cast<size_t>(status)];
}

/// The largest error among arguments of about one size.
struct ErrorPoint {
  double argument = 0;
  double ulps = 0;
  double bound = 0;
};

struct Outcome {
  Status status = Status::Passed;
  std::string message;
  std::vector<ErrorPoint> errors;
  double seconds = 0;

  // Of a failure.
  std::string blame;
  std::string folder;
  /// Why it was expected, if it was.
  std::string known;

  [[nodiscard]] bool isFailure() const { return status >= Status::Failed; }
  [[nodiscard]] bool isUnexpected() const { return isFailure() && known.empty(); }
};

} // namespace tirc::conform
