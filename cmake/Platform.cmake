# Picks the folders that make up this platform.
if(WIN32)
  include(cmake/Windows.cmake)
  return()
endif()

set(VMPROF_CPU ${CMAKE_SYSTEM_PROCESSOR})
set(VMPROF_PLATFORM_FOLDERS platform/posix platform/linux unwind/elf unwind/${VMPROF_CPU} symbols/elf)
set(VMPROF_PYTHON_FOLDER elf) # of src/cpython/capture/
target_include_directories(vmprof_settings INTERFACE src/unwind/${VMPROF_CPU}) # cpu_registers.h
set(VMPROF_SYSTEM_LIBRARIES ${CMAKE_DL_LIBS} m rt)

# For libraries whose code runs in the signal handler: no lazy binding, and never unmapped.
set(VMPROF_RESIDENT_LINK_OPTIONS LINKER:-z,now LINKER:-z,nodelete LINKER:--gc-sections)
