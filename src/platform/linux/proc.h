/* The small files of /proc that the collector reads again and again. */
#pragma once

#include <stddef.h>

/* Reads one as a C string, which is empty on failure. */
size_t vp_read_proc(const char *path, char *text, size_t capacity);
/* The link count of a folder; 0 on failure. */
size_t vp_proc_links(const char *path);
/* For a new descriptor table, in which none is open. */
void vp_proc_forget(void);
