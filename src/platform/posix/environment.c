#include "platform/environment.h"

#include <stdlib.h>
#include <string.h>

void vp_take_from_environment(const char *name, vp_buffer *value) {
    char *found = getenv(name);
    if (!found)
        return;
    vp_buffer_add_text(value, found);
    /* The process list reads the block that the process was started with. */
    memset(found, 0, strlen(found));
    unsetenv(name);
}

bool vp_set_environment(const char *name, const char *value) {
    return !setenv(name, value, 1);
}

const char vp_path_list_separator = ':';
