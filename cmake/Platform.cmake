# Picks the folders that make up this platform.
if(WIN32)
  include(cmake/Windows.cmake)
  return()
endif()

option(VMPROF_POSIX "On Linux, use the back end of macOS and FreeBSD, to test it" OFF)

set(VMPROF_CPU ${CMAKE_SYSTEM_PROCESSOR})
if(CMAKE_OSX_ARCHITECTURES)
  set(VMPROF_CPU "${CMAKE_OSX_ARCHITECTURES}")
endif()
string(REPLACE arm64 aarch64 VMPROF_CPU "${VMPROF_CPU}")
string(REPLACE amd64 x86_64 VMPROF_CPU "${VMPROF_CPU}")
string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
if(NOT VMPROF_CPU MATCHES "^(x86_64|aarch64)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
   OR NOT system MATCHES "^(linux|darwin|freebsd)$")
  message(FATAL_ERROR "vmprof has no port to ${CMAKE_SYSTEM_NAME} on ${VMPROF_CPU}: see docs/reference/platforms.md")
endif()

# For cpu_registers.h and conventions.h.
target_include_directories(vmprof_settings INTERFACE src/walk/native/${VMPROF_CPU} src/platform/${system})
set(VMPROF_PLATFORM_FOLDERS platform/posix recorder/posix symbols/itanium)

if(APPLE)
  set(VMPROF_SYSTEM_LIBRARIES iconv)
  set(VMPROF_ORIGIN @loader_path)
  set(CMAKE_INSTALL_NAME_DIR @rpath)
  set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)
  # From macOS 12, every symbol is bound at load. Modules take some from their host.
  set(VMPROF_RESIDENT_LINK_OPTIONS LINKER:-dead_strip)
  set(VMPROF_HOSTED_LINK_OPTIONS LINKER:-undefined,dynamic_lookup)
else()
  list(APPEND VMPROF_PLATFORM_FOLDERS platform/static_tls)
  set(VMPROF_SYSTEM_LIBRARIES ${CMAKE_DL_LIBS} m rt)
  set(VMPROF_ORIGIN $ORIGIN)
  # For libraries whose code runs in the signal handler: no lazy binding, and never unmapped.
  set(VMPROF_RESIDENT_LINK_OPTIONS LINKER:-z,now LINKER:-z,nodelete LINKER:--gc-sections)
endif()

set(cpu walk/native/${VMPROF_CPU})
set(here_x86_64 walk/native/records/here.c)
if(system STREQUAL linux AND NOT VMPROF_POSIX)
  list(APPEND VMPROF_PLATFORM_FOLDERS platform/linux recorder/heap recorder/hooks recorder/linux recorder/vm/linux
       collector/linux walk/native/elf ${cpu} symbols/elf)
  set(files ${here_${VMPROF_CPU}})
else()
  set(VMPROF_POSIX ON)
  target_compile_options(vmprof_settings INTERFACE -fno-omit-frame-pointer)
  list(APPEND VMPROF_PLATFORM_FOLDERS platform/portable recorder/portable recorder/vm/portable
       symbols/dladdr symbols/unsupported walk/native/unsupported platform/unsupported recorder/unsupported collector/unsupported)
  set(files walk/native/records/modules.c walk/native/records/step.c walk/native/elf/infer.c ${cpu}/decode.c
            ${cpu}/generated.c)
  if(NOT APPLE)
    list(APPEND VMPROF_PLATFORM_FOLDERS platform/portable/elf walk/native/records/elf)
  endif()
  if(system STREQUAL linux)
    set(here_aarch64 ${cpu}/here.c)
    list(APPEND VMPROF_PLATFORM_FOLDERS platform/test_back_end)
    list(APPEND files platform/linux/futex.c platform/linux/proc.c platform/linux/process.c
                      platform/linux/thread_handles.c ${cpu}/context.c ${here_${VMPROF_CPU}})
  else()
    list(APPEND VMPROF_PLATFORM_FOLDERS platform/${system} walk/native/${system}
         walk/native/${system}/${VMPROF_CPU})
    list(APPEND files walk/native/records/here.c)
  endif()
endif()
if(APPLE)
  list(APPEND files platform/inject/python_path.c walk/image/mach_o.c walk/image/plain_symbols.c)
else()
  list(APPEND files platform/inject/preload.c walk/image/elf.c)
endif()
list(TRANSFORM files PREPEND src/ OUTPUT_VARIABLE VMPROF_PLATFORM_SOURCES)
