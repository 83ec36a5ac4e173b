# Cross-compiles with the zig in $ZIG for $ZIG_TARGET, such as aarch64-macos.12.0.
string(REGEX MATCH "^([^-]+)-([a-z]+)" ignored "$ENV{ZIG_TARGET}")
set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_MATCH_1})
set(system_macos Darwin)
set(system_freebsd FreeBSD)
set(CMAKE_SYSTEM_NAME ${system_${CMAKE_MATCH_2}})
set(CMAKE_C_COMPILER $ENV{ZIG} cc -target $ENV{ZIG_TARGET} -fno-sanitize=undefined)
set(CMAKE_C_ARCHIVE_CREATE "$ENV{ZIG} ar rcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
set(CMAKE_INSTALL_NAME_TOOL false) # only an installation would call it
set(CMAKE_PROJECT_INCLUDE ${CMAKE_CURRENT_LIST_DIR}/zig-rules.cmake)
