# The extension module of the Python package. pyproject.toml builds it, and installs the component "python".
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_DIR
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
# nanobind's own sources are not written for a unity build.
set(CMAKE_UNITY_BUILD OFF)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(tirc_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
tirc_configure(tirc_python)
set_target_properties(tirc_python PROPERTIES OUTPUT_NAME _native UNITY_BUILD ${TIRC_UNITY_BUILD})
target_compile_definitions(tirc_python PRIVATE TIRC_VERSION="${PROJECT_VERSION}")
target_include_directories(tirc_python PRIVATE ${PROJECT_SOURCE_DIR}/tools/tirc)
target_link_libraries(tirc_python PRIVATE tirc_commands)
add_dependencies(tirc_python tirc-zip)

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
set_target_properties(tirc_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS tirc_python LIBRARY DESTINATION tirc ${in_wheel})
tirc_replace_rpath(tirc_python tirc ${in_wheel})
tirc_install_libraries(tirc/lib ${in_wheel})
