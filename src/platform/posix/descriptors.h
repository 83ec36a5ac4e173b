/* What each system does in its own way with descriptors. */
#pragma once

#include <stddef.h>

/* Leaves `path` as it was if the file has none. */
void vp_descriptor_path(int fd, char *path, size_t capacity);

/* A new file in `folder` that has no name until it is linked; -1 if the file system has none such.
 */
int vp_nameless_open(int folder, unsigned mode);
int vp_nameless_link(int fd, int folder, const char *name);

/* Opens a regular file for reading; or gives -1. The path may come from a profile or from another
 * user's process, and merely opening a device or a pipe has effects. */
int vp_open_regular_file(const char *path);
