file(GLOB shaders CONFIGURE_DEPENDS kernels/*.comp)
foreach(shader IN LISTS shaders)
  cmake_path(GET shader STEM name)
  add_custom_command(
    OUTPUT ${name}.spv
    COMMAND ${TIRC_GLSLANG} --quiet -g0 --target-env vulkan1.1 ${shader} -o ${name}.raw.spv
    COMMAND ${TIRC_SPIRV_OPT} -O --target-env=vulkan1.1 ${name}.raw.spv -o ${name}.spv
    DEPENDS ${shader} kernels/common.glsl
    VERBATIM)
  list(APPEND compiled ${name}.spv)
endforeach()

add_executable(tirc_bench Benchmark.cpp ${compiled})
tirc_configure(tirc_bench)
target_link_libraries(tirc_bench PRIVATE tirc_tune tirc_bundled_vulkan)
target_compile_definitions(tirc_bench PRIVATE TIRC_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels"
                                              TIRC_SHADERS="${CMAKE_CURRENT_BINARY_DIR}")

# With no rounds it only compares outputs.
add_test(NAME bench COMMAND tirc_bench 0)
