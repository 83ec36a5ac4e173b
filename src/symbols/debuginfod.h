/* Debug files from the servers that the user has named in DEBUGINFOD_URLS. For readers alone. */
#pragma once

#include <stdlib.h>

#include "profile/records.h"

static inline bool vp_debuginfod_is_wanted(void) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && *servers;
}

typedef struct vp_fetched_file vp_fetched_file;

/* NULL if no server is named, none has the file, or elfutils' client is not installed. */
vp_fetched_file *vp_debuginfod_fetch(const char *build_id);
void vp_fetched_file_close(vp_fetched_file *file);
/* In the client's cache. */
const char *vp_fetched_file_path(const vp_fetched_file *file);
/* The symbol of the function at that address, until the next call; or NULL. */
const char *vp_fetched_file_symbol(vp_fetched_file *file, uint32_t address);
