#include "platform/live_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/files.h"

FILE *vp_open_to_follow(const char *path) {
    return fopen(path, "rb");
}

bool vp_live_file_began_anew(FILE *file, const char *path) {
    struct stat opened, named;
    return !fstat(fileno(file), &opened) && !stat(path, &named) && S_ISREG(named.st_mode) &&
           (opened.st_dev != named.st_dev || opened.st_ino != named.st_ino ||
            named.st_size < ftello(file));
}

bool vp_live_file_set_aside(const char *path, const char *name, vp_error *error) {
    vp_output *empty = vp_replacement_open(path, error);
    if (!empty)
        return false;
    bool linked = !linkat(AT_FDCWD, path, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
    bool moved = linked || (errno != EEXIST && !rename(path, name)) ||
                 vp_fail_system(error, "cannot move %s to %s", path, name);
    bool replaced = vp_replacement_close(empty, moved, error);
    if (linked && !replaced)
        unlink(name);
    return replaced;
}
