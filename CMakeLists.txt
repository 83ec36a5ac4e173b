cmake_minimum_required(VERSION 3.18)
project(vmprof VERSION 1.0.0 LANGUAGES C)

set(VMPROF_PYTHONS "" CACHE STRING "Interpreters to build the Python package for")
set(VMPROF_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")
option(VMPROF_TESTS "Build the tests and their fixtures" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Platform.cmake)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)

# The build tree is laid out like an installed wheel, so tests run what users get.
set(VMPROF_PACKAGE_DIR ${PROJECT_BINARY_DIR}/python/vmprof)

vmprof_sources(sources base platform profile walk walk/native walk/cpython walk/lua
               recorder recorder/vm symbols report
               formats formats/classic formats/firefox formats/folded formats/html formats/vmprof
               collector collector/heap ${VMPROF_PLATFORM_FOLDERS})
add_library(vmprof_objects OBJECT ${sources} ${VMPROF_PLATFORM_SOURCES})
target_compile_definitions(vmprof_objects PRIVATE ${VMPROF_LIBRARY_DEFINITIONS})
target_link_libraries(vmprof_objects PUBLIC vmprof_settings)

add_library(vmprof_static STATIC $<TARGET_OBJECTS:vmprof_objects>)
add_library(vmprof_shared SHARED $<TARGET_OBJECTS:vmprof_objects> ${VMPROF_SHARED_SOURCES})
target_link_libraries(vmprof_shared PRIVATE vmprof_settings)
target_link_libraries(vmprof_objects PUBLIC ZLIB::ZLIB)
target_link_libraries(vmprof_static PUBLIC ZLIB::ZLIB Threads::Threads ${VMPROF_SYSTEM_LIBRARIES})
target_link_libraries(vmprof_shared PRIVATE ZLIB::ZLIB Threads::Threads ${VMPROF_SYSTEM_LIBRARIES})
target_link_options(vmprof_shared PRIVATE ${VMPROF_RESIDENT_LINK_OPTIONS})
set_target_properties(vmprof_static vmprof_shared PROPERTIES OUTPUT_NAME vmprof)
set_target_properties(vmprof_shared PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}
                      LIBRARY_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR} SKIP_BUILD_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR})
# With MSVC, the DLL's import library would otherwise have the name of the static one.
set_target_properties(vmprof_shared PROPERTIES IMPORT_PREFIX lib
                      IMPORT_SUFFIX .dll${CMAKE_STATIC_LIBRARY_SUFFIX})
if(SKBUILD)
  install(TARGETS vmprof_shared RUNTIME DESTINATION vmprof LIBRARY DESTINATION vmprof NAMELINK_SKIP
          ARCHIVE DESTINATION vmprof)
endif()

# Each of these adds one product, or its installation, on top of the library.
file(GLOB products CONFIGURE_DEPENDS cmake/products/*.cmake)
foreach(product ${products})
  include(${product})
endforeach()

if(VMPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
