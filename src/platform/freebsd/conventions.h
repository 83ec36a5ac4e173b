/* How FreeBSD spells what the POSIX systems have in common. See linux/conventions.h. */
#pragma once

#define VP_LIBRARY_NAME "lib%s.so.%u"
#define VP_PRELOAD_VARIABLE "LD_PRELOAD"
#define VP_LIBRARY_PATH_VARIABLE "LD_LIBRARY_PATH"
#define VP_NOT_PRELOADED "it is statically linked without libvmprof, or setuid, or for another CPU"
#define VP_DESKTOP_OPENER "xdg-open"
#define VP_DESKTOP_VARIABLE "DISPLAY"
#define VP_MAP_SPARSE 0

extern char **environ;

#include <sys/auxv.h>

static inline unsigned long getauxval(int key) {
    unsigned long value = 0;
    elf_aux_info(key, &value, sizeof value);
    return value;
}
