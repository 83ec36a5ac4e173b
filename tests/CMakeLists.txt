# Each c/test_*.c is a cmocka program of its own. The other files of c/ are shared by them all.
file(GLOB tests CONFIGURE_DEPENDS c/test_*.c)
file(GLOB support CONFIGURE_DEPENDS c/*.c)
list(REMOVE_ITEM support ${tests})
file(GLOB fixtures CONFIGURE_DEPENDS fixtures/*.cmake)

# Stands for a test that this build cannot compile, and logs why for scripts/check-skips.
function(add_skipped_test name reason)
  add_test(NAME ${name} COMMAND sh -c
           [[printf '%s\t%s\t%s\n' "$@" >> "${VMPROF_SKIP_LOG:-/dev/stdout}" && exit 77]]
           sh ${PROJECT_BINARY_DIR} ${name} ${reason})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

if(WIN32)
  include(windows/suite.cmake)
else()
  find_library(CMOCKA cmocka REQUIRED)
endif()
if(VMPROF_POSIX)
  foreach(name fuzz_native fuzz_ring fuzz_walkers inference single_step symbols unwind)
    list(FILTER tests EXCLUDE REGEX "/test_${name}.c$")
    add_skipped_test(test_${name} "needs the ELF unwinder")
  endforeach()
endif()
include_directories(stepping/${VMPROF_CPU})
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC vmprof_settings vmprof_static ${CMOCKA})
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           BUILD_DIR="${PROJECT_BINARY_DIR}" FIXTURE_DIR="${CMAKE_CURRENT_BINARY_DIR}")

add_custom_target(c_tests)
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_dependencies(c_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

# Native programs and libraries that tests profile.
foreach(fixture ${fixtures})
  include(${fixture})
endforeach()
