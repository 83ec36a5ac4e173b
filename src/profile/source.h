/* Source files, and whether they are still the ones that were recorded. */
#pragma once

#include <stdint.h>

/* A non-zero digest of a regular file's contents; 0 if it is none, or cannot be read. */
uint64_t vp_source_hash(const char *path);
