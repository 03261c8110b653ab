#pragma once

#include "Arith/Interval.h"

#include <vector>

namespace tirc {

struct Unknown {
  int64_t coefficient;
  Interval range;
  bool isMarked = false;
};

/// Whether the unknowns times their coefficients may sum to `total`. If any unknown is marked, only solutions in
/// which some marked one is not zero count. Says yes when a short search cannot tell.
bool maySumTo(std::vector<Unknown> unknowns, int64_t total);

} // namespace tirc
