#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tirc {

/// Values for a schedule's open choices, by name.
using Choices = std::map<std::string, int64_t>;

/// Steers the scheduler during one compilation, and notes what it was asked.
struct Tuning {
  struct Knob {
    std::string name;
    int64_t chosen;
    std::vector<int64_t> options;
  };

  /// A wish that is not among the options is ignored, so no set of wishes can make a schedule wrong.
  int64_t choose(std::string name, int64_t usual, std::vector<int64_t> options) {
    const auto wish = wishes.find(name);
    const int64_t chosen =
        wish != wishes.end() && std::ranges::count(options, wish->second) != 0 ? wish->second : usual;
    asked.push_back({std::move(name), chosen, std::move(options)});
    return chosen;
  }

  Choices wishes;
  std::vector<Knob> asked;
};

} // namespace tirc
