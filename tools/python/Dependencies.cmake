# pyproject.toml has CMake read this before it looks for a compiler. It gets the C++ dependencies as tools/setup does, so
# that `pip install` is all that a checkout or a git URL needs. What the user has set stays as it is.
# pip hides the installed packages through PYTHONPATH, and conda may be one of them.
execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH bash ${CMAKE_CURRENT_LIST_DIR}/../setup dependencies
                OUTPUT_VARIABLE options COMMAND_ERROR_IS_FATAL ANY)
foreach(name CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_PREFIX_PATH TIRC_VULKAN_LOADER TIRC_RELOCATED_LIBRARIES)
  if(NOT ${name} AND options MATCHES "-D${name}=([^\n]+)")
    set(${name} "${CMAKE_MATCH_1}" CACHE STRING "From tools/setup" FORCE)
  endif()
endforeach()
