# The vmprof command.
vmprof_sources(sources cli)
if(sources)
  add_executable(vmprof ${sources})
  target_link_libraries(vmprof PRIVATE vmprof_settings vmprof_static)
  set_target_properties(vmprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR})
endif()
