# The Python package: one copy of the sources, and extension modules for each interpreter.
if(SKBUILD AND NOT VMPROF_PYTHONS)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(VMPROF_PYTHONS ${Python_EXECUTABLE})
endif()

function(vmprof_extension name folder)
  vmprof_sources(sources ${folder})
  set(target ${name}${python_suffix})
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${python_include})
  target_link_libraries(${target} PRIVATE vmprof_settings ${ARGN} ${python_library})
  target_link_options(${target} PRIVATE ${VMPROF_RESIDENT_LINK_OPTIONS} ${VMPROF_HOSTED_LINK_OPTIONS})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" INSTALL_RPATH "${VMPROF_ORIGIN}"
                        BUILD_WITH_INSTALL_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR})
  if(SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION vmprof)
  endif()
endfunction()

foreach(python ${VMPROF_PYTHONS})
  execute_process(
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${python} -c "import sys, sysconfig as c; print(sys.implementation.name, \
c.get_path('include'), c.get_config_var('EXT_SUFFIX'), sep=';', end='')"
    OUTPUT_VARIABLE facts)
  list(POP_FRONT facts python_implementation python_include python_suffix)
  if(COMMAND vmprof_adapt_python)
    vmprof_adapt_python()
  endif()
  if(NOT EXISTS ${python_include}/Python.h)
    message(FATAL_ERROR "${python} has no Python.h: install its development package (python3-dev)")
  endif()
  vmprof_extension(_profile bindings/python/profile vmprof_static)
  if(python_implementation STREQUAL cpython)
    vmprof_extension(_capture bindings/python/capture vmprof_shared)
  endif()
endforeach()

if(SKBUILD)
  install(FILES python/vmprof-attach.pth DESTINATION .)
endif()

if(VMPROF_PYTHONS AND NOT SKBUILD)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       python/*.py python/*.pyi python/*.typed python/*.pth)
  foreach(file ${files})
    get_filename_component(folder ${PROJECT_BINARY_DIR}/${file} DIRECTORY)
    file(MAKE_DIRECTORY ${folder})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${file} ${PROJECT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
endif()
