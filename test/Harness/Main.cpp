#include "BundledVulkan.h"

#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#ifdef __SANITIZE_THREAD__
// The validation layers are not instrumented, so their own thread seems to race with their other code.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {
  return "race:vvl::Queue::ThreadFunc\ndeadlock:core::QueueSubState::Retire\n";
}
#endif

int main(int argc, char** argv) {
  tirc::offerBundledVulkan();
  return Catch::Session().run(argc, argv);
}
