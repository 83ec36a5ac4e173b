# Fits the lists of tests/CMakeLists.txt to Windows.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "") # MinGW alone builds the tests
add_library(cmocka STATIC windows/cmocka.c)
target_include_directories(cmocka PUBLIC windows)
set(CMOCKA cmocka)

file(GLOB own_tests CONFIGURE_DEPENDS windows/test_*.c)
list(APPEND tests ${own_tests})

# A test that includes one of these is skipped, unless it has code of its own for Windows.
set(absent "(elf|link|ucontext|sys/(auxv|mman|resource|socket|time|wait))\\.h|.*/(elf|linux/|posix/)")
list(FILTER support EXCLUDE REGEX /walking.c)
foreach(source ${tests} ${support})
  file(STRINGS ${source} lacking LIMIT_COUNT 1 REGEX "^#include [<\"](${absent})")
  file(STRINGS ${source} adapted REGEX _WIN32)
  if(adapted OR NOT lacking)
    continue()
  endif()
  get_filename_component(name ${source} NAME_WE)
  string(REGEX MATCH "[a-z_]+\\.[ch]" header ${lacking})
  if(source IN_LIST tests)
    add_skipped_test(${name} "Windows has no ${header}")
  endif()
  list(REMOVE_ITEM tests ${source})
  list(REMOVE_ITEM support ${source})
endforeach()

# The other fixtures are ELF files, or make Linux's system calls.
set(fixtures fixtures/synthesize.cmake windows/fixtures.cmake)
