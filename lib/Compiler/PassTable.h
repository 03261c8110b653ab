#pragma once

#include "IR/PassContext.h"

namespace tirc {

struct Pass {
  std::string_view name;
  std::string_view summary;
  void (*run)(Module&, PassContext&);
  /// It only makes code faster, so -O0 leaves it out.
  bool isOptional = false;
};

std::span<const Pass> allPasses();
/// Refuses an unknown name.
const Pass& passNamed(std::string_view name);
/// The passes that take any source to what the back end accepts.
std::vector<const Pass*> loweringPipeline(bool optimizes, bool isForCpu = false);

} // namespace tirc
