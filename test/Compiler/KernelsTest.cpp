#include "Harness/Case.h"
#include "Support/System.h"

namespace tirc::test {

TEST_CASE("every pass keeps the meaning of every test kernel", "[Compiler]") {
  for (const auto& path : filesIn("test/kernels", ".tir")) {
    DYNAMIC_SECTION(path.stem().string()) {
      const Case kernel(readFile(path.string()));
      kernel.checkEveryPass(aimedAt("desktop"));
      kernel.checkEveryPass(aimedAt("desktop,hardware=software,subgroup_size=8,float16=false"));
    }
  }
}

TEST_CASE("every test kernel gives the reference's results on Vulkan", "[Runtime]") {
  for (const auto& path : filesIn("test/kernels", ".tir")) {
    DYNAMIC_SECTION(path.stem().string()) {
      const Case kernel(readFile(path.string()));
      kernel.checkOnVulkan({});
      kernel.checkOnVulkan({.optimizes = false, .withDebugInfo = true});
      for (const char* target : {"desktop", "mobile,float16=false", "minimal",
                                 "minimal,max_groups_x=2,max_groups_y=1,max_push_constant_bytes=0"}) {
        INFO(target);
        kernel.checkOnVulkan(aimedAt(target));
      }
    }
  }
}

} // namespace tirc::test
