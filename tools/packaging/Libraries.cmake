# Installing copies of the libraries that tirc uses, for the archive and for the wheel alike. The arguments that a function
# here does not name go to install().

# Gives the file behind a library or its imported target, and the name that programs ask for it by. A static one has none.
function(tirc_find_library_file library path_variable soname_variable)
  if(TARGET ${library})
    get_target_property(library ${library} LOCATION)
  endif()
  file(REAL_PATH ${library} path)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${path} OUTPUT_VARIABLE headers)
  string(REGEX MATCH "SONAME +([^\n]+)" match "${headers}")
  set(${path_variable} ${path} PARENT_SCOPE)
  set(${soname_variable} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

# conda-forge's compiler adds the path of its environment to all that it links, and CMake's own step would keep it.
function(tirc_replace_rpath target folder)
  get_target_property(type ${target} TYPE)
  get_target_property(rpath ${target} INSTALL_RPATH)
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF AND NOT type STREQUAL STATIC_LIBRARY)
    install(CODE "cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${folder}]] $<TARGET_FILE_NAME:${target}> OUTPUT_VARIABLE installed)
                  file(RPATH_SET FILE \"\$ENV{DESTDIR}\${installed}\" NEW_RPATH [[${rpath}]])" ${ARGN})
  endif()
endfunction()

# libzip needs OpenSSL, bzip2 and zlib. A program that links tirc searches tirc's folder, and must not take those copies
# for the system's, so they go a folder deeper. The runtime reaches them by loading an empty library that depends on libzip.
file(CONFIGURE OUTPUT Zip.c CONTENT "typedef int Nothing;\n")
add_library(tirc-zip MODULE ${CMAKE_CURRENT_BINARY_DIR}/Zip.c)
target_link_libraries(tirc-zip PRIVATE ${TIRC_LIBZIP})
if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
  # Only the older kind of search path also serves the libraries that libzip needs.
  target_link_options(tirc-zip PRIVATE LINKER:--no-as-needed,--disable-new-dtags)
endif()
set_target_properties(tirc-zip PROPERTIES INSTALL_RPATH $ORIGIN/zip)
set(TIRC_RELOCATED_LIBRARIES "" CACHE PATH "Copies to install in place of libraries that name their own folder")
# Some containers have a driver and no loader. The runtime opens this one only where the system has none.
find_library(TIRC_VULKAN_LOADER vulkan DOC "The Vulkan loader to install, for systems that have none")

function(tirc_install_libraries private)
  foreach(library fmt::fmt hwy::hwy ${TIRC_SPIRV_TOOLS})
    tirc_find_library_file(${library} path soname)
    if(soname)
      install(FILES ${path} DESTINATION ${private} RENAME ${soname} ${ARGN})
    endif()
  endforeach()
  if(TIRC_VULKAN_LOADER)
    file(REAL_PATH ${TIRC_VULKAN_LOADER} loader)
    install(FILES ${loader} DESTINATION ${private} RENAME libtirc-vulkan${CMAKE_SHARED_LIBRARY_SUFFIX} ${ARGN})
  endif()

  install(TARGETS tirc-zip LIBRARY DESTINATION ${private} ${ARGN})
  tirc_replace_rpath(tirc-zip ${private} ${ARGN})
  tirc_find_library_file(${TIRC_LIBZIP} zip_library soname)
  if(soname)
    cmake_path(REPLACE_FILENAME zip_library ${soname})
  endif()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/InstallZip.cmake.in InstallZip.cmake @ONLY)
  install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/InstallZip.cmake ${ARGN})
endfunction()
