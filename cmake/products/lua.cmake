# The Lua binding. It takes Lua's symbols from the process that loads it.
if(WIN32) # where a DLL cannot leave symbols undefined
  return()
endif()
vmprof_sources(sources bindings/lua)
add_library(vmprof_lua MODULE ${sources})
target_link_libraries(vmprof_lua PRIVATE vmprof_settings vmprof_shared)
target_link_options(vmprof_lua PRIVATE ${VMPROF_RESIDENT_LINK_OPTIONS} ${VMPROF_HOSTED_LINK_OPTIONS})

# `require` looks for it in Lua's own folder.
set(lua_dir lib/lua/5.4)
file(RELATIVE_PATH lib_from_lua ${CMAKE_INSTALL_PREFIX}/${lua_dir} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(vmprof_lua PROPERTIES OUTPUT_NAME vmprof-lua BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "${VMPROF_ORIGIN};${VMPROF_ORIGIN}/${lib_from_lua}"
                      LIBRARY_OUTPUT_DIRECTORY ${VMPROF_PACKAGE_DIR})
if(SKBUILD)
  install(TARGETS vmprof_lua LIBRARY DESTINATION vmprof)
else()
  install(PROGRAMS $<TARGET_FILE:vmprof_lua> DESTINATION ${lua_dir}
          RENAME vmprof${CMAKE_SHARED_MODULE_SUFFIX})
endif()
