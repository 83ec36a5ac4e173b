#include "platform/posix/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char path[48];
} proc_link;

static proc_link link_to(int fd) {
    proc_link link;
    snprintf(link.path, sizeof link.path, "/proc/thread-self/fd/%d", fd);
    return link;
}

int vp_nameless_open(int folder, unsigned mode) {
    int fd = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (fd < 0 || !access(link_to(fd).path, F_OK))
        return fd;
    close(fd); /* without /proc, it could never be given a name */
    return -1;
}

int vp_nameless_link(int fd, int folder, const char *name) {
    return linkat(AT_FDCWD, link_to(fd).path, folder, name, AT_SYMLINK_FOLLOW);
}

void vp_descriptor_path(int fd, char *path, size_t capacity) {
    ssize_t size = readlink(link_to(fd).path, path, capacity - 1);
    if (size > 0) /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it fits, as asked */
        path[path[0] == '/' ? size : 0] = 0;
}

int vp_open_regular_file(const char *path) {
    enum { FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY };
    /* The file that is opened is the one that was checked, even if the path is changed between. */
    int place = open(path, O_PATH | O_CLOEXEC);
    if (place < 0)
        return -1;
    struct stat file;
    bool is_regular = !fstat(place, &file) && S_ISREG(file.st_mode);
    int fd = is_regular ? open(link_to(place).path, FLAGS) : -1;
    /* There may be no /proc, or no room for a second descriptor. */
    bool needs_path = is_regular && fd < 0 && (errno == ENOENT || errno == EMFILE);
    close(place);
    return needs_path ? open(path, FLAGS) : fd;
}
