# Builds against an installed vmprof: cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.18)
project(vmprof_examples C)
find_package(vmprof 1 REQUIRED)

string(REPLACE arm64 aarch64 cpu ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE amd64 x86_64 cpu ${cpu})
add_library(toy_objects OBJECT toy/main.c toy/program.c toy/interpreter.c toy/jit.c
            toy/emit_${cpu}.c)
target_include_directories(toy_objects PRIVATE
                           $<TARGET_PROPERTY:vmprof::vmprof,INTERFACE_INCLUDE_DIRECTORIES>)
add_executable(toy $<TARGET_OBJECTS:toy_objects>)
target_link_libraries(toy PRIVATE vmprof::vmprof)
add_executable(toy_static $<TARGET_OBJECTS:toy_objects>)
target_link_libraries(toy_static PRIVATE vmprof::static)
