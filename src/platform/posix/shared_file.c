#include "platform/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "platform/posix/time.h"
#include "platform/system.h"

_Static_assert(VP_MAX_NAME >= PATH_MAX, "realpath() fills the path");

bool vp_can_be_shared(const char *path) {
    struct stat file;
    return strcmp(path, "-") != 0 && !vp_starts_with(path, "/dev/std") &&
           !vp_starts_with(path, "/dev/fd/") && (stat(path, &file) || S_ISREG(file.st_mode));
}

static int create_temporary(char *path) {
    const char *folder = getenv("TMPDIR");
    snprintf(path, VP_MAX_NAME, "%s/profile-XXXXXX.vmprof", folder && *folder ? folder : "/tmp");
    return mkstemps(path, (int)strlen(".vmprof"));
}

static int create_in_place(vp_shared_file *file, const char *path) {
    struct stat old;
    if (stat(path, &old))
        return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (access(path, W_OK) || !realpath(path, file->path))
        return -1;
    snprintf(file->backup, sizeof file->backup, "%.*s.vmprof-%ld.old",
             (int)(vp_base_name(file->path) - file->path), file->path, (long)getpid());
    if (rename(file->path, file->backup))
        return -1;
    int fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int cause = errno;
    if (fd < 0)
        rename(file->backup, file->path);
    else
        fchmod(fd, old.st_mode & 0777);
    errno = cause;
    return fd;
}

bool vp_shared_file_create(vp_shared_file *file, const char *path, vp_error *error) {
    char temporary[VP_MAX_NAME];
    *file = (vp_shared_file){0};
    int fd = path ? create_in_place(file, path) : create_temporary(temporary);
    path = path ? path : temporary;
    if (fd >= 0)
        close(fd);
    return (fd >= 0 && realpath(path, file->path)) ||
           vp_fail_system(error, "cannot write %s", path);
}

void vp_shared_file_keep(vp_shared_file *file) {
    if (file->backup[0])
        unlink(file->backup);
    file->backup[0] = 0;
}

void vp_shared_file_discard(vp_shared_file *file) {
    if (file->backup[0])
        rename(file->backup, file->path);
    else
        unlink(file->path);
    file->backup[0] = 0;
}

/* Each writer holds a shared lock. */
void vp_shared_file_await_writers(const vp_shared_file *file, uint64_t timeout_ns) {
    int fd = open(file->path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    struct timespec moment = vp_timespec(2 * VP_MILLISECOND);
    for (uint64_t start = vp_monotonic_ns(); flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK &&
                                             vp_monotonic_ns() - start < timeout_ns;)
        nanosleep(&moment, NULL);
    close(fd);
}
