#include "platform/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "platform/posix/descriptors.h"

typedef struct {
    vp_output output;
    int fd;
    char *target;
    bool nameless;       /* so that it goes with the process, however that ends */
    vp_buffer temporary; /* empty unless the file has a name that is not yet the target's */
} replacement;

static bool write_all(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    replacement *self = (replacement *)output;
    for (size_t done = 0; done < size;) {
        ssize_t written = write(self->fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return vp_fail_system(error, "cannot write %s", self->target);
        done += (size_t)VP_MAX(written, 0);
    }
    return true;
}

/* Beside the target, since a rename cannot leave its file system. Gives the nameless file that
 * name, or else makes a new one. Negative on failure. */
static int take_temporary_name(replacement *self, mode_t mode) {
    int folder = (int)(vp_base_name(self->target) - self->target), result;
    unsigned attempt = 0;
    do {
        self->temporary.size = 0;
        vp_buffer_printf(&self->temporary, "%.*s.vmprof-%ld-%u.tmp", folder, self->target,
                         (long)getpid(), attempt++);
        const char *name = vp_buffer_text(&self->temporary);
        result = self->nameless ? vp_nameless_link(self->fd, name)
                                : open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (result < 0 && errno == EEXIST);
    return result;
}

static int open_temporary(replacement *self, mode_t mode) {
    vp_buffer folder = {0};
    vp_buffer_printf(&folder, "%.*s.", (int)(vp_base_name(self->target) - self->target),
                     self->target);
    int fd = vp_nameless_open(vp_buffer_text(&folder), mode);
    vp_buffer_free(&folder);
    self->nameless = fd >= 0;
    return self->nameless ? fd : take_temporary_name(self, mode);
}

static int open_target(replacement *self, const char *path) {
    struct stat facts;
    bool exists = stat(path, &facts) == 0;
    /* The shell may have sent these to a file, perhaps to append to it. */
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (exists && (!S_ISREG(facts.st_mode) || vp_starts_with(path, "/dev/fd/") ||
                   strcmp(path, "/dev/stderr") == 0))
        return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (!exists)
        return errno == ENOENT && *path ? open_temporary(self, 0666) : -1;
    char *resolved = access(path, W_OK) == 0 ? realpath(path, NULL) : NULL;
    if (!resolved)
        return -1;
    free(self->target);
    self->target = resolved;
    int fd = open_temporary(self, 0600);
    if (fd >= 0)
        fchmod(fd, facts.st_mode & 0777);
    return fd;
}

static void release(replacement *self) {
    free(self->target);
    vp_buffer_free(&self->temporary);
    free(self);
}

vp_output *vp_replacement_open(const char *path, vp_error *error) {
    replacement *self = calloc(1, sizeof *self);
    if (self) {
        self->target = strdup(path);
        self->fd = self->target ? open_target(self, path) : -1;
    }
    if (self && self->fd >= 0) {
        self->output.write = write_all;
        return &self->output;
    }
    vp_fail_system(error, "cannot write %s", path);
    if (self)
        release(self);
    return NULL;
}

bool vp_replacement_close(vp_output *output, bool keep, vp_error *error) {
    replacement *self = (replacement *)output;
    if (keep && self->nameless && take_temporary_name(self, 0) < 0)
        keep = vp_fail_system(error, "cannot write %s", self->target);
    const char *temporary = vp_buffer_text(&self->temporary);
    bool closed = close(self->fd) == 0;
    if (keep && (!closed || (*temporary && rename(temporary, self->target) != 0)))
        keep = vp_fail_system(error, "cannot write %s", self->target);
    if (!keep && *temporary)
        unlink(temporary);
    release(self);
    return keep;
}
