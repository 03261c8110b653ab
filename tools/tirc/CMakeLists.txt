add_executable(tirc Main.cpp Options.cpp Session.cpp Bench.cpp Compile.cpp Devices.cpp Opt.cpp Run.cpp Tune.cpp)
tirc_configure(tirc)
target_link_libraries(tirc PRIVATE tirc_compiler tirc_runtime tirc_reference tirc_tune CLI11::CLI11 nlohmann_json::nlohmann_json
                                   tirc_bundled_vulkan)
target_compile_definitions(tirc PRIVATE TIRC_VERSION="${PROJECT_VERSION}")
