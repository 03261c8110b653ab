# The runtime alone has no compiler, so tirc_compile uses one that runs on the machine that builds.
find_program(TIRC_HOST_PROGRAM tirc NO_CMAKE_FIND_ROOT_PATH DOC "The tirc that tirc_compile runs")
if(TIRC_HOST_PROGRAM AND NOT TARGET tirc::tirc)
  add_executable(tirc::tirc IMPORTED GLOBAL)
  set_target_properties(tirc::tirc PROPERTIES IMPORTED_LOCATION ${TIRC_HOST_PROGRAM})
endif()
