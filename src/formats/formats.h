/* Every format that we read or write. Inputs are recognised by content, outputs by their ending. */
#pragma once

#include "base/buffer.h"
#include "platform/folder.h"
#include "profile/profile.h"

#define VP_MAX_INPUT (2ULL << 30) /* bytes of one input, once gunzipped */

typedef struct {
    bool wall;        /* where a format holds one view only: wall time, not CPU time */
    bool omit_source; /* where a format can hold source text */
    bool omit_library_source;
    const char *title; /* what the profile is called; NULL or "" if nothing */
    bool heap;         /* the view is not one of time, but `view` */
    vp_heap_view view;
} vp_write_options;

typedef enum {
    VP_WRITES_ONLY_TIME,
    VP_WRITES_ANY_METRIC, /* it is given the heap's view as samples */
    VP_WRITES_HEAP,       /* it is given the whole profile */
} vp_heap_support;

typedef struct {
    const char *name, *ending, *summary;
    /* Sees the input's first 256 KiB, or all of it if it is shorter; at least one byte. */
    bool (*recognise)(const uint8_t *bytes, size_t size);
    /* Drives `sink`, and leaves it open. The bytes are followed by a NUL. Input that is cut or
     * damaged is no failure: it earns a VP_NOTE_INCOMPLETE. The loader adds the path to errors. */
    bool (*read)(const uint8_t *bytes, size_t size, vp_sink *sink, vp_error *error);
    /* A writer that is a sink does this with vp_profile_write(). */
    bool (*write)(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                  vp_error *error);
    /* For a format that we only write: text within the first bytes of our files, once gunzipped. */
    const char *signature;
    vp_heap_support heap;
} vp_format;

/* Ends with a row that has no name. Ours is the first. */
extern const vp_format vp_formats[];

/* NULL when no format has the path's ending. */
const vp_format *vp_format_for_path(const char *path);
const vp_format *vp_format_named(const char *name);

/* Merges files, gzipped or not, and the profiles in directories, into a new profile; "-" is the
 * standard input. NULL on failure. */
vp_profile *vp_load(const char *const *paths, size_t count, vp_error *error);
/* The same, for files of an open folder. With NULL, the names are paths. */
vp_profile *vp_load_from(const vp_folder *folder, const char *const *names, size_t count,
                         vp_error *error);
/* The same, for one descriptor, which it closes. With -1, it reports errno. */
vp_profile *vp_load_descriptor(int fd, const char *name, vp_error *error);
/* Adds one input that is already in memory, followed by a NUL. */
bool vp_load_bytes(vp_profile *profile, const uint8_t *bytes, size_t size, vp_error *error);

/* Fails with EEXIST if writing to `path` would destroy a file that is not empty, has none of our
 * endings, and is no profile. One in `format`, which may be NULL, counts as a profile. */
bool vp_check_output(const char *path, const vp_format *format, vp_error *error);
/* Replaces `path` only on success, and only if vp_check_output() allows. With no `format` the
 * ending picks one, or else it is ours. */
bool vp_save(const vp_profile *profile, const char *path, const vp_format *format,
             const vp_write_options *options, vp_error *error);

/* Writes to a replacement, and closes it. NULL stands for one that could not be opened. */
bool vp_save_to(const vp_profile *profile, vp_output *replacement, const vp_format *format,
                const vp_write_options *options, vp_error *error);

/* For writers that build their output in a buffer: writes and empties it, if it has grown large or
 * this is the `last` of it. */
bool vp_drain(vp_buffer *buffer, bool last, vp_output *output, vp_error *error);
