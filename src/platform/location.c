/* How runs that share an output keep out of each other's way. Whoever records to a file holds a
 * shared lock on it, and only the holder of an exclusive lock may replace it. */
#include "platform/folder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static int give_up(int fd, int cause) {
    vp_file_close(fd);
    errno = cause;
    return -1;
}

/* The name is checked after the lock, since the last holder may have replaced the file. */
static int lock_named(const vp_location *location, int fd) {
    if (fd < 0)
        return -1;
    if (!vp_file_lock(fd, true) ||
        !vp_same_file(vp_file_stat(fd), vp_folder_stat(&location->folder, location->name)))
        return give_up(fd, EBUSY);
    return fd;
}

int vp_location_claim(const vp_location *location, bool *created) {
    int fd = vp_folder_create(&location->folder, location->name, 0666);
    *created = fd >= 0;
    if (fd < 0 && errno == EEXIST) {
        fd = vp_folder_append(&location->folder, location->name);
        if (fd < 0 && errno == ENOENT) /* another run has just moved it */
            errno = EBUSY;
    }
    return lock_named(location, fd);
}

int vp_location_claim_free_name(vp_location *location) {
    char first[VP_MAX_FILE_NAME];
    memcpy(first, location->name, sizeof first);
    /* The number goes before the whole ending, which may have two parts. */
    int stem = 1 + (int)strcspn(first + 1, "."), fd;
    unsigned number = 2;
    do {
        snprintf(location->name, sizeof location->name, "%.*s-%u%.255s", VP_MIN(stem, 700), first,
                 number++, first + stem);
        fd = lock_named(location, vp_folder_create(&location->folder, location->name, 0666));
    } while (fd < 0 && (errno == EEXIST || errno == EBUSY));
    location->found = (vp_file_facts){0};
    return fd;
}

int vp_location_claim_unchanged(vp_location *location, bool *created) {
    int fd = vp_location_claim(location, created);
    vp_file_facts now = vp_file_stat(fd), then = location->found;
    if (fd >= 0 && (*created || (vp_same_file(now, then) && now.modified_ns == then.modified_ns)))
        return fd;
    vp_file_close(fd);
    *created = true;
    return vp_location_claim_free_name(location);
}

bool vp_location_is_busy(const vp_location *location) {
    int fd = vp_folder_append(&location->folder, location->name);
    bool busy = fd >= 0 && !vp_file_lock(fd, true);
    vp_file_close(fd);
    return busy;
}
