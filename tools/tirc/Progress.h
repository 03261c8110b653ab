#pragma once

#include "Support/System.h"

#include <algorithm>
#include <fmt/format.h>

namespace tirc::cli {

/// One line on standard error, if that is a terminal.
class ProgressBar {
public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { std::fputs(isShown_ ? "\n" : "", stderr); }

  void show(double fraction, std::string_view text) {
    constexpr size_t kWidth = 30;
    isShown_ = isTerminal(stderr);
    if (isShown_)
      fmt::print(stderr, "\r[{:{}}] {:40}", std::string(static_cast<size_t>(std::min(fraction, 1.0) * kWidth), '#'),
                 kWidth, text);
  }

private:
  bool isShown_ = false;
};

} // namespace tirc::cli
