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

add_executable(tirc_bench Main.cpp AgainstGlsl.cpp Recording.cpp ${compiled})
tirc_configure(tirc_bench)
target_link_libraries(tirc_bench PRIVATE tirc_conform tirc_tune tirc_bundled_vulkan)
target_compile_definitions(tirc_bench PRIVATE TIRC_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels"
                                              TIRC_SHADERS="${CMAKE_CURRENT_BINARY_DIR}")

add_executable(tirc_threads Threads.cpp)
tirc_configure(tirc_threads)
target_link_libraries(tirc_threads PRIVATE tirc::compiler tirc::runtime Threads::Threads)
target_compile_definitions(tirc_threads PRIVATE TIRC_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")

add_executable(tirc_warm_call WarmCall.cpp)
tirc_configure(tirc_warm_call)
target_link_libraries(tirc_warm_call PRIVATE tirc::runtime)

add_executable(tirc_compile_speed CompileSpeed.cpp)
tirc_configure(tirc_compile_speed)
target_link_libraries(tirc_compile_speed PRIVATE tirc_compiler)
target_compile_definitions(tirc_compile_speed PRIVATE TIRC_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels")
find_package(glslang QUIET)
if(TARGET glslang::glslang-default-resource-limits AND glslang_VERSION VERSION_GREATER_EQUAL 15)
  target_link_libraries(tirc_compile_speed PRIVATE glslang::glslang glslang::glslang-default-resource-limits)
  target_compile_definitions(tirc_compile_speed PRIVATE TIRC_HAS_GLSLANG)
endif()

# With no rounds they only compare outputs.
foreach(name glsl recording)
  add_test(NAME bench_${name} COMMAND tirc_bench ${name} 0)
endforeach()
add_test(NAME threads COMMAND tirc_threads 20 200)

find_package(Python3 3.9 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME survey COMMAND ${CMAKE_COMMAND} -E env TIRC=$<TARGET_FILE:tirc> ${Python3_EXECUTABLE} -B
                               ${CMAKE_CURRENT_SOURCE_DIR}/survey_test.py)
endif()
