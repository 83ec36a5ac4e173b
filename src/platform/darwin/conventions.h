/* How macOS spells what the POSIX systems have in common. See linux/conventions.h. */
#pragma once

#define VP_LIBRARY_NAME "lib%s.%u.dylib"
#define VP_PRELOAD_VARIABLE "DYLD_INSERT_LIBRARIES"
#define VP_LIBRARY_PATH_VARIABLE NULL
#define VP_NOT_PRELOADED                                                                           \
    "macOS lets no library into its own programs, or those with a hardened runtime"
#define VP_DESKTOP_OPENER "open"
#define VP_DESKTOP_VARIABLE "HOME"
#define VP_MAP_SPARSE 0

extern char **environ;
