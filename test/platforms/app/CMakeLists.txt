# An app for another platform, built against the installed runtime with the tirc of the machine that builds.
cmake_minimum_required(VERSION 3.25)
project(tirc_app LANGUAGES CXX)
find_package(tirc REQUIRED)

add_executable(runtime_only ../../../examples/runtime_only/main.cpp)
tirc_compile(runtime_only ../../../examples/saxpy.tir EMIT header)
target_link_libraries(runtime_only PRIVATE tirc::runtime)
