/* Files that are reached through an open folder. Whoever may write to a folder, or to one above it,
 * can swap a name for a link at any time. So a path is resolved once, at the start, and nothing
 * here follows a link after that. These functions set errno when they fail. */
#pragma once

#include "platform/files.h"

typedef struct {
    int fd;                 /* -1 on Windows, where the path serves */
    char path[VP_MAX_NAME]; /* absolute, and ends with a separator */
} vp_folder;

/* All zero if there is no such file. */
typedef struct {
    bool exists, is_regular;
    unsigned permissions;
    uint64_t device, inode, size, modified_ns;
} vp_file_facts;

static inline bool vp_same_file(vp_file_facts a, vp_file_facts b) {
    return a.exists && b.exists && a.device == b.device && a.inode == b.inode;
}

enum { VP_MAX_FILE_NAME = 1024 };

/* Where a path led at the start. */
typedef struct {
    vp_folder folder;
    char name[VP_MAX_FILE_NAME];
    vp_file_facts found; /* what had that name then */
} vp_location;

/* The folder must exist, and the file need not. Root follows no final link of another user's, since
 * a service may have left one for its next start. On success, the caller closes the folder. */
bool vp_locate(vp_location *location, const char *path, vp_error *error);
/* Opens the location's file, or creates it, and takes an exclusive lock. Gives the descriptor, or
 * -1 with EBUSY if another process has a lock. */
int vp_location_claim(const vp_location *location, bool *created);
/* Changes the name to a free one, such as app-2.vmprof, and claims that. */
int vp_location_claim_free_name(vp_location *location);
/* Claims the file if it is still as it was found, and otherwise a free name. */
int vp_location_claim_unchanged(vp_location *location, bool *created);
/* Whether a recording holds the file. */
bool vp_location_is_busy(const vp_location *location);

/* As vp_replacement_open(), at a location that outlasts the output. If the file there has changed
 * since it was found, it is left alone, and closing the output gives the location a free name. */
vp_output *vp_replacement_open_at(vp_location *location, vp_error *error);

bool vp_folder_open(const vp_folder *parent, const char *name, vp_folder *folder);
void vp_folder_close(vp_folder *folder);
/* Appends the names of the regular files, sorted, without hidden or empty ones. */
bool vp_folder_list(const vp_folder *folder, vp_paths *names, vp_error *error);
vp_file_facts vp_folder_stat(const vp_folder *folder, const char *name);

/* Each gives the descriptor of a regular file, or -1. */
int vp_folder_read(const vp_folder *folder, const char *name);
int vp_folder_append(const vp_folder *folder, const char *name);
/* The name must be free. The descriptor appends. The umask applies to the permissions. */
int vp_folder_create(const vp_folder *folder, const char *name, unsigned permissions);

/* Gives a file a second name, which must be free. Not every file system can. */
bool vp_folder_link(const vp_folder *folder, const char *name, const char *second);
/* Replaces what is at `to`. */
bool vp_folder_rename(const vp_folder *folder, const char *from, const char *to);
/* Removes a file, a link or an empty folder. */
bool vp_folder_remove(const vp_folder *folder, const char *name);

/* This one follows links. */
vp_file_facts vp_path_stat(const char *path);
void vp_temporary_folder(char path[VP_MAX_NAME]);

vp_file_facts vp_file_stat(int fd);
/* Takes or changes an advisory lock, which every copy of the descriptor holds. False only if
 * another's lock is in the way, and then the descriptor may have lost its own. */
bool vp_file_lock(int fd, bool exclusive);
void vp_file_set_permissions(int fd, unsigned permissions);
bool vp_file_write(int fd, const void *bytes, size_t size);
void vp_file_close(int fd);
