file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tirc ${sources})
tirc_configure(tirc)
target_link_libraries(tirc PRIVATE tirc_conform tirc_tune tirc_conformance_files tirc_bundled_vulkan tirc_cli11
                                   nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_definitions(tirc PRIVATE TIRC_VERSION="${PROJECT_VERSION}")
