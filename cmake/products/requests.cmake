# The Python source that src/recorder/requests.c includes, as a list of its bytes.
set(source ${PROJECT_SOURCE_DIR}/python/vmprof/_requests.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
file(READ ${source} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1,\n" bytes "${bytes}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/requests_source.inc CONTENT "${bytes}")
