# What is installed of the runtime alone. Unlike the archive it carries no copy of fmt or Highway, since an engine links
# its own.
include(CMakePackageConfigHelpers)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tirc)

if(NOT BUILD_SHARED_LIBS)
  target_link_libraries(tirc-runtime INTERFACE "$<INSTALL_INTERFACE:fmt::fmt;hwy::hwy;Threads::Threads;${CMAKE_DL_LIBS}>")
endif()
file(RELATIVE_PATH library_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tirc-run PROPERTIES INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${library_from_program})

install(TARGETS tirc-runtime EXPORT tircTargets)
install(TARGETS tirc-run)
install(EXPORT tircTargets NAMESPACE tirc:: DESTINATION ${package})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tirc TYPE INCLUDE PATTERN Compiler.h EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/docs/LICENSE.txt ${PROJECT_SOURCE_DIR}/third_party/NOTICES.txt TYPE DOC)

configure_package_config_file(tircRuntimeConfig.cmake.in tircConfig.cmake INSTALL_DESTINATION ${package})
write_basic_package_version_file(tircConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tircConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/tircConfigVersion.cmake
              tircCompile.cmake tircHostProgram.cmake DESTINATION ${package})
