# tirc_compile(<target> <file.tir>... [EMIT spv|header|json] [IMPORT_DIRECTORIES <folder>...] [OPTIONS <option>...])
#
# Compiles each file when <target> is built, into <target>_tirc/ in the current binary folder, which joins the target's
# include path. The header for name.tir is name.h, and holds the array tirc_name. A file is compiled again when one that
# it imports changes. Imports are looked for beside it, and then in IMPORT_DIRECTORIES.
function(tirc_compile target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EMIT "IMPORT_DIRECTORIES;OPTIONS")
  if(NOT arg_EMIT)
    set(arg_EMIT spv)
  endif()
  string(REPLACE header h extension ${arg_EMIT})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_tirc)
  file(MAKE_DIRECTORY ${folder})
  target_include_directories(${target} PRIVATE ${folder})
  set(search)
  foreach(directory IN LISTS arg_IMPORT_DIRECTORIES)
    cmake_path(ABSOLUTE_PATH directory)
    list(APPEND search -I ${directory})
  endforeach()
  foreach(source IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM LAST_ONLY name)
    add_custom_command(
      OUTPUT ${folder}/${name}.${extension}
      COMMAND tirc::tirc ${source} --emit ${arg_EMIT} -o ${folder}/${name}.${extension}
              --depfile ${folder}/${name}.${extension}.d ${search} ${arg_OPTIONS}
      DEPENDS ${source} tirc::tirc
      DEPFILE ${folder}/${name}.${extension}.d
      VERBATIM)
    target_sources(${target} PRIVATE ${folder}/${name}.${extension})
  endforeach()
endfunction()
