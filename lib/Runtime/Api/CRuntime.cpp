// The runtime's part of the C API.

#include "Runtime/Vulkan/Api.h"

// After Vulkan's header, so that the C header declares the functions for guests.
#include "Program/Pimpl.h"
#include "Runtime/Api/CRuntime.h"
#include "Runtime/Api/SharedInvocation.h"
#include "tirc/Vulkan.h"

#include <cmath>
#include <deque>

using namespace tirc;

// NOLINTBEGIN(readability-identifier-naming)
struct tirc_vulkan_needs {
  VulkanNeeds value;
};
// NOLINTEND(readability-identifier-naming)

namespace {

DeviceOptions optionsOf(const tirc_device_options* given) {
  if (given == nullptr)
    return {};
  if (static_cast<unsigned>(given->kind) > TIRC_DEVICE_CPU)
    fail("{} is not a kind of device", static_cast<int>(given->kind));
  DeviceOptions options{static_cast<DeviceKind>(given->kind), given->vulkan_number, given->threads, nullptr,
                        c::textOf(given->pipeline_cache_file)};
  if (given->task_system != nullptr)
    options.taskSystem = [run = given->task_system, user = given->task_user](size_t count,
                                                                             const std::function<void(size_t)>& task) {
      const auto* context = &task;
      run(
          user, count, [](void* each, size_t index) { (**static_cast<decltype(context)*>(each))(index); },
          static_cast<void*>(&context));
    };
  return options;
}

DataType typeOf(const tirc_shape& shape) { return c::typeNamed(shape.type); }

std::vector<int64_t> extentsOf(const tirc_shape& shape) {
  const std::span extents = c::listOf(shape.extents, shape.rank, "extents");
  return {extents.begin(), extents.end()};
}

void giveResult(const std::optional<Scalar>& value, tirc_value* result) {
  if (result == nullptr)
    return;
  *result = {};
  if (value)
    *result =
        value->type.isFloat() ? tirc_value{TIRC_REAL, 0, value->asFloat()} : tirc_value{TIRC_INTEGER, value->asInt()};
}

Completion completionOf(const Call& call) { return Pimpl::wrap<Completion>(Pimpl::of(call)); }

} // namespace

DataType c::typeNamed(const char* name) {
  const std::optional<DataType> type = DataType::parse(c::textOf(name));
  if (!type)
    fail("'{}' is not a type", c::textOf(name));
  return *type;
}

CallArgument c::argumentOf(const tirc_value& value, const EntryParameter& parameter) {
  if (value.kind == TIRC_NOTHING)
    return {};
  if (value.kind == TIRC_TENSOR)
    return c::required(value.tensor, parameter.name).value;
  const DataType type = parameter.isTensor ? kFloat64 : parameter.type;
  const Scalar scalar =
      value.kind == TIRC_INTEGER ? Scalar::ofInt(type, value.integer) : Scalar::ofFloat(type, value.real);
  if (type.isFloat() ? std::isinf(scalar.asFloat()) && (value.kind == TIRC_INTEGER || !std::isinf(value.real))
                     : value.kind != TIRC_INTEGER || scalar.asInt() != value.integer)
    fail("argument '{}' must be a value that {} can hold", parameter.name, type.name());
  return scalar;
}

tirc_error* tirc_device_open(const tirc_device_options* options, tirc_device** device) {
  return c::produce(device, [&] { return Device::open(optionsOf(options)); });
}

tirc_error* tirc_device_target(const tirc_device* device, tirc_target** target) {
  return c::produce(target, [&] { return TIRC_GIVEN(device).target(); });
}

const char* tirc_device_name(const tirc_device* device) { return device->value.target().name.c_str(); }

const char* tirc_device_fallback_reason(const tirc_device* device) { return device->value.fallbackReason().c_str(); }

bool tirc_device_is_cpu(const tirc_device* device) { return device->value.isCpu(); }

void tirc_device_release(tirc_device* device) { delete device; }

tirc_error* tirc_tensor_allocate(const tirc_device* device, tirc_shape shape, tirc_tensor** tensor) {
  return c::produce(tensor, [&] { return TIRC_GIVEN(device).allocate(typeOf(shape), extentsOf(shape)); });
}

tirc_error* tirc_tensor_allocate_image(const tirc_device* device, const char* format, const int64_t* extents,
                                       size_t rank, tirc_tensor** tensor) {
  return c::produce(tensor, [&] {
    const std::optional<ImageFormat> named = formatNamed(c::textOf(format));
    if (!named)
      fail("'{}' is not an image format", c::textOf(format));
    return TIRC_GIVEN(device).allocateImage(*named, extentsOf({nullptr, extents, rank}));
  });
}

tirc_error* tirc_tensor_on_host(tirc_shape shape, void* data, tirc_tensor** tensor) {
  return c::produce(tensor, [&] { return Tensor::onHost(typeOf(shape), extentsOf(shape), data); });
}

tirc_error* tirc_tensor_from_dlpack(DLManagedTensor* managed, tirc_tensor** tensor) {
  return c::produce(tensor, [&] { return Tensor::fromDLPack(managed); });
}

tirc_error* tirc_tensor_to_dlpack(const tirc_tensor* tensor, DLManagedTensor** managed) {
  return c::guarded([&] {
    DLManagedTensor*& place = c::required(managed, "managed");
    place = TIRC_GIVEN(tensor).toDLPack();
  });
}

tirc_error* tirc_tensor_from_dlpack_versioned(DLManagedTensorVersioned* managed, tirc_tensor** tensor) {
  return c::produce(tensor, [&] { return Tensor::fromDLPackVersioned(managed); });
}

tirc_error* tirc_tensor_to_dlpack_versioned(const tirc_tensor* tensor, DLManagedTensorVersioned** managed) {
  return c::guarded([&] {
    DLManagedTensorVersioned*& place = c::required(managed, "managed");
    place = TIRC_GIVEN(tensor).toDLPackVersioned();
  });
}

tirc_shape tirc_tensor_shape(const tirc_tensor* tensor) {
  return {tensor->type.c_str(), tensor->value.shape().data(), tensor->value.shape().size()};
}

tirc_error* tirc_tensor_write(const tirc_tensor* tensor, const void* from, size_t size) {
  return c::guarded([&] { TIRC_GIVEN(tensor).write(c::listOf(static_cast<const std::byte*>(from), size, "from")); });
}

tirc_error* tirc_tensor_read(const tirc_tensor* tensor, void* to, size_t size) {
  return c::guarded([&] { TIRC_GIVEN(tensor).read(c::listOf(static_cast<std::byte*>(to), size, "to")); });
}

tirc_error* tirc_tensor_write_at(const tirc_tensor* tensor, size_t offset, const void* from, size_t size) {
  return c::guarded(
      [&] { TIRC_GIVEN(tensor).writeAt(offset, c::listOf(static_cast<const std::byte*>(from), size, "from")); });
}

tirc_error* tirc_tensor_read_at(const tirc_tensor* tensor, size_t offset, void* to, size_t size) {
  return c::guarded([&] { TIRC_GIVEN(tensor).readAt(offset, c::listOf(static_cast<std::byte*>(to), size, "to")); });
}

tirc_error* tirc_tensor_slice(const tirc_tensor* tensor, int64_t begin, int64_t end, tirc_tensor** view) {
  return c::produce(view, [&] { return TIRC_GIVEN(tensor).slice(begin, end); });
}

tirc_error* tirc_tensor_reshape(const tirc_tensor* tensor, const int64_t* extents, size_t rank, tirc_tensor** view) {
  return c::produce(view, [&] { return TIRC_GIVEN(tensor).reshape(extentsOf({nullptr, extents, rank})); });
}

const void* tirc_tensor_host_data(const tirc_tensor* tensor) { return tensor->value.hostBytes().data(); }

tirc_error* tirc_tensor_upload(const tirc_device* device, const tirc_tensor* tensor, tirc_tensor** copy) {
  return c::produce(copy, [&] { return TIRC_GIVEN(device).upload(TIRC_GIVEN(tensor)); });
}

tirc_error* tirc_tensor_as_constant(const tirc_tensor* tensor, tirc_tensor** constant) {
  return c::produce(constant, [&] { return TIRC_GIVEN(tensor).asConstant(); });
}

void tirc_tensor_release(tirc_tensor* tensor) { delete tensor; }

tirc_error* tirc_executable_load(const tirc_program* program, const tirc_device* device, tirc_executable** executable) {
  return c::produce(executable, [&] { return Executable::load(TIRC_GIVEN(program), TIRC_GIVEN(device)); });
}

tirc_error* tirc_executable_open(const tirc_program* program, const tirc_device_options* options,
                                 tirc_executable** executable) {
  return c::produce(executable, [&] { return Executable::load(TIRC_GIVEN(program), optionsOf(options)); });
}

tirc_error* tirc_executable_device(const tirc_executable* executable, tirc_device** device) {
  return c::produce(device, [&] { return TIRC_GIVEN(executable).device(); });
}

tirc_error* tirc_executable_on_print(const tirc_executable* executable, tirc_printer printer, void* user) {
  return c::guarded([&] {
    LineHandler handler;
    if (printer != nullptr)
      handler = [printer, user](const std::string& line) { printer(user, line.c_str()); };
    TIRC_GIVEN(executable).onPrint(std::move(handler));
  });
}

tirc_error* tirc_executable_define(const tirc_executable* executable, const char* name, tirc_host_function function,
                                   void* user) {
  return c::guarded([&] {
    c::required(function, "function");
    TIRC_GIVEN(executable).define(c::textOf(name), [function, user](const std::vector<CallArgument>& arguments) {
      std::deque<tirc_tensor> tensors;
      std::vector<tirc_value> values(arguments.size());
      for (size_t i = 0; i < arguments.size(); ++i) {
        if (const auto* tensor = std::get_if<Tensor>(&arguments[i]))
          values[i] = {.kind = TIRC_TENSOR, .tensor = &tensors.emplace_back(tirc_tensor{*tensor})};
        else
          giveResult(std::get<Scalar>(arguments[i]), &values[i]);
      }
      if (const char* message = function(user, values.data(), values.size()))
        fail("{}", message);
    });
  });
}

void tirc_executable_release(tirc_executable* executable) { delete executable; }

tirc_error* tirc_call_bind(const tirc_executable* executable, const char* entry, const tirc_value* arguments,
                           size_t count, bool is_timed, tirc_call** call) {
  return c::produce(call, [&] {
    const Signature& signature = Pimpl::of(TIRC_GIVEN(executable))->signature(c::textOf(entry));
    const size_t parameters = signature.parameters.size();
    std::vector<CallArgument> given(count);
    for (size_t i = 0; i < std::min(count, parameters + signature.sizes.size()); ++i)
      given[i] = c::argumentOf(c::listOf(arguments, count, "arguments")[i], parameterAt(signature, i));
    return executable->value.bind(signature.name, given, is_timed);
  });
}

tirc_error* tirc_call_set(tirc_call* call, size_t position, tirc_value value) {
  return c::guarded([&] {
    const Signature& signature = Pimpl::of(TIRC_GIVEN(call))->invocation.signature();
    const bool exists = position < signature.parameters.size() + signature.sizes.size();
    call->value.set(position, exists ? c::argumentOf(value, parameterAt(signature, position)) : CallArgument());
  });
}

tirc_error* tirc_call_share_temporaries(tirc_call* call, const tirc_call* other) {
  return c::guarded([&] { TIRC_GIVEN(call).shareTemporaries(TIRC_GIVEN(other)); });
}

tirc_error* tirc_call_temporary_bytes(const tirc_call* call, size_t* size) {
  return c::guarded([&] {
    size_t& place = c::required(size, "size");
    place = TIRC_GIVEN(call).temporaryBytes();
  });
}

tirc_error* tirc_call_place_temporaries(tirc_call* call, const tirc_tensor* memory) {
  return c::guarded([&] { TIRC_GIVEN(call).placeTemporaries(TIRC_GIVEN(memory)); });
}

tirc_error* tirc_call_start(tirc_call* call) {
  return c::guarded([&] { static_cast<void>(TIRC_GIVEN(call).start()); });
}

tirc_error* tirc_call_wait(tirc_call* call, tirc_value* result) {
  return c::guarded([&] { giveResult(completionOf(TIRC_GIVEN(call)).wait(), result); });
}

tirc_error* tirc_call_run(tirc_call* call, tirc_value* result) {
  return c::guarded([&] { giveResult(TIRC_GIVEN(call).run(), result); });
}

bool tirc_call_is_done(const tirc_call* call) { return completionOf(call->value).isDone(); }

tirc_error* tirc_call_tensor(const tirc_call* call, size_t position, tirc_tensor** tensor) {
  return c::produce(tensor, [&] { return TIRC_GIVEN(call).tensor(position); });
}

tirc_error* tirc_call_kernel_times(const tirc_call* call, tirc_kernel_time visit, void* user) {
  return c::guarded([&] {
    for (const KernelTime& time : TIRC_GIVEN(call).kernelTimes())
      c::required(visit, "visit")(user, time.kernel.c_str(), time.start.count(), time.duration.count());
  });
}

void tirc_call_release(tirc_call* call) { delete call; }

tirc_error* tirc_vulkan_needs_create(PFN_vkGetInstanceProcAddr get_instance_proc_addr, VkInstance instance,
                                     VkPhysicalDevice physical_device, const tirc_program* const* programs,
                                     size_t count, tirc_vulkan_needs** needs) {
  return c::produce(needs, [&] {
    std::vector<CompiledProgram> all;
    for (const tirc_program* program : c::listOf(programs, count, "programs"))
      all.push_back(TIRC_GIVEN(program));
    return VulkanNeeds(get_instance_proc_addr, instance, physical_device, all);
  });
}

const VkPhysicalDeviceFeatures2* tirc_vulkan_needs_features(const tirc_vulkan_needs* needs) {
  return &needs->value.features();
}

const char* const* tirc_vulkan_needs_extensions(const tirc_vulkan_needs* needs, uint32_t* count) {
  *count = static_cast<uint32_t>(needs->value.extensions().size());
  return needs->value.extensions().data();
}

void tirc_vulkan_needs_release(tirc_vulkan_needs* needs) { delete needs; }

tirc_error* tirc_device_adopt(const tirc_vulkan_host* host, const tirc_device_options* options, tirc_device** device) {
  return c::produce(device, [&] {
    const tirc_vulkan_host& given = c::required(host, "host");
    VulkanHost engine{given.get_instance_proc_addr,
                      given.instance,
                      given.physical_device,
                      given.device,
                      given.device_info,
                      given.queue,
                      given.queue_family,
                      nullptr,
                      given.has_debug_utils};
    if (given.lock_queue != nullptr)
      engine.lockQueue = [lock = given.lock_queue, user = given.lock_user](bool locks) { lock(user, locks); };
    return adoptDevice(engine, optionsOf(options));
  });
}

tirc_error* tirc_tensor_wrap_buffer(const tirc_device* device, VkBuffer buffer, VkDeviceSize offset, tirc_shape shape,
                                    tirc_tensor** tensor) {
  return c::produce(tensor,
                    [&] { return wrapBuffer(TIRC_GIVEN(device), buffer, offset, typeOf(shape), extentsOf(shape)); });
}

tirc_error* tirc_tensor_buffer(const tirc_tensor* tensor, VkDescriptorBufferInfo* range) {
  return c::guarded([&] {
    VkDescriptorBufferInfo& place = c::required(range, "range");
    place = bufferOf(TIRC_GIVEN(tensor));
  });
}

tirc_error* tirc_tensor_wrap_image(const tirc_device* device, VkImage image, const VkImageCreateInfo* info,
                                   VkImageLayout layout, int32_t level, tirc_tensor** tensor) {
  return c::produce(tensor, [&] {
    return wrapImage(TIRC_GIVEN(device), image, c::required(info, "info"),
                     {layout, level != -1 ? std::optional(static_cast<uint32_t>(level)) : std::nullopt});
  });
}

tirc_error* tirc_tensor_image(const tirc_tensor* tensor, VkImage* image) {
  return c::guarded([&] {
    VkImage& place = c::required(image, "image");
    place = imageOf(TIRC_GIVEN(tensor));
  });
}

tirc_error* tirc_call_record(const tirc_call* call, VkCommandBuffer commands) {
  return c::guarded([&] { recordCall(TIRC_GIVEN(call), commands); });
}
