/* Showing a page to the user. */
#pragma once

#include "base/error.h"

/* Creates an empty .html file that only this user can read, in a folder of temporary files
 * that their browser can reach. The caller
 * frees its path. NULL on failure. */
char *vp_create_temporary_page(vp_error *error);

/* Starts the user's browser on a file, and does not wait for it. False where there is none. */
bool vp_open_in_browser(const char *path);
