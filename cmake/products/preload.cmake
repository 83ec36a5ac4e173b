# What `vmprof record` loads into each process. It takes only helpers from the static library.
if(WIN32 OR APPLE) # where python/vmprof/_boot/ does the job
  return()
endif()
vmprof_sources(sources recorder/preload)
add_library(vmprof_preload SHARED ${sources})
target_link_libraries(vmprof_preload PRIVATE vmprof_settings vmprof_shared vmprof_static)
target_link_options(vmprof_preload PRIVATE ${VMPROF_RESIDENT_LINK_OPTIONS} ${VMPROF_HOSTED_LINK_OPTIONS})
set_target_properties(vmprof_preload PROPERTIES OUTPUT_NAME vmprof-preload SUFFIX .so
                      INSTALL_RPATH "${VMPROF_ORIGIN}"
                      BUILD_WITH_INSTALL_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR})
if(SKBUILD)
  install(TARGETS vmprof_preload LIBRARY DESTINATION vmprof)
else()
  install(TARGETS vmprof_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
