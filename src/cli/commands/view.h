/* Showing a profile in the browser. */
#pragma once

#include "formats/formats.h"

/* Writes the profile's page to `path`, or with NULL to a new temporary file, prints where it is,
 * and if `open` starts the browser, where there is one. Gives the exit status. */
int vp_view_profile(const vp_profile *profile, const vp_write_options *options, const char *path,
                    bool open);
