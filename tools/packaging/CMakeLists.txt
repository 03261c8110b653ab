# The two public libraries, each made of the layers that it needs. Install.cmake says what is installed.
include(GNUInstallDirs)
include(tircCompile.cmake)

function(tirc_public name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LAYERS;LINKS")
  set(target tirc-${name})
  list(TRANSFORM arg_LAYERS REPLACE ".+" "$<TARGET_OBJECTS:tirc_\\0>")
  add_library(${target} ${arg_LAYERS})
  add_library(tirc::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
                                             SOVERSION 0)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Once installed, it links the copies that are installed with it.
  target_link_libraries(${target} PRIVATE "$<BUILD_INTERFACE:fmt::fmt;Threads::Threads;${CMAKE_DL_LIBS};${arg_LINKS}>")
  if(BUILD_SHARED_LIBS)
    target_compile_definitions(${target} INTERFACE TIRC_SHARED)
    if(UNIX AND NOT APPLE)
      target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    endif()
  endif()
endfunction()

option(TIRC_INSTALL "Add tirc to what is installed" ${PROJECT_IS_TOP_LEVEL})

tirc_public(runtime LAYERS support program x86 runtime tensorio LINKS hwy::hwy)
if(TIRC_RUNTIME_ONLY)
  include(tircHostProgram.cmake)
  if(TIRC_INSTALL)
    include(InstallRuntime.cmake)
  endif()
  return()
endif()

tirc_public(compiler LAYERS support program ir parse arith graph schedule transforms spirv cpu reference compiler
            LINKS tirc_spirv_tools_library)
add_executable(tirc::tirc ALIAS tirc)
add_custom_target(tirc_installable)
add_dependencies(tirc_installable tirc tirc-compiler tirc-runtime)

if(TIRC_INSTALL OR TIRC_BUILD_PYTHON)
  include(Libraries.cmake)
endif()
if(TIRC_INSTALL)
  include(Install.cmake)
endif()
