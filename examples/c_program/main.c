/* Compiles a kernel for the best device, and runs it, through the C API. */

#include <tirc/tirc.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char* const kSource =
    "@T.prim_func\n"
    "def main(scale: T.float32, X: T.Buffer(('n',), 'float32'), Y: T.Buffer(('n',), 'float32')):\n"
    "    for i in range(n):\n"
    "        Y[i] = scale * X[i]\n";

static void check(tirc_error* error) {
  if (error == NULL)
    return;
  fputs(tirc_error_message(error), stderr);
  tirc_error_release(error);
  exit(1);
}

static void countPasses(void* count, const tirc_pass_info* info) {
  if (info->is_end && info->function[0] == '\0')
    ++*(int*)count;
}

int main(void) {
  tirc_device* device;
  tirc_target* target;
  check(tirc_device_open(NULL, &device));
  check(tirc_device_target(device, &target));

  tirc_compiler* compiler;
  tirc_module* module;
  tirc_program* program;
  int passes = 0;
  const tirc_compile_settings settings = {.target = target};
  check(tirc_compiler_create(&compiler));
  tirc_compiler_set_listener(compiler, countPasses, &passes);
  check(tirc_parse(compiler, kSource, strlen(kSource), "scale.tir", &module));
  check(tirc_compile(compiler, module, &settings, &program));

  float x[] = {1, 2, 3};
  float y[3];
  const int64_t length = 3;
  tirc_executable* executable;
  tirc_tensor* input;
  tirc_tensor* output;
  tirc_call* call;
  check(tirc_executable_load(program, device, &executable));
  check(tirc_tensor_on_host((tirc_shape){"float32", &length, 1}, x, &input));
  const tirc_value arguments[] = {
      {.kind = TIRC_REAL, .real = 10}, {.kind = TIRC_TENSOR, .tensor = input}, {.kind = TIRC_NOTHING}};
  check(tirc_call_bind(executable, "main", arguments, 3, false, &call));
  check(tirc_call_run(call, NULL));
  check(tirc_call_tensor(call, 2, &output));
  check(tirc_tensor_read(output, y, sizeof y));
  printf("%g %g %g on %s, after %d passes\n", y[0], y[1], y[2], tirc_device_name(device), passes);

  tirc_device_release(device);
  tirc_target_release(target);
  tirc_compiler_release(compiler);
  tirc_module_release(module);
  tirc_program_release(program);
  tirc_executable_release(executable);
  tirc_tensor_release(input);
  tirc_tensor_release(output);
  tirc_call_release(call);
  return y[0] == 10 && y[1] == 20 && y[2] == 30 ? 0 : 1;
}
