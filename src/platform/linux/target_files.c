/* Files in places that another process controls. We may be root while it is not, so its links must
 * lead only where they would lead it, and we create only what it could create itself. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/linux/target_state.h"

/* Gives an O_PATH descriptor, so that no device or pipe is opened; or -1. */
static int resolve(vp_linux_target *self, const char *path, mode_t type) {
    enum { MOST_TRIES = 8 };
    /* The root is kept, so that it still serves once the process has ended. */
    if (self->root < 0)
        self->root = openat(self->folder, "root", O_PATH | O_CLOEXEC);
    bool absolute = *path == '/';
    int start = absolute ? self->root : openat(self->folder, "cwd", O_PATH | O_CLOEXEC);
    if (start < 0)
        return -1;
    vp_open_how how = {O_PATH | O_CLOEXEC, 0,
                       VP_RESOLVE_NO_MAGICLINKS |
                           (absolute ? VP_RESOLVE_IN_ROOT : VP_RESOLVE_BENEATH)};
    int fd, tries = 0;
    /* The kernel gives up on a ".." if anything is renamed at the same moment. */
    do
        fd = (int)syscall(VP_SYS_OPENAT2, start, path, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN && ++tries < MOST_TRIES);
    if (!absolute)
        close(start);
    struct stat file;
    if (fd < 0 || (!fstat(fd, &file) && (file.st_mode & S_IFMT) == type))
        return fd;
    close(fd);
    errno = type == S_IFDIR ? ENOTDIR : EINVAL;
    return -1;
}

static void replace(int *held, int fd) {
    if (*held >= 0)
        close(*held);
    *held = fd;
}

const char *vp_target_locate(vp_target *target, const char *path) {
    vp_linux_target *self = (vp_linux_target *)target;
    int fd = resolve(self, path, S_IFREG);
    if (fd < 0)
        return NULL;
    replace(&self->located, fd);
    snprintf(self->located_path, sizeof self->located_path, "/proc/self/fd/%d", fd);
    return self->located_path;
}

/* With a mount namespace of its own, it can make any of our folders its /tmp. */
static int create_as_its_user(const vp_linux_target *self, char *template) {
    int group = setfsgid(self->group), user = setfsuid(self->user);
    /* A second call is the only way to learn whether the first one worked. */
    bool changed = (uid_t)setfsuid(self->user) == self->user;
    errno = EPERM;
    int fd = changed ? mkostemp(template, O_CLOEXEC) : -1;
    setfsuid((uid_t)user);
    setfsgid((gid_t)group);
    return fd;
}

/* In its own /tmp, which a service manager or a container may have made private. */
const char *vp_target_make_file(vp_target *target, vp_error *error) {
    vp_linux_target *self = (vp_linux_target *)target;
    vp_target_remove_file(target);
    replace(&self->tmp, resolve(self, "/tmp", S_IFDIR));
    char ours[64];
    snprintf(ours, sizeof ours, "/proc/self/fd/%d/vmprof-attach-XXXXXX", self->tmp);
    replace(&self->handed, self->tmp < 0 ? -1 : create_as_its_user(self, ours));
    if (self->handed < 0) {
        vp_fail_system(error, "cannot write to its /tmp");
        return NULL;
    }
    snprintf(self->handed_path, sizeof self->handed_path, "/tmp%s", strrchr(ours, '/'));
    return self->handed_path;
}

bool vp_target_fill_file(vp_target *target, const vp_buffer *text, vp_error *error) {
    vp_linux_target *self = (vp_linux_target *)target;
    self->handed_size = text->size;
    return write(self->handed, text->bytes, text->size) == (ssize_t)text->size ||
           vp_fail_system(error, "cannot write to its /tmp");
}

void vp_target_read_reply(vp_target *target, vp_buffer *reply) {
    vp_linux_target *self = (vp_linux_target *)target;
    char text[1024];
    ssize_t size = pread(self->handed, text, sizeof text, (off_t)self->handed_size);
    vp_buffer_add(reply, text, (size_t)VP_MAX(size, 0));
}

void vp_target_remove_file(vp_target *target) {
    vp_linux_target *self = (vp_linux_target *)target;
    if (self->handed_path[0])
        unlinkat(self->tmp, self->handed_path + strlen("/tmp/"), 0);
    self->handed_path[0] = 0;
}
