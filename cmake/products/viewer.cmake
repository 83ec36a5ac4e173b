# The viewer's page, which src/formats/html/html.c includes.
file(GLOB viewer_files CONFIGURE_DEPENDS viewer/*.html viewer/*.css viewer/*.js)
set(viewer_page ${PROJECT_BINARY_DIR}/generated/viewer_page.inc)
add_custom_command(
  OUTPUT ${viewer_page}
  COMMAND ${CMAKE_COMMAND} -DVIEWER=${PROJECT_SOURCE_DIR}/viewer -DOUTPUT=${viewer_page}
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedViewer.cmake
  DEPENDS ${viewer_files} cmake/EmbedViewer.cmake
  VERBATIM)
target_sources(vmprof_objects PRIVATE ${viewer_page})
