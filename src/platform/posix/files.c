#include "platform/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/posix/descriptors.h"

uint64_t vp_file_size(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? (uint64_t)facts.st_size : 0;
}

bool vp_is_directory(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

int vp_descriptor_named(const char *path) {
    static const char *const STREAMS[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (!strcmp(path, STREAMS[fd]))
            return fd;
    if (vp_starts_with(path, "/dev/fd/") || vp_starts_with(path, "/proc/self/fd/")) {
        const char *number = vp_base_name(path);
        char *end;
        long fd = strtol(number, &end, 10);
        return *number && !*end && fd >= 0 && fd <= INT_MAX ? (int)fd : -1;
    }
    return strcmp(path, "-") ? -1 : STDOUT_FILENO;
}

int vp_open_input(const char *path) {
    return strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
}

int vp_open_unless_link(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
}

bool vp_read_regular_file(const char *path, uint64_t limit,
                          void (*take)(void *context, const void *bytes, size_t size),
                          void *context) {
    /* Reading some files of /proc has effects. They all claim to be empty. */
    uint64_t left = vp_file_size(path);
    int fd = left && left <= limit ? vp_open_regular_file(path) : -1;
    if (fd < 0)
        return false;
    char block[VP_FILE_BLOCK];
    for (size_t filled = 0; left;) {
        size_t wanted = VP_MIN(left, sizeof block);
        ssize_t got = read(fd, block + filled, wanted - filled);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            break;
        filled += (size_t)got;
        if (filled == wanted) {
            take(context, block, filled);
            left -= filled;
            filled = 0;
        }
    }
    close(fd);
    return !left;
}

bool vp_list_files(const char *directory, vp_paths *paths, vp_error *error) {
    DIR *listing = opendir(directory);
    if (!listing)
        return vp_fail_system(error, "cannot read %s", directory);
    size_t first = paths->count;
    bool ok = true;
    for (const struct dirent *entry = readdir(listing); ok && entry; entry = readdir(listing))
        ok = vp_paths_add(paths, directory, entry->d_name, error);
    closedir(listing);
    vp_paths_sort(paths, first);
    return ok;
}
