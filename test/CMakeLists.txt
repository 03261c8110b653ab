file(GLOB sources CONFIGURE_DEPENDS [A-Z]*/*.cpp tools/*.cpp)
add_executable(tirc_tests ${sources})
tirc_configure(tirc_tests)
# Catch2 2 defines its runner where it is first included.
set_source_files_properties(Harness/Main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(tirc_tests PRIVATE .)
target_link_libraries(tirc_tests PRIVATE tirc_analyze tirc_conform tirc_conformance_files tirc_tune tirc_bundled_vulkan
                                         tirc_dlpack tirc_spirv_tools hwy::hwy Catch2::Catch2)
target_compile_definitions(tirc_tests PRIVATE TIRC_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TIRC_PROGRAM="$<TARGET_FILE:tirc>")
if(NOT MSVC)
  # The tests' own code is slow to optimize, and does little of the work.
  target_compile_options(tirc_tests PRIVATE -O0)
endif()
add_dependencies(tirc_tests tirc tirc-run)

add_subdirectory(bench)
add_subdirectory(drivers)
add_subdirectory(platforms)

# One test for each folder, so that they run side by side.
file(GLOB folders LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} [A-Z]* tools)
list(REMOVE_ITEM folders CMakeLists.txt Harness)
foreach(folder IN LISTS folders)
  add_test(NAME ${folder} COMMAND tirc_tests [${folder}])
endforeach()

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT BUILD_SHARED_LIBS AND NOT CMAKE_CXX_FLAGS MATCHES sanitize)
  add_test(NAME no_globals COMMAND ${PROJECT_SOURCE_DIR}/tools/check-globals $<TARGET_FILE:tirc_reference> $<TARGET_FILE:tirc_analyze>
                                   $<TARGET_FILE:tirc_tune> $<TARGET_FILE:tirc_conform> $<TARGET_FILE:tirc::compiler> $<TARGET_FILE:tirc::runtime>)
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)
