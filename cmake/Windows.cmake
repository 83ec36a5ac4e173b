set(VMPROF_CPU x86_64)
set(VMPROF_PLATFORM_FOLDERS platform/windows recorder/windows recorder/vm/portable
    walk/native/pe walk/native/unsupported symbols/pe symbols/unsupported platform/unsupported recorder/unsupported collector/unsupported)
set(VMPROF_PLATFORM_SOURCES src/walk/native/x86_64/generated.c src/platform/inject/python_path.c
                            src/walk/image/pe.c src/walk/image/plain_symbols.c)
set(VMPROF_SYSTEM_LIBRARIES ntdll synchronization)
target_include_directories(vmprof_settings INTERFACE src/walk/native/x86_64)
target_compile_definitions(vmprof_settings INTERFACE _WIN32_WINNT=0x0A00 NOMINMAX)

# The library keeps one name with every compiler, and lies beside the modules that import it.
set(CMAKE_SHARED_LIBRARY_PREFIX lib)
set(CMAKE_STATIC_LIBRARY_PREFIX lib)
set(VMPROF_LIBRARY_DEFINITIONS "VMPROF_API=__declspec(dllexport)")

set(entry ${PROJECT_SOURCE_DIR}/src/platform/windows/entry)
set(VMPROF_SHARED_SOURCES ${PROJECT_SOURCE_DIR}/src/recorder/windows/entry/library.c)
if(MSVC)
  target_compile_options(vmprof_settings INTERFACE /experimental:c11atomics /utf-8)
  target_compile_definitions(vmprof_settings INTERFACE _CRT_SECURE_NO_WARNINGS
                             _CRT_NONSTDC_NO_WARNINGS)
  set(VMPROF_COMMAND_SOURCES ${entry}/command.c ${entry}/vmprof.manifest)
else()
  enable_language(RC)
  # MSVC has none of GCC's extensions. It does let a function's address be a `void *`, as Python asks.
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wpedantic$<SEMICOLON>-Wvla>)
  set(python_options -Wno-pedantic -Wpointer-arith)
  # In a PE file, sections of their own would have zeroed variables take up room.
  target_compile_options(vmprof_settings INTERFACE -fno-data-sections)
  # GCC 12 takes MinGW's NtCurrentTeb() for the use of a null pointer.
  target_compile_options(vmprof_settings INTERFACE $<$<C_COMPILER_ID:GNU>:--param=min-pagesize=0>)
  set(VMPROF_RESIDENT_LINK_OPTIONS LINKER:--gc-sections)
  set(VMPROF_COMMAND_SOURCES ${entry}/command.c ${entry}/manifest.rc)
endif()

# Extension modules link to their interpreter, whose paths are Windows's even under Wine.
macro(vmprof_adapt_python)
  string(REPLACE "\\" / python_home "${python_include}")
  get_filename_component(python_home ${python_home} DIRECTORY)
  if(CMAKE_CROSSCOMPILING)
    string(REGEX REPLACE "^Z:" "" python_home ${python_home})
  endif()
  set(python_include ${python_home}/include)
  string(REGEX MATCH "3[0-9]+t?" python_abi ${python_suffix})
  set(python_library python${python_suffix})
  add_library(${python_library} INTERFACE)
  target_link_libraries(${python_library} INTERFACE ${python_home}/libs/python${python_abi}.lib)
  target_compile_definitions(${python_library} INTERFACE $<$<NOT:$<BOOL:${MSVC}>>:MS_WIN64>)
  target_compile_options(${python_library} INTERFACE ${python_options})
  if(python_abi MATCHES t)
    target_compile_definitions(${python_library} INTERFACE Py_GIL_DISABLED=1)
  endif()
endmacro()
