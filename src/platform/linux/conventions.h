/* How Linux spells what the POSIX systems have in common. The build picks one such header. */
#pragma once

#define VP_LIBRARY_NAME "lib%s.so.%u"
#define VP_PRELOAD_VARIABLE "LD_PRELOAD"
/* NULL if the loader does not split the list above at spaces. */
#define VP_LIBRARY_PATH_VARIABLE "LD_LIBRARY_PATH"
#define VP_NOT_PRELOADED                                                                           \
    "it is statically linked without libvmprof, or setuid, or for another C library or CPU"
#define VP_DESKTOP_OPENER "xdg-open"
#define VP_DESKTOP_VARIABLE "DISPLAY" /* set where there is a desktop */
/* MAP_STACK keeps huge pages away, each of which would make 2 MiB resident at one touch. */
#define VP_MAP_SPARSE (MAP_NORESERVE | MAP_STACK)
