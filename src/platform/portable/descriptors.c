#include "platform/posix/descriptors.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>

int vp_nameless_open(int folder, unsigned mode) {
    (void)folder, (void)mode;
    return -1;
}

int vp_nameless_link(int fd, int folder, const char *name) {
    (void)fd, (void)folder, (void)name;
    return -1;
}

int vp_open_regular_file(const char *path) {
    struct stat file;
    bool is_regular = !stat(path, &file) && S_ISREG(file.st_mode);
    return is_regular ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
}
