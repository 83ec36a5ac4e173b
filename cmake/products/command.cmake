# The vmprof command.
vmprof_sources(sources cli cli/commands cli/push cli/top)
add_executable(vmprof ${sources} ${VMPROF_COMMAND_SOURCES})
target_link_libraries(vmprof PRIVATE vmprof_settings vmprof_static)
set_target_properties(vmprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR})
# On Windows the linker writes an import library for the command too, which must not be the DLL's.
set_target_properties(vmprof PROPERTIES ARCHIVE_OUTPUT_NAME vmprof-command)

# The command as macOS has it, for tests. Its own copy of the two functions hides the library's.
if(VMPROF_POSIX AND VMPROF_TESTS)
  add_executable(vmprof-without-preload ${sources} src/platform/inject/python_path.c)
  target_link_libraries(vmprof-without-preload PRIVATE vmprof_settings vmprof_static)
  set_target_properties(vmprof-without-preload PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR})
endif()

# `python -m vmprof` runs the copy in the package, which it can always find.
if(SKBUILD)
  install(TARGETS vmprof RUNTIME DESTINATION vmprof)
  install(TARGETS vmprof RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
