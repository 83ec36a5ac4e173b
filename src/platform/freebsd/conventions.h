/* How FreeBSD spells what the POSIX systems have in common. See linux/conventions.h. */
#pragma once

#define VP_LIBRARY_NAME "lib%s.so.%u"
#define VP_OPEN_FOLDER O_RDONLY
#define VP_MODIFIED_TIME st_mtim
#define VP_DESKTOP_OPENER "xdg-open"
#define VP_DESKTOP_VARIABLE "DISPLAY"
#define VP_MAP_SPARSE 0
#define VP_HAS_FILE_CAPABILITIES(path) false

extern char **environ;

#include <sys/auxv.h>

static inline unsigned long getauxval(int key) {
    unsigned long value = 0;
    elf_aux_info(key, &value, sizeof value);
    return value;
}
