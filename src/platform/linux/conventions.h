/* How Linux spells what the POSIX systems have in common. The build picks one such header. */
#pragma once

#define VP_LIBRARY_NAME "lib%s.so.%u"
#define VP_OPEN_FOLDER O_PATH /* which needs no right to list it */
#define VP_MODIFIED_TIME st_mtim
#define VP_DESKTOP_OPENER "xdg-open"
#define VP_DESKTOP_VARIABLE "DISPLAY" /* set where there is a desktop */
/* MAP_STACK keeps huge pages away, each of which would make 2 MiB resident at one touch. */
#define VP_MAP_SPARSE (MAP_NORESERVE | MAP_STACK)

#include <sys/xattr.h>

#define VP_HAS_FILE_CAPABILITIES(path) (getxattr(path, "security.capability", NULL, 0) > 0)
