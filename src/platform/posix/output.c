#include "platform/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/folder.h"
#include "platform/posix/descriptors.h"

static struct stat standard_error;

static bool is_file(int fd, uint64_t device, uint64_t inode) {
    struct stat now;
    return !fstat(fd, &now) && (uint64_t)now.st_dev == device && now.st_ino == inode;
}

/* Among the program's descriptors, a high number is the least likely to be in its way. */
static int copy_descriptor(int fd) {
    enum { OUT_OF_THE_WAY = 900 };
    struct rlimit limit = {OUT_OF_THE_WAY};
    getrlimit(RLIMIT_NOFILE, &limit);
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, (int)VP_MIN(OUT_OF_THE_WAY, limit.rlim_cur / 8 * 7));
    return copy >= 0 ? copy : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int open_for_appending(const char *path, int flags) {
    int opened = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | flags, 0666);
    if (opened < 0)
        return -1;
    int fd = copy_descriptor(opened);
    if (fd < 0)
        return opened;
    close(opened);
    return fd;
}

bool vp_recording_file_is_open(const vp_recording_file *file) {
    return is_file(file->fd, file->device, file->inode);
}

static bool write_all(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    vp_recording_file *file = (vp_recording_file *)output;
    if (!vp_recording_file_is_open(file))
        file->fd = open_for_appending(file->path, 0);
    for (const char *next = bytes; size;) {
        ssize_t written = write(file->fd, next, size);
        if (written < 0 && errno == EAGAIN) {
            poll(&(struct pollfd){.fd = file->fd, .events = POLLOUT}, 1, -1);
        } else if (written < 0 && errno != EINTR) {
            return vp_fail_system(error, "cannot write the profile %s", file->path);
        } else if (written > 0) {
            next += written;
            size -= (size_t)written;
        }
    }
    return true;
}

/* Negative on failure. */
static int take_descriptor(int fd, vp_error *error) {
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) {
        vp_fail(error, "file descriptor must be writeable, and %d is %s", fd,
                flags < 0 ? "not open" : "read-only");
        return -1;
    }
    int taken = copy_descriptor(fd);
    if (taken < 0)
        vp_fail_system(error, "cannot copy file descriptor %d", fd);
    return taken;
}

bool vp_recording_file_open(vp_recording_file *file, vp_open_mode mode, const char *path, int fd,
                            vp_error *error) {
    *file = (vp_recording_file){.output = {write_all}, .fd = -1};
    if (mode == VP_OPEN_DESCRIPTOR) {
        file->fd = take_descriptor(fd, error);
    } else {
        file->fd = open_for_appending(path, (mode == VP_OPEN_JOIN ? 0 : O_CREAT) |
                                                (mode == VP_OPEN_REPLACE ? O_TRUNC : 0));
        if (file->fd < 0)
            vp_fail_system(error, "cannot write %s", path);
    }
    if (file->fd < 0)
        return false;
    if (mode == VP_OPEN_JOIN || mode == VP_OPEN_CREATE) /* for vp_shared_file_await_writers() */
        flock(file->fd, LOCK_SH | LOCK_NB);
    struct stat opened = {0};
    fstat(file->fd, &opened);
    file->device = (uint64_t)opened.st_dev;
    file->inode = opened.st_ino;
    if (mode == VP_OPEN_DESCRIPTOR)
        vp_descriptor_path(file->fd, file->path, sizeof file->path);
    else if (path[0] == '/' || !realpath(path, file->path))
        snprintf(file->path, sizeof file->path, "%s", path);
    return true;
}

bool vp_recording_file_was_replaced(const vp_recording_file *file) {
    struct stat now;
    return !stat(file->path, &now) &&
           ((uint64_t)now.st_dev != file->device || now.st_ino != file->inode);
}

void vp_recording_file_close(vp_recording_file *file) {
    if (vp_recording_file_is_open(file))
        close(file->fd);
    file->fd = -1;
}

void vp_note_standard_error(void) {
    fstat(STDERR_FILENO, &standard_error);
}

void vp_tell_user(const char *message) {
    /* Not through stdio, whose lock the program may hold. */
    char line[1024];
    int size = snprintf(line, sizeof line, "vmprof: %.1000s\n", message);
    if (is_file(STDERR_FILENO, (uint64_t)standard_error.st_dev, standard_error.st_ino))
        vp_file_write(STDERR_FILENO, line, (size_t)size);
}
