// Buffers past the range of a descriptor, on a device that claims a range of a few bytes.

#include "Harness/Case.h"
#include "Runtime/Vulkan/Context.h"
#include "Support/System.h"

namespace tirc::test {
namespace {

/// Null if the device uses no addresses. Debian's Catch2 has no way to skip a test.
std::shared_ptr<OpenDevice> deviceWithTinyRange() {
  vulkan::Adapter tiny = adapter();
  if (!tiny.usesAddresses) {
    WARN("the device can bind whatever it can allocate, or has no addresses");
    return nullptr;
  }
  tiny.target.maxBufferBytes = 16;
  return std::make_shared<OpenDevice>(std::make_shared<vulkan::Context>(tiny));
}

} // namespace

TEST_CASE("kernels mean the same when they reach their buffers through addresses", "[Runtime]") {
  const std::shared_ptr<OpenDevice> device = deviceWithTinyRange();
  if (!device)
    return;
  for (const char* name : {"atomics", "vectors", "small_integers", "wide_integers", "views_of_one_storage",
                           "more_buffers_than_bindings", "host_reads_device_memory", "loops_softmax"}) {
    const Case given(readFile(fmt::format("{}/test/kernels/{}.tir", TIRC_SOURCE_DIR, name)));
    for (const Target& target : {adapter().target, Target::parse("minimal")}) {
      INFO(name << " for " << target.name);
      if (std::ranges::all_of(given.needs, [&](Feature feature) { return target.has(feature); }))
        checkSameResults(runOn(device, compile(given.module, {.target = target}), given.arguments), given.expected);
      checkValidationIsSilent();
    }
  }
}

TEST_CASE("an index from data cannot reach past a buffer that is addressed", "[Runtime]") {
  const std::shared_ptr<OpenDevice> device = deviceWithTinyRange();
  if (!device)
    return;
  const Module module =
      parsed(function(R"(A: T.Buffer((8,), "int32"), I: T.Buffer((3,), "int32"), B: T.Buffer((3,), "int32"))",
                      "for i in range(3):\n  B[i] = A[I[i]]"));
  const Arguments arguments{tensor(kInt32, {1, 2, 3, 4, 5, 6, 7, 8}), tensor(kInt32, {7, 500000000, -500000000}), {}};
  const Arguments results = runOn(device, compile(module, {.target = adapter().target}), arguments);
  CHECK(valuesOf(results[2]) == std::vector<double>{8, 1, 1});
  checkValidationIsSilent();
}

} // namespace tirc::test
