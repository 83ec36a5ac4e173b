/* The file that a recording is written to, kept out of the program's way. All for the collector's
 * thread. */
#pragma once

#include "base/output.h"
#include "base/text.h"

typedef enum {
    VP_OPEN_REPLACE, /* the file at `path`, made or emptied */
    VP_OPEN_JOIN,    /* the file at `path`, which is there and which others append to */
    VP_OPEN_CREATE,  /* the file at `path`, made if need be; only where a collector has a process */
    VP_OPEN_DESCRIPTOR, /* the program's `fd` */
} vp_open_mode;

typedef struct {
    vp_output output;
    int fd;
    uint64_t device, inode;
    char path[VP_MAX_NAME]; /* absolute, or "" if there is none */
} vp_recording_file;

bool vp_recording_file_open(vp_recording_file *file, vp_open_mode mode, const char *path, int fd,
                            vp_error *error);
/* False if the program has closed our descriptor, or put a file of its own under the number. */
bool vp_recording_file_is_open(const vp_recording_file *file);
/* Whether its path now leads to another file. */
bool vp_recording_file_was_replaced(const vp_recording_file *file);
void vp_recording_file_close(vp_recording_file *file);

/* Remembers which file the program's standard error is. */
void vp_note_standard_error(void);
/* Says one line there, unless the program has put another file in its place. Any thread. */
void vp_tell_user(const char *message);
