set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")

add_library(vmprof_settings INTERFACE)
target_include_directories(vmprof_settings INTERFACE include src ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(vmprof_settings INTERFACE _GNU_SOURCE VP_VERSION="${PROJECT_VERSION}")
if(NOT MSVC)
  target_compile_options(vmprof_settings INTERFACE -Wall -Wextra -Wshadow
                         -Wno-missing-field-initializers -ffunction-sections -fdata-sections
                         $<$<BOOL:${VMPROF_TESTS}>:-Werror>)
endif()

if(VMPROF_SANITIZE)
  add_compile_options(-g -O1 -fsanitize=${VMPROF_SANITIZE} -fno-sanitize-recover=all
                      $<$<C_COMPILER_ID:GNU>:-Wno-tsan>) # one fence orders reads that the kernel makes
  add_link_options(-fsanitize=${VMPROF_SANITIZE})
endif()

# Sets `result` to the C files of the given folders of src/.
function(vmprof_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()
