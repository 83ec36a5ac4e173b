/* The file that a run is recorded to, as its launcher sees it.
 *
 * The launcher claims the name with an exclusive lock, and then holds a shared one on `fd`, as does
 * any process that opens the file to record. No other run can claim the name while one of those
 * descriptors, or a copy of one, is open. */
#pragma once

#include "platform/folder.h"

typedef struct {
    vp_output output;       /* appends to the file */
    int fd;                 /* of the current file; it appends, and is closed on exec */
    vp_location location;   /* with the descriptor of the folder */
    char path[VP_MAX_NAME]; /* absolute */
    bool displaced;         /* another run has the name that was asked for */
    vp_file_facts own;      /* of the current file, when it was created */
    vp_file_facts earlier;  /* of the file that had the name, for as long as it is kept aside */
} vp_shared_file;

/* Whether the path leads to a regular file, or to nothing. */
bool vp_can_be_shared(const char *path);
/* Puts an empty file at `path`, or beside it if another run is recording there. With NULL, it puts
 * one in the temporary folder. */
bool vp_shared_file_create(vp_shared_file *file, const char *path, vp_error *error);

/* Whether the name still leads to the file. */
bool vp_shared_file_is_in_place(const vp_shared_file *file);
/* A new descriptor that reads the file from its start, or -1 if it is no longer in place. */
int vp_shared_file_read(const vp_shared_file *file);
/* Waits, for at most that long, until no other descriptor has a lock. False if one still has. */
bool vp_shared_file_await_writers(const vp_shared_file *file, uint64_t timeout_ns);

/* Each of these gives a file the free name `name`, in the same folder. */
bool vp_shared_file_rename(vp_shared_file *file, const char *name);
bool vp_shared_file_rename_earlier(vp_shared_file *file, const char *name);
/* A new, empty file becomes the current one. Where the file system has hard links, the location's
 * name exists throughout. */
bool vp_shared_file_rotate(vp_shared_file *file, const char *name, vp_error *error);

/* Removes the earlier file. */
void vp_shared_file_keep(vp_shared_file *file);
/* Removes the file, puts the earlier one back, and closes `fd`. The folder stays open. */
void vp_shared_file_discard(vp_shared_file *file);
/* For a launcher that was killed: keeps the file, unless it is empty. Needs only the folder. */
void vp_shared_file_abandon(vp_shared_file *file);
