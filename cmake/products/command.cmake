# The vmprof command.
vmprof_sources(sources cli cli/commands cli/push cli/top cpython/remote)
add_executable(vmprof ${sources} ${VMPROF_COMMAND_SOURCES})
target_link_libraries(vmprof PRIVATE vmprof_settings vmprof_static)
set_target_properties(vmprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR})

# `python -m vmprof` runs the copy in the package, which it can always find.
if(SKBUILD)
  install(TARGETS vmprof RUNTIME DESTINATION vmprof)
  install(TARGETS vmprof RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
