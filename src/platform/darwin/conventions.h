/* How macOS spells what the POSIX systems have in common. See linux/conventions.h. */
#pragma once

#define VP_LIBRARY_NAME "lib%s.%u.dylib"
#define VP_OPEN_FOLDER O_RDONLY
#define VP_MODIFIED_TIME st_mtimespec
#define VP_DESKTOP_OPENER "open"
#define VP_DESKTOP_VARIABLE "HOME"
#define VP_MAP_SPARSE 0

extern char **environ;
