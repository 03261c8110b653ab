# It has the public headers and the runtime alone, as an engine does.
add_executable(tirc-run Main.cpp)
tirc_configure(tirc-run)
target_link_libraries(tirc-run PRIVATE tirc::runtime fmt::fmt)
if(MINGW)
  target_link_options(tirc-run PRIVATE -municode) # For wmain.
endif()
