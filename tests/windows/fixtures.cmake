file(COPY ${CMAKE_FIND_ROOT_PATH}/lib/libwinpthread-1.dll DESTINATION .)

# Libraries have the names that they have on Linux, which Windows does not mind.
function(loadable name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES SUFFIX .so C_VISIBILITY_PRESET default)
  target_include_directories(${name} PRIVATE windows)
  add_dependencies(test_support ${name})
endfunction()

foreach(flags "plain;-O2" "pointer;-O2;-fno-omit-frame-pointer" "debug;-O0")
  list(POP_FRONT flags name)
  loadable(frames_${name} fixtures/native/frames.c)
  target_compile_options(frames_${name} PRIVATE ${flags})
endforeach()

loadable(thread_storage fixtures/hosts/thread_storage.c)
loadable(awkward fixtures/hosts/awkward.c windows/awkward.c)
loadable(stepper windows/stepper.c)
target_link_libraries(awkward PRIVATE vmprof_settings Threads::Threads)
target_link_libraries(stepper PRIVATE vmprof_settings vmprof_shared)

list(GET VMPROF_PYTHONS 0 python)
get_filename_component(python_home ${python} DIRECTORY)
target_compile_definitions(test_pe PRIVATE PYTHON_HOME="${python_home}")

# Each with the library in it, and as a DLL.
foreach(source windows/restless.c windows/safe_points.c ../examples/first.c)
  get_filename_component(name ${source} NAME_WE)
  foreach(library static shared)
    add_executable(${name}_${library} ${source})
    target_link_libraries(${name}_${library} PRIVATE vmprof_settings vmprof_${library})
  endforeach()
endforeach()
