# What `cmake --install` gives VM authors. Nothing in it names the prefix, so it can be moved.
if(SKBUILD)
  return()
endif()
include(CMakePackageConfigHelpers)

install(TARGETS vmprof_static vmprof_shared)
install(FILES include/vmprof.h TYPE INCLUDE)
if(TARGET vmprof)
  install(TARGETS vmprof)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/vmprof)
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(shared_from_lib .)
if(WIN32) # where a DLL is installed with the programs
  file(RELATIVE_PATH shared_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
endif()
list(TRANSFORM VMPROF_SYSTEM_LIBRARIES PREPEND -l OUTPUT_VARIABLE system_flags)
list(JOIN system_flags " " system_flags)
configure_file(cmake/package/vmprof.pc.in package/vmprof.pc @ONLY)
configure_file(cmake/package/vmprof-config.cmake.in package/vmprof-config.cmake @ONLY)
write_basic_package_version_file(package/vmprof-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/vmprof.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/package/vmprof-config.cmake
              ${PROJECT_BINARY_DIR}/package/vmprof-config-version.cmake DESTINATION ${package_dir})
