# Writes ConformanceFiles.cpp from CASES in SUITE, and from each variant of SHADERS.
function(embed name path)
  file(READ ${path} hex HEX)
  string(LENGTH "${hex}" digits)
  string(REGEX REPLACE ".." "\\\\x\\0" bytes "${hex}")
  set(rows "${rows}  {\"${name}\", {\"${bytes}\", ${digits} / 2}},\n" PARENT_SCOPE)
endfunction()

foreach(case IN LISTS CASES)
  embed(${case} ${SUITE}/${case})
endforeach()

foreach(shader IN LISTS SHADERS)
  file(RELATIVE_PATH stem ${SUITE} ${shader})
  cmake_path(REMOVE_EXTENSION stem)
  # A variant is a name, then glslang's options, with spaces between.
  set(variants ${stem})
  file(STRINGS ${shader} tables REGEX "^// for ")
  foreach(table IN LISTS tables)
    string(REGEX MATCHALL "[A-Za-z0-9_]+" values ${table})
    list(POP_FRONT values keyword macro)
    set(longer)
    foreach(value IN LISTS values)
      list(TRANSFORM variants REPLACE "^([^ ]+)(.*)$" "\\1/${value}\\2 -D${macro}=${value}" OUTPUT_VARIABLE each)
      list(APPEND longer ${each})
    endforeach()
    set(variants ${longer})
  endforeach()
  foreach(variant IN LISTS variants)
    separate_arguments(options UNIX_COMMAND ${variant})
    list(POP_FRONT options name)
    execute_process(COMMAND ${GLSLANG} --quiet -g0 --target-env vulkan1.1 ${options} ${shader} -o twin.spv
                    COMMAND_ERROR_IS_FATAL ANY)
    embed(${name}.spv twin.spv)
  endforeach()
endforeach()

file(WRITE ConformanceFiles.cpp
     "#include \"ConformanceFiles.h\"\n\nconstexpr tirc::EmbeddedFile kFiles[] = {\n${rows}};\n\n"
     "std::span<const tirc::EmbeddedFile> tirc::conformanceFiles() { return kFiles; }\n")
