# Compiling, running and timing use the public API alone, so that an engine can do whatever they can. This target has no
# path to the headers in lib/.
add_library(tirc_public_commands STATIC Bench.cpp Compile.cpp Devices.cpp Expectations.cpp Export.cpp Opt.cpp
                                        Options.cpp Png.cpp Run.cpp Session.cpp)
tirc_configure(tirc_public_commands)
target_include_directories(tirc_public_commands PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tirc_public_commands PUBLIC tirc_cli11 fmt::fmt
                                           PRIVATE nlohmann_json::nlohmann_json tirc_fast_float tirc_libpng)
target_link_libraries(tirc_public_commands INTERFACE tirc_compiler tirc_tensorio)

# The rest have layers of their own.
add_library(tirc_commands OBJECT Analyze.cpp CommandLine.cpp Conform.cpp OlderRuntime.cpp Tune.cpp TuneSubject.cpp)
tirc_configure(tirc_commands)
target_link_libraries(tirc_commands PUBLIC tirc_public_commands tirc_analyze tirc_conform tirc_tune tirc_tensorio
                                           tirc_conformance_files
                                    PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(tirc_commands PRIVATE TIRC_VERSION="${PROJECT_VERSION}")
set_source_files_properties(OlderRuntime.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# tools/packaging and tools/python link the same objects again, without the bundled driver's path.
add_executable(tirc Main.cpp)
tirc_configure(tirc)
target_link_libraries(tirc PRIVATE tirc_commands tirc_bundled_vulkan)
