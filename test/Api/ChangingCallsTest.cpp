// Calls whose arguments change between runs, and calls that share their temporaries.

#include "Harness/Devices.h"
#include "Harness/FaultyVulkan.h"
#include "Harness/Graphs.h"
#include "Program/Pimpl.h"
#include "Runtime/Vulkan/Context.h"
#include "tirc/Compiler.h"
#include "tirc/TensorIO.h"
#include "tirc/tirc.h"

#include <future>
#include <numeric>

namespace tirc::test {
namespace {

/// result = x reversed, plus k. It goes through a temporary.
constexpr std::string_view kReversal = R"(@I.ir_module
class Module:
  @T.prim_func(private=True)
  def reverse(X: T.Buffer(("n",), "int32"), k: T.int32, Y: T.Buffer(("n",), "int32")):
    Z = T.alloc_buffer((n,), "int32")
    for i in T.thread_binding(n, thread="blockIdx.x"):
      Z[i] = X[i] + k
    for i in T.thread_binding(n, thread="blockIdx.x"):
      Y[i] = Z[n - 1 - i]
  @R.function
  def main(x: R.Tensor(("n",), "int32"), k: R.Prim("int32")):
    return R.call_tir(Module.reverse, (x, k), R.Tensor((n,), "int32"))
)";

tirc::Tensor firstOf(Integers& numbers, int64_t count) { return tirc::Tensor::onHost(kInt32, {count}, numbers.data()); }

/// What the program makes of 0, 1, 2 and so on.
Integers countdown(int count, int k) {
  Integers numbers(static_cast<size_t>(count));
  std::iota(numbers.rbegin(), numbers.rend(), k);
  return numbers;
}

Scalar int32Of(int64_t value) { return Scalar::ofInt(kInt32, value); }

} // namespace

TEST_CASE("a call follows new scalars, sizes and tensors", "[Api]") {
  Integers numbers = ascending(100);
  for (const Device& device : devicesOfEachKind()) {
    const Call call =
        Executable::load(publicProgram(kReversal), device).bind("", {firstOf(numbers, 3), int32Of(0), {}});
    for (const int count : {3, 3, 9, 2, 0, 100, 5}) {
      const tirc::Tensor x = firstOf(numbers, count);
      call.set(0, count % 2 == 0 ? device.upload(x) : x);
      for (const int k : {count, -7}) {
        call.set(1, int32Of(k));
        call.run();
        CHECK(contentsOf(call.tensor(2)) == countdown(count, k));
      }
    }
    Integers mine(5);
    call.set(2, firstOf(mine, 5));
    call.run();
    CHECK(mine == countdown(5, -7));
  }
  checkValidationIsSilent();
}

TEST_CASE("a change that does not fit is refused, and can be mended", "[Api]") {
  Integers numbers = ascending(4);
  Integers results(4);
  const Call call = Executable::load(publicProgram(kReversal), deviceOn(adapter()))
                        .bind("", {firstOf(numbers, 4), int32Of(0), firstOf(results, 4)});
  call.run();
  CHECK_REFUSED(call.set(4, int32Of(1)), "there is no position 4");
  call.set(0, firstOf(numbers, 2));
  CHECK_REFUSED(call.run(), "must have shape (2,), not (4,)");
  call.set(2, firstOf(numbers, 3).slice(1, 3));
  CHECK_REFUSED(call.run(), "overlaps");
  call.set(2, firstOf(results, 2));
  call.run();
  CHECK(results == Integers{1, 0, 1, 0});
  checkValidationIsSilent();
}

TEST_CASE("a warm call creates nothing on the device when its arguments change", "[Api]") {
  FaultyVulkan driver;
  int created = 0;
  const auto counting = [&](auto real, auto... arguments) {
    ++created;
    return real(arguments...);
  };
  TIRC_REPLACE(driver, vkCreateBuffer, counting);
  TIRC_REPLACE(driver, vkCreateCommandPool, counting);
  TIRC_REPLACE(driver, vkAllocateCommandBuffers, counting);
  TIRC_REPLACE(driver, vkCreateDescriptorPool, counting);
  TIRC_REPLACE(driver, vkAllocateDescriptorSets, counting);
  TIRC_REPLACE(driver, vkCreateFence, counting);
  Integers numbers = ascending(1000);
  for (const auto placement : {vulkan::Placement::Device, vulkan::Placement::DeviceUnmapped}) {
    NamedArguments arguments(publicProgram(kReversal).entry());
    arguments.set("x", firstOf(numbers, 1));
    arguments.set("k", int32Of(0));
    const Call call =
        arguments.bind(Executable::load(publicProgram(kReversal), deviceOn(driver.findGpus()[0], placement)));
    const auto growTo = [&](int most) {
      created = 0;
      for (int count = 1; count <= most; count += 3) {
        call.set(0, firstOf(numbers, count));
        call.set(1, int32Of(count));
        call.run();
      }
      return created;
    };
    // Memory doubles as it grows, so most of these 100 runs create nothing either.
    const int whileGrowing = growTo(298);
    CHECK(whileGrowing > 0);
    CHECK(whileGrowing < 100);
    CHECK(growTo(298) == 0);
    CHECK(contentsOf(call.tensor(2)) == countdown(298, 298));
  }
}

TEST_CASE("calls that share their temporaries allocate them once, and take turns", "[Api]") {
  Integers numbers = ascending(5000);
  for (const Device& device : {deviceOn(adapter()), Device::open({DeviceKind::Cpu})}) {
    const Executable executable = Executable::load(publicProgram(kReversal), device);
    std::vector<Call> calls;
    for (const int count : {5000, 4000, 3000}) {
      calls.push_back(executable.bind("", {device.upload(firstOf(numbers, count)), int32Of(count), {}}));
      calls.back().shareTemporaries(calls.front());
    }
    calls.front().run();
    const auto buffers = [&] { return device.isCpu() ? 0 : Pimpl::of(device)->vulkan->counters.buffers.load(); };
    const uint64_t before = buffers();
    std::vector<std::future<bool>> verdicts;
    for (const Call& call : calls)
      verdicts.push_back(std::async(std::launch::async, [&call] {
        const auto count = static_cast<int>(call.tensor(0).shape()[0]);
        bool isRight = true;
        for (int i = 0; i < 5; ++i) {
          call.run();
          isRight &= contentsOf(call.tensor(2)) == countdown(count, count);
        }
        return isRight;
      }));
    for (std::future<bool>& verdict : verdicts)
      CHECK(verdict.get());
    CHECK(buffers() == before);

    const Call stranger = Executable::load(publicProgram(kReversal), DeviceOptions{DeviceKind::Cpu})
                              .bind("", {firstOf(numbers, 1), int32Of(0), {}});
    CHECK_REFUSED(stranger.shareTemporaries(calls[0]), "different devices");
  }
  checkValidationIsSilent();
}

TEST_CASE("each run gives a result the shape that its data calls for", "[Api]") {
  const CompiledProgram program = publicProgram(graphOf(R"(x: R.Tensor((4,), "int32"))", "return R.nonzero(x)"));
  CHECK(!program.parameters()[1].shape);
  for (const Device& device : {deviceOn(adapter()), Device::open({DeviceKind::Cpu})}) {
    Integers numbers{0, 5, 0, 0};
    const Call call = Executable::load(program, device).bind("", {firstOf(numbers, 4), {}});
    call.run();
    CHECK(contentsOf<int64_t>(call.tensor(1)) == std::vector<int64_t>{1});
    numbers[0] = numbers[3] = 1;
    call.run();
    CHECK(call.tensor(1).shape() == std::vector<int64_t>{1, 3});
    CHECK(contentsOf<int64_t>(call.tensor(1)) == std::vector<int64_t>{0, 1, 3});
  }
  checkValidationIsSilent();
}

TEST_CASE("a result that is passed back in is not overwritten while it is read", "[Api]") {
  const CompiledProgram program =
      publicProgram(graphOf(R"(x: R.Tensor((1, "n"), "int64"))", "return R.nonzero(R.reshape(x, R.shape([n])))"));
  std::array<int64_t, 3> numbers{1, 1, 1};
  const Call call = Executable::load(program, DeviceOptions{DeviceKind::Cpu})
                        .bind("", {tirc::Tensor::onHost(kInt64, {1, 3}, numbers.data()), {}});
  call.run();
  call.set(0, call.tensor(1));
  CHECK_REFUSED(call.run(), "overlaps argument 'x'");
}

TEST_CASE("a weight that was bound as a constant cannot be changed", "[Api]") {
  const CompiledProgram program =
      publicProgram(graphOf(R"(x: R.Tensor(("n",), "int32"), w: R.Tensor((3,), "int32"))",
                            "R.func_attr({\"num_input\": 1})\nreturn R.bucketize(x, R.cumsum(w), True)"));
  Integers numbers = ascending(6);
  Integers steps{1, 1, 2};
  const Call call = Executable::load(program, deviceOn(adapter()))
                        .bind("", {firstOf(numbers, 2), firstOf(steps, 3).asConstant(), {}});
  call.run();
  call.set(0, firstOf(numbers, 6));
  call.run();
  CHECK(contentsOf(call.tensor(2)) == Integers{0, 0, 1, 2, 2, 3});
  CHECK_REFUSED(call.set(1, firstOf(numbers, 3)), "was bound as a constant");
  checkValidationIsSilent();
}

TEST_CASE("C changes a call's arguments, and shares its temporaries", "[Api]") {
  const std::vector<uint32_t> words = publicProgram(kReversal).words();
  const tirc_device_options options{.kind = TIRC_DEVICE_CPU};
  tirc_program* program = nullptr;
  tirc_executable* executable = nullptr;
  tirc_tensor* tensor = nullptr;
  std::array<tirc_tensor*, 2> results{};
  std::array<tirc_call*, 2> calls{};
  Integers numbers = ascending(2);
  const int64_t count = 2;
  REQUIRE(tirc_program_load(words.data(), words.size() * 4, &program) == nullptr);
  REQUIRE(tirc_executable_open(program, &options, &executable) == nullptr);
  REQUIRE(tirc_tensor_on_host({"int32", &count, 1}, numbers.data(), &tensor) == nullptr);
  const std::array<tirc_value, 3> arguments{{{.kind = TIRC_TENSOR, .tensor = tensor}, {TIRC_INTEGER, 0}, {}}};
  for (size_t i = 0; i < calls.size(); ++i) {
    REQUIRE(tirc_call_bind(executable, "", arguments.data(), arguments.size(), false, &calls[i]) == nullptr);
    CHECK(tirc_call_share_temporaries(calls[i], calls[0]) == nullptr);
    CHECK(tirc_call_set(calls[i], 1, {TIRC_INTEGER, 40}) == nullptr);
    CHECK(tirc_call_run(calls[i], nullptr) == nullptr);
    REQUIRE(tirc_call_tensor(calls[i], 2, &results[i]) == nullptr);
    CHECK(*static_cast<const int32_t*>(tirc_tensor_host_data(results[i])) == 41);
  }
  tirc_error* error = tirc_call_set(calls[0], 9, {TIRC_INTEGER, 40});
  REQUIRE(error != nullptr);
  CHECK_CONTAINS(tirc_error_message(error), "there is no position 9");
  tirc_error_release(error);
  std::ranges::for_each(calls, tirc_call_release);
  std::ranges::for_each(results, tirc_tensor_release);
  tirc_tensor_release(tensor);
  tirc_executable_release(executable);
  tirc_program_release(program);
}

} // namespace tirc::test
