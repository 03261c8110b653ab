# What is installed. It can be moved anywhere, and needs only the system's C and C++ run times: the libraries that tirc
# uses are copied into a folder of its own, which everything finds by a relative path.
include(CMakePackageConfigHelpers)

set(private ${CMAKE_INSTALL_LIBDIR}/tirc)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tirc)

tirc_install_libraries(${private})
add_dependencies(tirc_installable tirc-zip)

# Linkers find a library as libtirc-<name>, so that it is never taken for the user's own copy. Sets <name>_file to that.
function(tirc_install_for_linking name library)
  tirc_find_library_file(${library} path soname)
  if(soname)
    set(file libtirc-${name}${CMAKE_SHARED_LIBRARY_SUFFIX})
    file(CREATE_LINK ${soname} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION ${private})
  else()
    cmake_path(GET path EXTENSION LAST_ONLY extension)
    set(file libtirc-${name}${extension})
    install(FILES ${path} DESTINATION ${private} RENAME ${file})
  endif()
  set(${name}_file ${file} PARENT_SCOPE)
endfunction()

tirc_install_for_linking(fmt fmt::fmt)
tirc_install_for_linking(hwy hwy::hwy)
tirc_install_for_linking(validator ${TIRC_SPIRV_TOOLS})

add_executable(tirc-program ${PROJECT_SOURCE_DIR}/tools/tirc/Main.cpp)
tirc_configure(tirc-program)
target_link_libraries(tirc-program PRIVATE tirc_commands tirc_system_vulkan)
file(RELATIVE_PATH private_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/tirc)
set_target_properties(
  tirc-program PROPERTIES OUTPUT_NAME tirc EXPORT_NAME tirc RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                          INSTALL_RPATH $ORIGIN/${private_from_program})
set_target_properties(tirc-compiler tirc-runtime PROPERTIES INSTALL_RPATH $ORIGIN/tirc)
add_dependencies(tirc_installable tirc-program)

# A static library leaves its own dependencies to whoever links it, who may be a C compiler.
if(NOT BUILD_SHARED_LIBS)
  set(copies $<INSTALL_PREFIX>/${private})
  set(system ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER system INCLUDE REGEX "\\+\\+$|^m$")
  list(APPEND system ${CMAKE_DL_LIBS} ${CMAKE_THREAD_LIBS_INIT})
  target_link_libraries(tirc-compiler INTERFACE "$<INSTALL_INTERFACE:${copies}/${validator_file};${copies}/${fmt_file};${system}>")
  target_link_libraries(tirc-runtime INTERFACE "$<INSTALL_INTERFACE:${copies}/${hwy_file};${copies}/${fmt_file};${system}>")
endif()

install(TARGETS tirc-program tirc-compiler tirc-runtime EXPORT tircTargets)
tirc_replace_rpath(tirc-program ${CMAKE_INSTALL_BINDIR})
tirc_replace_rpath(tirc-compiler ${CMAKE_INSTALL_LIBDIR})
tirc_replace_rpath(tirc-runtime ${CMAKE_INSTALL_LIBDIR})
install(EXPORT tircTargets NAMESPACE tirc:: DESTINATION ${package})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tirc TYPE INCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/third_party/NOTICES.txt TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION ${CMAKE_INSTALL_DATADIR}/tirc PATTERN __pycache__ EXCLUDE)

# The command that measures a GPU is a link to its main script, which finds its modules beside it.
set(survey ${CMAKE_INSTALL_DATADIR}/tirc/survey)
set(scripts peaks shapes survey_page survey_steps torch_timer)
list(TRANSFORM scripts REPLACE ".+" ${PROJECT_SOURCE_DIR}/test/bench/\\0.py)
install(FILES ${scripts} DESTINATION ${survey})
install(PROGRAMS ${PROJECT_SOURCE_DIR}/test/bench/survey.py DESTINATION ${survey})
file(RELATIVE_PATH survey_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/tirc/survey)
file(CREATE_LINK ${survey_from_program}/survey.py ${CMAKE_CURRENT_BINARY_DIR}/tirc-survey SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tirc-survey TYPE BIN)

configure_package_config_file(tircConfig.cmake.in tircConfig.cmake INSTALL_DESTINATION ${package})
write_basic_package_version_file(tircConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tircConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/tircConfigVersion.cmake
              tircCompile.cmake DESTINATION ${package})

function(tirc_pkg_config pc_name own dependencies)
  file(RELATIVE_PATH prefix_from_pkgconfig /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
  if(BUILD_SHARED_LIBS)
    set(pc_flags -DTIRC_SHARED)
    set(pc_libraries "-Wl,-rpath,\${libdir} ${own}")
  else()
    set(pc_libraries "-L\${libdir}/tirc -Wl,-rpath,\${libdir}/tirc ${own} ${dependencies} -ltirc-fmt -lstdc++ -lm -ldl -pthread")
  endif()
  configure_file(tirc.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

tirc_pkg_config(tirc "-ltirc-compiler -ltirc-runtime" "-ltirc-validator -ltirc-hwy")
tirc_pkg_config(tirc-runtime -ltirc-runtime -ltirc-hwy)

set(CPACK_GENERATOR TGZ DEB)
string(TOLOWER tirc-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_VENDOR "The tirc project")
set(CPACK_PACKAGE_CONTACT "The tirc project")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/docs/LICENSE.txt)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libstdc++6 (>= 12)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libvulkan1)
include(CPack)
