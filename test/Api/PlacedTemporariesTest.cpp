// Calls whose temporaries are in the caller's memory.

#include "Harness/Devices.h"

namespace tirc::test {
namespace {

/// Y = X reversed, plus 3, through two temporaries that are in use at once and one under a condition.
CompiledProgram withTemporaries() {
  return publicProgram(function(R"(X: T.Buffer(("n",), "int32"), Y: T.Buffer(("n",), "int32"))", R"(
A = T.alloc_buffer((n,), "int32")
B = T.alloc_buffer((n,), "int32")
for i in T.thread_binding(n, thread="blockIdx.x"):
  A[i] = X[i] + 1
for i in T.thread_binding(n, thread="blockIdx.x"):
  B[i] = A[n - 1 - i] + 2
if n > 200:
  C = T.alloc_buffer((n,), "int32")
  for i in T.thread_binding(n, thread="blockIdx.x"):
    C[i] = B[i]
  for i in T.thread_binding(n, thread="blockIdx.x"):
    B[i] = C[i]
for i in T.thread_binding(n, thread="blockIdx.x"):
  Y[i] = B[i])"));
}

Integers reversedPlusThree(size_t count) {
  Integers numbers(count);
  std::iota(numbers.rbegin(), numbers.rend(), 3);
  return numbers;
}

} // namespace

TEST_CASE("a call keeps its temporaries in the memory that it is given", "[Api]") {
  const CompiledProgram program = withTemporaries();
  for (const Device& device : devicesOfEachKind()) {
    const tirc::Tensor x = ascendingOn(device, {256});
    const tirc::Tensor y = device.allocate(kInt32, {256});
    const Call call = Executable::load(program, device).bind("", {x.slice(0, 100), y.slice(0, 100)});
    // 400 bytes each, rounded up.
    REQUIRE(call.temporaryBytes() == 1024);
    const tirc::Tensor heap = device.allocate(kInt32, {1024});
    call.placeTemporaries(heap.slice(64, 320));
    const std::shared_ptr<vulkan::Context>& context = Pimpl::of(device)->vulkan;
    const uint64_t buffersBefore = context ? context->counters.buffers.load() : 0;
    call.run();
    CHECK((context ? context->counters.buffers.load() : 0) == buffersBefore);
    CHECK(contentsOf(y.slice(0, 100)) == reversedPlusThree(100));
    CHECK(contentsOf(heap.slice(63, 66)) == Integers{0, 1, 2});
    CHECK(contentsOf(heap.slice(320, 1024)) == Integers(704));

    call.set(0, x);
    call.set(1, y);
    CHECK(call.temporaryBytes() == 3072);
    CHECK_REFUSED(call.run(), "needs 3072 bytes for its temporaries, but was given 1024");
    CHECK_REFUSED(call.run(), "needs 3072 bytes");
    call.placeTemporaries(heap);
    call.run();
    CHECK(contentsOf(y) == reversedPlusThree(256));
  }
  checkValidationIsSilent();
}

TEST_CASE("memory that cannot hold a call's temporaries is refused", "[Api]") {
  const CompiledProgram program = withTemporaries();
  const Device cpu = Device::open({DeviceKind::Cpu});
  const Device gpu = deviceOn(adapter());
  for (const Device& device : {cpu, gpu}) {
    const tirc::Tensor heap = ascendingOn(device, {1024});
    const Call call = Executable::load(program, device).bind("", {heap.slice(0, 8), {}});
    CHECK_REFUSED(call.placeTemporaries(heap), "overlaps argument 'X'");
    CHECK_REFUSED(call.placeTemporaries(heap.slice(64, 128)), "needs 512 bytes");
    CHECK_REFUSED(call.placeTemporaries(heap.slice(65, 1024)), "multiple of 16 bytes");
    CHECK_REFUSED(call.placeTemporaries(heap.slice(64, 1024).asConstant()), "read-only");
    CHECK_REFUSED(call.placeTemporaries(ascendingOn(device.isCpu() ? gpu : cpu, {1024})), "must be on");
    call.run();
    CHECK(contentsOf(call.tensor(1)) == reversedPlusThree(8));
  }
  checkValidationIsSilent();
}

TEST_CASE("a temporary whose size depends on data stays in the call's own memory", "[Api]") {
  const CompiledProgram program =
      publicProgram(function(R"(N: T.Buffer((2,), "int32"), Y: T.Buffer((1,), "int32"))", R"(
count = N[1] + 4
A = T.alloc_buffer((count,), "int32")
for i in T.thread_binding(count, thread="blockIdx.x"):
  A[i] = i
for i in T.thread_binding(1, thread="blockIdx.x"):
  Y[0] = A[count - 1])"));
  for (const Device& device : devicesOfEachKind()) {
    const Call call = Executable::load(program, device).bind("", {ascendingOn(device, {2}), {}});
    call.placeTemporaries(device.allocate(kUInt8, {static_cast<int64_t>(call.temporaryBytes())}));
    call.run();
    CHECK(contentsOf(call.tensor(1)) == Integers{4});
  }
  checkValidationIsSilent();
}

} // namespace tirc::test
