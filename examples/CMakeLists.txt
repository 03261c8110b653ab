# The host programs, as a project of their own. It uses an installed tirc, or with -DTIRC_GIT_URL=... fetches one.
cmake_minimum_required(VERSION 3.25)
project(tirc_examples LANGUAGES C CXX)

if(TIRC_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tirc GIT_REPOSITORY ${TIRC_GIT_URL} GIT_TAG ${TIRC_GIT_TAG})
  FetchContent_MakeAvailable(tirc)
elseif(NOT TARGET tirc::runtime)
  find_package(tirc REQUIRED)
endif()
find_package(Vulkan REQUIRED)
find_package(nlohmann_json REQUIRED)
set(CMAKE_CXX_STANDARD 20)

add_executable(c_program c_program/main.c)
target_link_libraries(c_program PRIVATE tirc::compiler tirc::runtime)

add_executable(engine engine/main.cpp)
target_link_libraries(engine PRIVATE tirc::compiler tirc::runtime Vulkan::Vulkan)

add_executable(post_effects post_effects/main.cpp)
tirc_compile(post_effects post_effects/frame.tir EMIT header OPTIONS --target minimal)
target_link_libraries(post_effects PRIVATE tirc::runtime Vulkan::Vulkan)

add_executable(runtime_only runtime_only/main.cpp)
tirc_compile(runtime_only saxpy.tir EMIT header)
target_link_libraries(runtime_only PRIVATE tirc::runtime)

add_executable(weights weights/main.cpp)
tirc_compile(weights saxpy.tir)
target_link_libraries(weights PRIVATE tirc::runtime)

add_executable(frame frame/main.cpp)
tirc_compile(frame frame/enhance.tir EMIT header OPTIONS --no-cpu --target mobile)
target_link_libraries(frame PRIVATE tirc::runtime)

add_executable(smollm2 smollm2/main.cpp)
tirc_compile(smollm2 smollm2/tiny/model.tir OPTIONS --target minimal)
target_link_libraries(smollm2 PRIVATE tirc::runtime nlohmann_json::nlohmann_json)

add_executable(raw_vulkan raw_vulkan/main.cpp)
tirc_compile(raw_vulkan saxpy.tir EMIT spv OPTIONS --target minimal --strip)
tirc_compile(raw_vulkan saxpy.tir EMIT json OPTIONS --target minimal)
target_link_libraries(raw_vulkan PRIVATE Vulkan::Vulkan nlohmann_json::nlohmann_json)

# Each checks its own result.
enable_testing()
add_test(NAME c_program COMMAND c_program)
add_test(NAME engine COMMAND engine)
add_test(NAME runtime_only COMMAND runtime_only)
add_test(NAME raw_vulkan COMMAND raw_vulkan raw_vulkan_tirc/saxpy.spv raw_vulkan_tirc/saxpy.json)
add_test(NAME weights COMMAND weights weights_tirc/saxpy.spv ${CMAKE_CURRENT_SOURCE_DIR}/weights/saxpy.npz)
set_tests_properties(weights PROPERTIES PASS_REGULAR_EXPRESSION "Y = \\[13.0 26.0\\]")
add_test(NAME frame COMMAND frame)
add_test(NAME post_effects COMMAND post_effects)
set_tests_properties(frame post_effects PROPERTIES FAIL_REGULAR_EXPRESSION "Validation|VUID|SYNC-" ENVIRONMENT
                                      "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation;VK_LAYER_VALIDATE_SYNC=1")
# Debian 12's lavapipe ends long loops early, so tirc refuses to record the frame there. See docs/targets.md.
set_tests_properties(post_effects PROPERTIES SKIP_REGULAR_EXPRESSION "cannot be recorded on Mesa 22")
string(JOIN " " tiny_tokens
       "0 31 34 40 20 26 37 56 33 39 30 20 39 38 23 20 25 29 21 33 25 38 50 39 48 38 27 58 42 38 54 28 25 53"
       "3 38 32 30 60 42 38 62 38 52 22 22 43 22 38 51 63 1 37 0 33 31 20 30 37 55 59 49 38 38 4 5 39 27 19"
       "38 5 3 38 18 57 21 36 35 6 1 37 0 61 37 -> 47 47 47 47 29 32 51 32 56 28 18 14")
foreach(device cpu vulkan)
  set(tiny ${CMAKE_CURRENT_SOURCE_DIR}/smollm2/tiny)
  add_test(NAME smollm2_${device} COMMAND smollm2 smollm2_tirc/model.spv ${tiny}/model.safetensors ${tiny}/tokenizer.json
                                          "What's  12 and 2, caffè?" device=${device} tokens=12 runs=2 print=numbers)
  set_tests_properties(smollm2_${device} PROPERTIES PASS_REGULAR_EXPRESSION "${tiny_tokens}\n")
endforeach()
if(TIRC_BUNDLED_DRIVER)
  # A driver and layers that are not where the loader looks.
  set_property(TEST engine frame post_effects raw_vulkan smollm2_vulkan APPEND
               PROPERTY ENVIRONMENT VK_ADD_DRIVER_FILES=${TIRC_BUNDLED_DRIVER} VK_ADD_LAYER_PATH=${TIRC_BUNDLED_LAYERS})
endif()
