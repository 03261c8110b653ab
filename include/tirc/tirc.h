/* tirc's C API. Each handle stands for the C++ class of the same name, whose header has the details.
 *
 * A function that can fail returns an error, which the caller releases, or NULL. Then its outputs are untouched. No
 * exception leaves it. Each handle is released once, in any order; releasing NULL does nothing. A NULL string is empty.
 *
 * Threads: a tirc_compiler or tirc_named_arguments is used by one at a time, and any other handle by any number. */
#pragma once

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size) */

#include "tirc/Export.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tirc_error tirc_error;
typedef struct tirc_bytes tirc_bytes;
typedef struct tirc_target tirc_target;
typedef struct tirc_program tirc_program;
typedef struct tirc_entry tirc_entry;
typedef struct tirc_compiler tirc_compiler;
typedef struct tirc_module tirc_module;
typedef struct tirc_pass_event tirc_pass_event;
typedef struct tirc_device tirc_device;
typedef struct tirc_tensor tirc_tensor;
typedef struct tirc_executable tirc_executable;
typedef struct tirc_call tirc_call;
typedef struct tirc_tensor_file tirc_tensor_file;
typedef struct tirc_named_arguments tirc_named_arguments;
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* ---- In both libraries ---- */

typedef enum { TIRC_REFUSED, TIRC_CANCELLED, TIRC_OUT_OF_MEMORY, TIRC_DEVICE_LOST } tirc_error_kind;

TIRC_API tirc_error_kind tirc_error_get_kind(const tirc_error* error);
/* With the file, line and column, and the source line, where those are known. */
TIRC_API const char* tirc_error_message(const tirc_error* error);
TIRC_API void tirc_error_release(tirc_error* error);

/* A zero byte follows the data, so text can be used as a string. */
TIRC_API const char* tirc_bytes_data(const tirc_bytes* bytes);
TIRC_API size_t tirc_bytes_size(const tirc_bytes* bytes);
TIRC_API void tirc_bytes_release(tirc_bytes* bytes);

/* As for --target. */
TIRC_API tirc_error* tirc_target_parse(const char* description, tirc_target** target);
TIRC_API tirc_error* tirc_target_from_json(const char* json, tirc_target** target);
TIRC_API tirc_error* tirc_target_to_json(const tirc_target* target, tirc_bytes** json);
TIRC_API void tirc_target_release(tirc_target* target);

TIRC_API tirc_error* tirc_program_load(const void* file, size_t size, tirc_program** program);
/* With the contents of its .spv.constants file. */
TIRC_API tirc_error* tirc_program_load_with_constants(const void* file, size_t size, const void* constants,
                                                      size_t constants_size, tirc_program** program);
TIRC_API tirc_error* tirc_program_save(const tirc_program* program, tirc_bytes** file);
/* The launch plan, which lists the entries, their parameters, and each kernel's features. */
TIRC_API tirc_error* tirc_program_plan(const tirc_program* program, tirc_bytes** json);
/* For tirc_call_tensor: the position of a result or another parameter of an entry. */
TIRC_API tirc_error* tirc_program_output_position(const tirc_program* program, const char* entry, const char* name,
                                                  size_t* position);
TIRC_API size_t tirc_program_entry_count(const tirc_program* program);
/* NULL past the last. It lasts as long as the handle. */
TIRC_API const char* tirc_program_entry_name(const tirc_program* program, size_t index);
/* With no name, the only entry, or else "main". */
TIRC_API tirc_error* tirc_program_entry(const tirc_program* program, const char* name, tirc_entry** entry);
TIRC_API void tirc_program_release(tirc_program* program);

typedef struct {
  const char* type; /* Such as "float32". */
  const int64_t* extents;
  size_t rank;
} tirc_shape;

/* A parameter or a symbolic size, as in ParameterInfo. A later release may add fields at its end. */
typedef struct {
  const char* name;
  /* Its type is empty for a pointer that takes any. A symbolic extent is -1. */
  tirc_shape shape;
  /* For each axis, the name of the size or the scalar that is its extent, or else "". */
  const char* const* extent_names;
  /* False for a scalar, for a pointer that takes any shape, and for a result whose shape depends on data. */
  bool has_shape;
  bool is_tensor;
  bool is_read;
  bool is_written;
  bool is_result;
  bool is_weight;
  const char* format; /* Of an image, such as "rgba8". Otherwise NULL. */
} tirc_parameter;

/* A tirc_entry stands for an EntryPoint. What these give lasts as long as the handle. */
TIRC_API const char* tirc_entry_name(const tirc_entry* entry);
TIRC_API size_t tirc_entry_parameter_count(const tirc_entry* entry);
TIRC_API size_t tirc_entry_size_count(const tirc_entry* entry);
/* By its position among a call's arguments: the parameters, and then the sizes. NULL past the last. */
TIRC_API const tirc_parameter* tirc_entry_parameter(const tirc_entry* entry, size_t position);
TIRC_API tirc_error* tirc_entry_position(const tirc_entry* entry, const char* name, size_t* position);
TIRC_API bool tirc_entry_may_share_tensor(const tirc_entry* entry, size_t first, size_t second);
TIRC_API void tirc_entry_release(tirc_entry* entry);

/* ---- In tirc::compiler ---- */

typedef struct {
  const char* name;
  int64_t value;
} tirc_size;

/* All zeros, or NULL, gives the defaults. */
typedef struct {
  const tirc_target* target;
  const char* entry;
  const tirc_size* sizes;
  size_t size_count;
  const char* tuning;
  bool no_optimization;
  bool fast_math;
  bool debug_info;
  bool no_cpu_code;
  const char* const* host_functions;
  size_t host_function_count;
  size_t threads;
} tirc_compile_settings;

typedef struct {
  bool is_end;
  const char* pass;
  const char* function; /* Empty for the pass as a whole. */
  size_t position;
  size_t count;
  int64_t nanoseconds;
  const tirc_pass_event* event; /* For tirc_pass_event_print. */
} tirc_pass_info;

typedef void (*tirc_listener)(void* user, const tirc_pass_info* info);
/* For a place in an imported file, the line and the column are 0, and the text starts with "file:line:column: ". */
typedef void (*tirc_remark)(void* user, uint32_t line, uint32_t column, const char* text);
/* Hears what Compiler::warning does, from tirc_parse, tirc_compile and tirc_run_passes. */
typedef void (*tirc_warning)(void* user, uint32_t line, uint32_t column, const char* text);
/* Gives false to cancel. It may do whatever Compiler::yield may. */
typedef bool (*tirc_yield)(void* user);

/* Both are copied as soon as the resolver returns. */
typedef struct {
  const char* name;
  const char* text;
  size_t size;
} tirc_imported_file;
/* As ImportResolver. It fills `file`, or leaves it as it is to pass the import over. Gives NULL, or else a message that
 * says why the file could not be read. */
typedef const char* (*tirc_import_resolver)(void* user, const char* module, const char* importer,
                                            tirc_imported_file* file);

TIRC_API tirc_error* tirc_compiler_create(tirc_compiler** compiler);
TIRC_API void tirc_compiler_set_listener(tirc_compiler* compiler, tirc_listener listener, void* user);
TIRC_API void tirc_compiler_set_remark(tirc_compiler* compiler, tirc_remark remark, void* user);
TIRC_API void tirc_compiler_set_warning(tirc_compiler* compiler, tirc_warning warning, void* user);
TIRC_API void tirc_compiler_set_yield(tirc_compiler* compiler, tirc_yield yield, void* user);
TIRC_API void tirc_compiler_set_import_resolver(tirc_compiler* compiler, tirc_import_resolver resolver, void* user);
/* True at first. See Compiler::keepsPrints. */
TIRC_API void tirc_compiler_set_keeps_prints(tirc_compiler* compiler, bool keeps_prints);
TIRC_API void tirc_compiler_release(tirc_compiler* compiler);
TIRC_API tirc_error* tirc_pass_event_print(const tirc_pass_event* event, tirc_bytes** text);

TIRC_API tirc_error* tirc_parse(tirc_compiler* compiler, const char* text, size_t size, const char* name,
                                tirc_module** module);
TIRC_API tirc_error* tirc_compile(tirc_compiler* compiler, const tirc_module* module,
                                  const tirc_compile_settings* settings, tirc_program** program);
TIRC_API tirc_error* tirc_run_passes(tirc_compiler* compiler, const tirc_module* module, const char* const* passes,
                                     size_t count, const tirc_compile_settings* settings, tirc_module** result);
TIRC_API tirc_error* tirc_module_print(const tirc_module* module, tirc_bytes** text);
TIRC_API void tirc_module_release(tirc_module* module);

/* ---- In tirc::runtime ---- */

typedef enum { TIRC_DEVICE_AUTO, TIRC_DEVICE_VULKAN, TIRC_DEVICE_CPU } tirc_device_kind;

/* Runs task(context, 0) to task(context, count - 1), and returns when all have. */
typedef void (*tirc_task_system)(void* user, size_t count, void (*task)(void* context, size_t index), void* context);

/* All zeros, or NULL, gives the defaults. */
typedef struct {
  tirc_device_kind kind;
  size_t vulkan_number;
  size_t threads;
  tirc_task_system task_system;
  void* task_user;
  const char* pipeline_cache_file;
} tirc_device_options;

TIRC_API tirc_error* tirc_device_open(const tirc_device_options* options, tirc_device** device);
TIRC_API tirc_error* tirc_device_target(const tirc_device* device, tirc_target** target);
/* These two strings last as long as the handle. */
TIRC_API const char* tirc_device_name(const tirc_device* device);
TIRC_API const char* tirc_device_fallback_reason(const tirc_device* device);
TIRC_API bool tirc_device_is_cpu(const tirc_device* device);
TIRC_API void tirc_device_release(tirc_device* device);

TIRC_API tirc_error* tirc_tensor_allocate(const tirc_device* device, tirc_shape shape, tirc_tensor** tensor);
/* `format` is as in a source, such as "rgba16f". */
TIRC_API tirc_error* tirc_tensor_allocate_image(const tirc_device* device, const char* format, const int64_t* extents,
                                                size_t rank, tirc_tensor** tensor);
TIRC_API tirc_error* tirc_tensor_on_host(tirc_shape shape, void* data, tirc_tensor** tensor);
TIRC_API tirc_error* tirc_tensor_from_dlpack(struct DLManagedTensor* managed, tirc_tensor** tensor);
TIRC_API tirc_error* tirc_tensor_to_dlpack(const tirc_tensor* tensor, struct DLManagedTensor** managed);
TIRC_API tirc_error* tirc_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned* managed, tirc_tensor** tensor);
TIRC_API tirc_error* tirc_tensor_to_dlpack_versioned(const tirc_tensor* tensor,
                                                     struct DLManagedTensorVersioned** managed);
/* It lasts as long as the handle. */
TIRC_API tirc_shape tirc_tensor_shape(const tirc_tensor* tensor);
TIRC_API tirc_error* tirc_tensor_write(const tirc_tensor* tensor, const void* from, size_t size);
TIRC_API tirc_error* tirc_tensor_read(const tirc_tensor* tensor, void* to, size_t size);
/* Some of its bytes, from `offset` on. */
TIRC_API tirc_error* tirc_tensor_write_at(const tirc_tensor* tensor, size_t offset, const void* from, size_t size);
TIRC_API tirc_error* tirc_tensor_read_at(const tirc_tensor* tensor, size_t offset, void* to, size_t size);
/* Views over the same memory: some rows of the first axis, or another shape, in which one extent may be -1. */
TIRC_API tirc_error* tirc_tensor_slice(const tirc_tensor* tensor, int64_t begin, int64_t end, tirc_tensor** view);
TIRC_API tirc_error* tirc_tensor_reshape(const tirc_tensor* tensor, const int64_t* extents, size_t rank,
                                         tirc_tensor** view);
/* NULL for a tensor on a Vulkan device. It lasts as long as the handle. */
TIRC_API const void* tirc_tensor_host_data(const tirc_tensor* tensor);
TIRC_API tirc_error* tirc_tensor_upload(const tirc_device* device, const tirc_tensor* tensor, tirc_tensor** copy);
TIRC_API tirc_error* tirc_tensor_as_constant(const tirc_tensor* tensor, tirc_tensor** constant);
TIRC_API void tirc_tensor_release(tirc_tensor* tensor);

TIRC_API tirc_error* tirc_executable_load(const tirc_program* program, const tirc_device* device,
                                          tirc_executable** executable);
/* On a device of its own, with fallback. */
TIRC_API tirc_error* tirc_executable_open(const tirc_program* program, const tirc_device_options* options,
                                          tirc_executable** executable);
TIRC_API tirc_error* tirc_executable_device(const tirc_executable* executable, tirc_device** device);
TIRC_API void tirc_executable_release(tirc_executable* executable);

typedef enum { TIRC_NOTHING, TIRC_INTEGER, TIRC_REAL, TIRC_TENSOR } tirc_value_kind;

/* A number is converted to its parameter's type, which must be able to hold it. A uint64 is given by its bits. */
typedef struct {
  tirc_value_kind kind;
  int64_t integer;
  double real;
  const tirc_tensor* tensor;
} tirc_value;

/* Gives NULL, or a message with which the call fails. The tensors last until it returns. */
typedef const char* (*tirc_host_function)(void* user, const tirc_value* arguments, size_t count);
TIRC_API tirc_error* tirc_executable_define(const tirc_executable* executable, const char* name,
                                            tirc_host_function function, void* user);

/* As Executable::onPrint. `printer` may be NULL. */
typedef void (*tirc_printer)(void* user, const char* line);
TIRC_API tirc_error* tirc_executable_on_print(const tirc_executable* executable, tirc_printer printer, void* user);

typedef void (*tirc_kernel_time)(void* user, const char* kernel, int64_t start_nanoseconds, int64_t nanoseconds);

TIRC_API tirc_error* tirc_call_bind(const tirc_executable* executable, const char* entry, const tirc_value* arguments,
                                    size_t count, bool is_timed, tirc_call** call);
TIRC_API tirc_error* tirc_call_set(tirc_call* call, size_t position, tirc_value value);
TIRC_API tirc_error* tirc_call_share_temporaries(tirc_call* call, const tirc_call* other);
TIRC_API tirc_error* tirc_call_temporary_bytes(const tirc_call* call, size_t* size);
TIRC_API tirc_error* tirc_call_place_temporaries(tirc_call* call, const tirc_tensor* memory);
/* The call is its own handle to wait on. `result` may be NULL. */
TIRC_API tirc_error* tirc_call_start(tirc_call* call);
TIRC_API tirc_error* tirc_call_wait(tirc_call* call, tirc_value* result);
TIRC_API tirc_error* tirc_call_run(tirc_call* call, tirc_value* result);
TIRC_API bool tirc_call_is_done(const tirc_call* call);
TIRC_API tirc_error* tirc_call_tensor(const tirc_call* call, size_t position, tirc_tensor** tensor);
TIRC_API tirc_error* tirc_call_kernel_times(const tirc_call* call, tirc_kernel_time visit, void* user);
TIRC_API void tirc_call_release(tirc_call* call);

/* ---- In tirc::runtime: tensors in files, and arguments by name. See tirc/TensorIO.h. ---- */

/* `type` is a float type to convert to, such as "float16", or NULL for the type that is stored. */
TIRC_API tirc_error* tirc_npy_read(const char* path, const char* type, tirc_tensor** tensor);
TIRC_API tirc_error* tirc_npy_write(const char* path, const tirc_tensor* tensor);

TIRC_API tirc_error* tirc_tensor_file_open(const char* path, tirc_tensor_file** file);
TIRC_API tirc_error* tirc_tensor_file_in_memory(const void* data, size_t size, tirc_tensor_file** file);
TIRC_API size_t tirc_tensor_file_count(const tirc_tensor_file* file);
/* NULL past the last. It lasts as long as the handle. */
TIRC_API const char* tirc_tensor_file_name(const tirc_tensor_file* file, size_t index);
TIRC_API tirc_error* tirc_tensor_file_read(const tirc_tensor_file* file, const char* name, const char* type,
                                           tirc_tensor** tensor);
TIRC_API void tirc_tensor_file_release(tirc_tensor_file* file);

TIRC_API tirc_error* tirc_named_arguments_create(const tirc_program* program, const char* entry,
                                                 tirc_named_arguments** arguments);
TIRC_API tirc_error* tirc_named_arguments_set(tirc_named_arguments* arguments, const char* name, tirc_value value);
TIRC_API tirc_error* tirc_named_arguments_take(tirc_named_arguments* arguments, const tirc_tensor_file* file,
                                               bool converts_floats);
TIRC_API tirc_error* tirc_named_arguments_bind(tirc_named_arguments* arguments, const tirc_executable* executable,
                                               bool is_timed, tirc_call** call);
TIRC_API void tirc_named_arguments_release(tirc_named_arguments* arguments);

/* ---- In tirc::runtime, if a Vulkan header is included first. See tirc/Vulkan.h. ---- */
#ifdef VK_VERSION_1_1

typedef struct tirc_vulkan_needs tirc_vulkan_needs;

TIRC_API tirc_error* tirc_vulkan_needs_create(PFN_vkGetInstanceProcAddr get_instance_proc_addr, VkInstance instance,
                                              VkPhysicalDevice physical_device, const tirc_program* const* programs,
                                              size_t count, tirc_vulkan_needs** needs);
TIRC_API const VkPhysicalDeviceFeatures2* tirc_vulkan_needs_features(const tirc_vulkan_needs* needs);
TIRC_API const char* const* tirc_vulkan_needs_extensions(const tirc_vulkan_needs* needs, uint32_t* count);
TIRC_API void tirc_vulkan_needs_release(tirc_vulkan_needs* needs);

typedef struct {
  PFN_vkGetInstanceProcAddr get_instance_proc_addr;
  VkInstance instance;
  VkPhysicalDevice physical_device;
  VkDevice device;
  const VkDeviceCreateInfo* device_info;
  VkQueue queue;
  uint32_t queue_family;
  void (*lock_queue)(void* user, bool locks);
  void* lock_user;
  bool has_debug_utils;
} tirc_vulkan_host;

TIRC_API tirc_error* tirc_device_adopt(const tirc_vulkan_host* host, const tirc_device_options* options,
                                       tirc_device** device);
TIRC_API tirc_error* tirc_tensor_wrap_buffer(const tirc_device* device, VkBuffer buffer, VkDeviceSize offset,
                                             tirc_shape shape, tirc_tensor** tensor);
/* The buffer, the offset and the size in bytes. */
TIRC_API tirc_error* tirc_tensor_buffer(const tirc_tensor* tensor, VkDescriptorBufferInfo* range);
/* `level` is the one mip level to take, or -1 for all. */
TIRC_API tirc_error* tirc_tensor_wrap_image(const tirc_device* device, VkImage image, const VkImageCreateInfo* info,
                                            VkImageLayout layout, int32_t level, tirc_tensor** tensor);
TIRC_API tirc_error* tirc_tensor_image(const tirc_tensor* tensor, VkImage* image);
TIRC_API tirc_error* tirc_call_record(const tirc_call* call, VkCommandBuffer commands);

#endif

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */
