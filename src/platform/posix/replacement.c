#include "platform/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "platform/posix/descriptors.h"

typedef struct {
    vp_output output;
    int fd;
    char target[VP_MAX_NAME + VP_MAX_FILE_NAME]; /* for messages */
    vp_location *location, own;                  /* NULL if the target is written directly */
    bool nameless;                               /* so that it goes with the process */
    char temporary[48]; /* empty unless the file has a name that is not yet the target's */
} replacement;

static bool write_all(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    replacement *self = (replacement *)output;
    return vp_file_write(self->fd, bytes, size) ||
           vp_fail_system(error, "cannot write %s", self->target);
}

/* Beside the target, since a rename cannot leave its file system. Gives the nameless file that
 * name, or else makes a new one. Negative on failure. */
static int take_temporary_name(replacement *self, unsigned permissions) {
    const vp_folder *folder = &self->location->folder;
    int result;
    unsigned attempt = 0;
    do {
        snprintf(self->temporary, sizeof self->temporary, ".vmprof-%ld-%u.tmp", (long)getpid(),
                 attempt++);
        result = self->nameless ? vp_nameless_link(self->fd, folder->fd, self->temporary)
                                : vp_folder_create(folder, self->temporary, permissions);
    } while (result < 0 && errno == EEXIST);
    return result;
}

/* A pipe or a device, which must be the one that was found. */
static int open_special(const vp_location *location) {
    int fd = openat(location->folder.fd, location->name,
                    O_WRONLY | O_APPEND | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    vp_file_facts now = vp_file_stat(fd);
    if (fd < 0 || (vp_same_file(now, location->found) && !now.is_regular))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

static int open_at(replacement *self, vp_location *location) {
    vp_file_facts old = location->found;
    if (old.exists && !old.is_regular)
        return open_special(location);
    if (old.exists && faccessat(location->folder.fd, location->name, W_OK, 0) && errno != ENOENT)
        return -1;
    self->location = location;
    unsigned permissions = old.exists ? 0600 : 0666;
    int fd = vp_nameless_open(location->folder.fd, permissions);
    self->nameless = fd >= 0;
    if (!self->nameless)
        fd = take_temporary_name(self, permissions);
    if (fd >= 0 && old.exists)
        vp_file_set_permissions(fd, old.permissions);
    return fd;
}

static replacement *new_replacement(const char *folder, const char *name, vp_error *error) {
    replacement *self = calloc(1, sizeof *self);
    if (!self) {
        vp_fail_memory(error);
        return NULL;
    }
    self->output.write = write_all;
    self->fd = self->own.folder.fd = -1;
    snprintf(self->target, sizeof self->target, "%s%s", folder, name);
    return self;
}

static vp_output *release(replacement *self) {
    vp_folder_close(&self->own.folder);
    free(self);
    return NULL;
}

static vp_output *start(replacement *self, int fd, vp_error *error) {
    self->fd = fd;
    if (fd >= 0)
        return &self->output;
    vp_fail_system(error, "cannot write %s", self->target);
    return release(self);
}

vp_output *vp_replacement_open_at(vp_location *location, vp_error *error) {
    replacement *self = new_replacement(location->folder.path, location->name, error);
    return self ? start(self, open_at(self, location), error) : NULL;
}

vp_output *vp_replacement_open(const char *path, vp_error *error) {
    replacement *self = new_replacement("", path, error);
    if (!self)
        return NULL;
    /* The shell may have sent a descriptor to a file, perhaps to append to it. */
    int named = vp_descriptor_named(path);
    if (named >= 0)
        return start(self, fcntl(named, F_DUPFD_CLOEXEC, 0), error);
    vp_file_facts found = vp_path_stat(path);
    if (found.exists && !found.is_regular)
        return start(self, open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC), error);
    if (!vp_locate(&self->own, path, error))
        return release(self);
    if (vp_location_is_busy(&self->own)) {
        vp_fail(error, "cannot write %s, since a run is being recorded to it", path);
        return release(self);
    }
    return start(self, open_at(self, &self->own), error);
}

static bool take_place(replacement *self) {
    vp_location *location = self->location;
    bool created = false;
    int claim = location == &self->own ? -1 : vp_location_claim_unchanged(location, &created);
    bool done = (location == &self->own || claim >= 0) &&
                vp_folder_rename(&location->folder, self->temporary, location->name);
    int cause = errno;
    if (!done && created && claim >= 0)
        vp_folder_remove(&location->folder, location->name);
    vp_file_close(claim);
    errno = cause;
    return done;
}

bool vp_replacement_close(vp_output *output, bool keep, vp_error *error) {
    replacement *self = (replacement *)output;
    if (keep && self->nameless && take_temporary_name(self, 0) < 0)
        keep = vp_fail_system(error, "cannot write %s", self->target);
    bool closed = close(self->fd) == 0;
    if (keep && (!closed || (*self->temporary && !take_place(self))))
        keep = vp_fail_system(error, "cannot write %s", self->target);
    if (!keep && *self->temporary)
        vp_folder_remove(&self->location->folder, self->temporary);
    release(self);
    return keep;
}
