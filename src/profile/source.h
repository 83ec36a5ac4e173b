/* Source files, and whether they are still the ones that were recorded. */
#pragma once

#include "base/buffer.h"

enum { VP_MAX_SOURCE = 16 << 20 }; /* bytes; larger files are neither hashed nor shown */

/* A non-zero digest of a regular file's contents; 0 if it is none, or cannot be read. */
uint64_t vp_source_hash(const char *path);

/* Appends the file's text as UTF-8, without a BOM and with each line ending in "\n" alone. False
 * unless the file still has the digest `hash`, so a profile can never name just any file. */
bool vp_source_read(const char *path, uint64_t hash, vp_buffer *text);
