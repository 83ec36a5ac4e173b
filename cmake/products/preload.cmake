# What `vmprof record` loads into each process.
if(WIN32 OR APPLE) # where python/vmprof/_boot/ does the job
  return()
endif()
set(folder src/recorder/preload)
add_library(vmprof_preload SHARED ${folder}/pypy.c ${folder}/sanitizers.c)
if(VMPROF_POSIX)
  target_sources(vmprof_preload PRIVATE ${folder}/portable.c)
  target_link_libraries(vmprof_preload PRIVATE vmprof_settings vmprof_shared vmprof_static)
else()
  # Each library that a process loads costs it time, and could clash with one of its own. So this
  # takes just the recorder from the static library, and none of what that links.
  target_sources(vmprof_preload PRIVATE ${folder}/linux.c src/recorder/hooks/process.c)
  target_link_libraries(vmprof_preload PRIVATE vmprof_settings $<TARGET_FILE:vmprof_static>
                        Threads::Threads ${CMAKE_DL_LIBS} rt)
  target_link_options(vmprof_preload PRIVATE LINKER:--as-needed LINKER:--no-undefined LINKER:-Bsymbolic
                      LINKER:--version-script,${PROJECT_SOURCE_DIR}/${folder}/exports.map)
  add_dependencies(vmprof_preload vmprof_static vmprof_shared)
endif()
target_link_options(vmprof_preload PRIVATE ${VMPROF_RESIDENT_LINK_OPTIONS} ${VMPROF_HOSTED_LINK_OPTIONS})
set_target_properties(vmprof_preload PROPERTIES OUTPUT_NAME vmprof-preload SUFFIX .so
                      INSTALL_RPATH "${VMPROF_ORIGIN}"
                      BUILD_WITH_INSTALL_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR})
if(SKBUILD)
  install(TARGETS vmprof_preload LIBRARY DESTINATION vmprof)
else()
  install(TARGETS vmprof_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
