# The suite, and its GLSL twins as SPIR-V, built into the program.
file(GLOB cases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.tir)
file(GLOB shaders CONFIGURE_DEPENDS */*.comp)
list(TRANSFORM cases PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE sources)
if(NOT TIRC_GLSLANG)
  message(WARNING "glslang was not found, so 'tirc conform' will have no GLSL twins to assign blame with")
  set(shaders)
endif()

add_custom_command(
  OUTPUT ConformanceFiles.cpp
  COMMAND ${CMAKE_COMMAND} "-DSUITE=${CMAKE_CURRENT_SOURCE_DIR}" "-DCASES=${cases}" "-DSHADERS=${shaders}"
          "-DGLSLANG=${TIRC_GLSLANG}" -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake
  DEPENDS ${sources} ${shaders} twin.glsl Embed.cmake
  VERBATIM)
add_library(tirc_conformance_files STATIC ConformanceFiles.cpp)
target_compile_features(tirc_conformance_files PUBLIC cxx_std_20)
target_include_directories(tirc_conformance_files PUBLIC .)
