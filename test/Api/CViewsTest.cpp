// The C API's reflection, views and temporaries.

#include "Harness/Devices.h"

// After Vulkan's header, so that it declares the functions for guests.
#include "tirc/tirc.h"

namespace tirc::test {
namespace {

constexpr std::string_view kTwoEntries = R"(@I.ir_module
class Module:
  @T.prim_func
  def scale(k: T.int32, X: T.Buffer(("n", 2), "int32"), Y: T.Buffer(("n", 2), "int32")):
    for i, j in T.grid(n, 2):
      Y[i, j] = X[i, j] * k
  @T.prim_func
  def pad(X: T.Buffer(("n",), "float16"), Y: T.Buffer(("n + 1",), "float16"), unused: T.handle):
    for i in range(n):
      Y[i + 1] += X[i]
)";

template <typename T> using CHandle = std::unique_ptr<T, void (*)(T*)>;

/// The handle that a function gives through its last argument.
template <typename T, typename F, typename... Args>
CHandle<T> handleFrom(void (*release)(T*), F function, Args... args) {
  T* handle = nullptr;
  REQUIRE(function(args..., &handle) == nullptr);
  return {handle, release};
}

std::string messageOf(tirc_error* error) {
  const CHandle<tirc_error> owned(error, tirc_error_release);
  return owned ? tirc_error_message(error) : "";
}

CHandle<tirc_program> twoEntries() {
  const std::vector<uint32_t> words = publicProgram(kTwoEntries).words();
  return handleFrom(tirc_program_release, tirc_program_load, words.data(), 4 * words.size());
}

std::string summaryOf(const tirc_parameter& parameter) {
  std::string text = fmt::format("{} {}", parameter.name, parameter.shape.type);
  for (size_t axis = 0; axis < parameter.shape.rank; ++axis)
    text += fmt::format(" {}={}", parameter.extent_names[axis], parameter.shape.extents[axis]);
  return text + (parameter.is_tensor ? " tensor" : "") + (parameter.has_shape ? " shaped" : "") +
         (parameter.is_read ? " read" : "") + (parameter.is_written ? " written" : "");
}

} // namespace

TEST_CASE("C can list a program's entries and what they take", "[Api]") {
  CHandle<tirc_program> program = twoEntries();
  REQUIRE(tirc_program_entry_count(program.get()) == 2);
  CHECK(tirc_program_entry_name(program.get(), 2) == nullptr);
  const auto entryAt = [&](size_t index) {
    return handleFrom(tirc_entry_release, tirc_program_entry, program.get(),
                      tirc_program_entry_name(program.get(), index));
  };
  const CHandle<tirc_entry> scale = entryAt(0);
  const CHandle<tirc_entry> pad = entryAt(1);
  tirc_entry* missing = nullptr;
  CHECK_CONTAINS(messageOf(tirc_program_entry(program.get(), "scalr", &missing)), "'scale'");
  program.reset();

  CHECK(tirc_entry_name(scale.get()) == std::string("scale"));
  CHECK(tirc_entry_parameter_count(scale.get()) == 3);
  CHECK(tirc_entry_size_count(scale.get()) == 1);
  CHECK(summaryOf(*tirc_entry_parameter(scale.get(), 0)) == "k int32");
  CHECK(summaryOf(*tirc_entry_parameter(scale.get(), 1)) == "X int32 n=-1 =2 tensor shaped read");
  CHECK(summaryOf(*tirc_entry_parameter(scale.get(), 3)) == "n int32");
  CHECK(tirc_entry_parameter(scale.get(), 4) == nullptr);
  CHECK(summaryOf(*tirc_entry_parameter(pad.get(), 1)) == "Y float16 =-1 tensor shaped read written");
  CHECK(summaryOf(*tirc_entry_parameter(pad.get(), 2)) == "unused  tensor");

  size_t position = 0;
  CHECK(tirc_entry_position(scale.get(), "n", &position) == nullptr);
  CHECK(position == 3);
  CHECK_CONTAINS(messageOf(tirc_entry_position(scale.get(), "Z", &position)), "no parameter named 'Z'");
  CHECK(tirc_entry_may_share_tensor(scale.get(), 1, 2));
  CHECK(!tirc_entry_may_share_tensor(scale.get(), 0, 1));
  CHECK(!tirc_entry_may_share_tensor(scale.get(), 1, 9));
  CHECK(!tirc_entry_may_share_tensor(pad.get(), 0, 1));
}

TEST_CASE("C can run a call in place on a view", "[Api]") {
  const CHandle<tirc_program> program = twoEntries();
  for (const tirc_device_kind kind : {TIRC_DEVICE_VULKAN, TIRC_DEVICE_CPU}) {
    const tirc_device_options options{kind};
    const auto device = handleFrom(tirc_device_release, tirc_device_open, &options);
    const auto executable = handleFrom(tirc_executable_release, tirc_executable_load, program.get(), device.get());
    const int64_t count = 8;
    const auto whole =
        handleFrom(tirc_tensor_release, tirc_tensor_allocate, device.get(), tirc_shape{"int32", &count, 1});
    const Integers numbers{1, 2, 3, 4, 5};
    CHECK(tirc_tensor_write_at(whole.get(), 12, numbers.data(), 20) == nullptr);
    const auto part = handleFrom(tirc_tensor_release, tirc_tensor_slice, whole.get(), 4, 8);
    const std::array<int64_t, 2> extents{-1, 2};
    const auto pairs = handleFrom(tirc_tensor_release, tirc_tensor_reshape, part.get(), extents.data(), extents.size());
    const tirc_value tensor{.kind = TIRC_TENSOR, .tensor = pairs.get()};
    const std::array arguments{tirc_value{TIRC_INTEGER, 10}, tensor, tensor};
    const auto call = handleFrom(tirc_call_release, tirc_call_bind, executable.get(), "scale", arguments.data(),
                                 arguments.size(), false);
    size_t temporaryBytes = 1;
    CHECK(tirc_call_temporary_bytes(call.get(), &temporaryBytes) == nullptr);
    CHECK(temporaryBytes == 0);
    CHECK_CONTAINS(messageOf(tirc_call_place_temporaries(call.get(), whole.get())), "overlaps");
    CHECK(tirc_call_run(call.get(), nullptr) == nullptr);
    Integers found(3);
    CHECK(tirc_tensor_read_at(whole.get(), 12, found.data(), 12) == nullptr);
    CHECK(found == Integers{1, 20, 30});
    VkDescriptorBufferInfo range{};
    CHECK(messageOf(tirc_tensor_buffer(pairs.get(), &range)).empty() == (kind == TIRC_DEVICE_VULKAN));
    CHECK(range.offset == (kind == TIRC_DEVICE_VULKAN ? 16 : 0));
  }
}

} // namespace tirc::test
