/* Files as the tools need them. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/output.h"
#include "base/text.h"

/* An output that takes the place of `path` only once it is whole. A path that is no regular file,
 * such as a pipe or /dev/stdout, is written directly; so is "-", the standard output. Writes are
 * not buffered. A file that a run is being recorded to is refused. NULL on failure. */
vp_output *vp_replacement_open(const char *path, vp_error *error);
/* Frees the output. Unless `keep`, the target stays as it was and the result is false. */
bool vp_replacement_close(vp_output *output, bool keep, vp_error *error);

/* The descriptor that an output such as "-", /dev/stderr or /dev/fd/3 stands for; otherwise -1. */
int vp_descriptor_named(const char *path);

/* Passes a regular file of at most `limit` bytes to `take`, in blocks of VP_FILE_BLOCK bytes and
 * then the rest. Any other kind of file is refused unopened. Allocates nothing. */
enum { VP_FILE_BLOCK = 8192 };
bool vp_read_regular_file(const char *path, uint64_t limit,
                          void (*take)(void *context, const void *bytes, size_t size),
                          void *context);

/* A descriptor for a file's bytes, or for those of the standard input if `path` is "-"; or -1. */
int vp_open_input(const char *path);
/* Likewise, in a folder that others may write to: a symbolic link fails, and a pipe never blocks.
 */
int vp_open_unless_link(const char *path);

/* The size of a regular file; 0 for anything else. */
uint64_t vp_file_size(const char *path);
bool vp_is_directory(const char *path);

typedef VP_ARRAY(char *) vp_paths;
/* Appends the paths of the regular files in `directory`, sorted, without hidden or empty ones. */
bool vp_list_files(const char *directory, vp_paths *paths, vp_error *error);
void vp_paths_free(vp_paths *paths);

/* For the platform's vp_list_files(): adds an entry if it is wanted, and sorts those from `first`.
 */
bool vp_paths_add(vp_paths *paths, const char *directory, const char *name, vp_error *error);
void vp_paths_sort(vp_paths *paths, size_t first);
