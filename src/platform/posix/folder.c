#include "platform/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "conventions.h"

_Static_assert(VP_MAX_NAME >= PATH_MAX, "realpath() fills the path");

static vp_file_facts facts_from(int result, const struct stat *file) {
    if (result)
        return (vp_file_facts){0};
    struct timespec modified = file->VP_MODIFIED_TIME;
    return (vp_file_facts){true,
                           S_ISREG(file->st_mode),
                           file->st_mode & 0777,
                           (uint64_t)file->st_dev,
                           file->st_ino,
                           (uint64_t)file->st_size,
                           (uint64_t)modified.tv_sec * VP_SECOND + (uint64_t)modified.tv_nsec};
}

vp_file_facts vp_path_stat(const char *path) {
    struct stat file;
    return facts_from(stat(path, &file), &file);
}

vp_file_facts vp_file_stat(int fd) {
    struct stat file;
    return facts_from(fstat(fd, &file), &file);
}

vp_file_facts vp_folder_stat(const vp_folder *folder, const char *name) {
    struct stat file;
    return facts_from(fstatat(folder->fd, name, &file, AT_SYMLINK_NOFOLLOW), &file);
}

static bool open_parent(vp_location *location, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char folder[VP_MAX_NAME], *absolute = location->folder.path;
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!realpath(folder, absolute))
        return false;
    size_t length = strlen(absolute);
    errno = *name ? ENAMETOOLONG : ENOENT;
    if (!*name || strlen(name) >= VP_MAX_FILE_NAME || length + strlen(name) + 2 > VP_MAX_NAME)
        return false;
    if (length > 1)
        memcpy(absolute + length, "/", sizeof "/");
    memcpy(location->name, name, strlen(name) + 1);
    location->folder.fd = open(folder, VP_OPEN_FOLDER | O_DIRECTORY | O_CLOEXEC);
    return location->folder.fd >= 0;
}

bool vp_locate(vp_location *location, const char *path, vp_error *error) {
    enum { MOST_LINKS = 40 }; /* as many as Linux follows */
    char next[2 * VP_MAX_NAME], target[VP_MAX_NAME];
    for (int links = 0; links < MOST_LINKS && open_parent(location, links ? next : path); links++) {
        vp_folder *folder = &location->folder;
        struct stat file;
        int result = fstatat(folder->fd, location->name, &file, AT_SYMLINK_NOFOLLOW);
        location->found = facts_from(result, &file);
        if (result || !S_ISLNK(file.st_mode))
            return true;
        ssize_t size = readlinkat(folder->fd, location->name, target, sizeof target);
        vp_folder_close(folder);
        if (!geteuid() && file.st_uid) {
            errno = EACCES;
            return vp_fail_system(error, "cannot write %s, which is another user's link", path);
        }
        if (size <= 0)
            break;
        snprintf(next, sizeof next, "%s%.*s", *target == '/' ? "" : folder->path, (int)size,
                 target);
        errno = ELOOP;
    }
    return vp_fail_system(error, "cannot write %s", path);
}

bool vp_folder_open(const vp_folder *parent, const char *name, vp_folder *folder) {
    if (snprintf(folder->path, sizeof folder->path, "%s%s/", parent->path, name) >= VP_MAX_NAME)
        return false;
    folder->fd = openat(parent->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder->fd >= 0;
}

void vp_folder_close(vp_folder *folder) {
    vp_file_close(folder->fd);
    folder->fd = -1;
}

bool vp_folder_list(const vp_folder *folder, vp_paths *names, vp_error *error) {
    int fd = openat(folder->fd, ".", O_RDONLY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        vp_fail_system(error, "cannot read %s", folder->path);
        vp_file_close(fd);
        return false;
    }
    size_t first = names->count;
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        vp_file_facts file = vp_folder_stat(folder, entry->d_name);
        if (entry->d_name[0] == '.' || !file.is_regular || !file.size)
            continue;
        char *name = strdup(entry->d_name);
        ok = name && vp_array_push(names, name);
        if (!ok)
            free(name);
    }
    closedir(listing);
    vp_paths_sort(names, first);
    return ok || vp_fail_memory(error);
}

/* Without O_NONBLOCK, a pipe that was put in the file's place would hold up the call. */
static int open_regular(const vp_folder *folder, const char *name, int flags) {
    int fd = openat(folder->fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || vp_file_stat(fd).is_regular)
        return fd;
    close(fd);
    errno = EINVAL;
    return -1;
}

int vp_folder_read(const vp_folder *folder, const char *name) {
    return open_regular(folder, name, O_RDONLY);
}

int vp_folder_append(const vp_folder *folder, const char *name) {
    return open_regular(folder, name, O_WRONLY | O_APPEND);
}

/* On NFS, a shared lock needs a descriptor that can read. */
int vp_folder_create(const vp_folder *folder, const char *name, unsigned permissions) {
    return openat(folder->fd, name, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
}

bool vp_folder_link(const vp_folder *folder, const char *name, const char *second) {
    return !linkat(folder->fd, name, folder->fd, second, 0);
}

bool vp_folder_rename(const vp_folder *folder, const char *from, const char *to) {
    return !renameat(folder->fd, from, folder->fd, to);
}

bool vp_folder_remove(const vp_folder *folder, const char *name) {
    return !unlinkat(folder->fd, name, 0) ||
           (errno != ENOENT && !unlinkat(folder->fd, name, AT_REMOVEDIR));
}

void vp_temporary_folder(char path[VP_MAX_NAME]) {
    const char *folder = getenv("TMPDIR");
    snprintf(path, VP_MAX_NAME, "%s", folder && *folder ? folder : "/tmp");
}

bool vp_file_lock(int fd, bool exclusive) {
    return !flock(fd, (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) || errno != EWOULDBLOCK;
}

void vp_file_set_permissions(int fd, unsigned permissions) {
    fchmod(fd, (mode_t)permissions);
}

bool vp_file_write(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)VP_MAX(written, 0);
    }
    return true;
}

void vp_file_close(int fd) {
    if (fd >= 0)
        close(fd);
}
