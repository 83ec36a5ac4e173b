#include "platform/linux/links.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"

int vp_open_without_links(const char *path) {
    vp_open_how how = {O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0,
                       VP_RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(VP_SYS_OPENAT2, AT_FDCWD, path, &how, sizeof how);
    struct stat file;
    if (fd < 0 || (!fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_nlink == 1))
        return fd;
    close(fd);
    errno = ELOOP;
    return -1;
}
