#include "platform/posix/children.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/posix/time.h"

int vp_await_signal(const sigset_t *set, siginfo_t *info, uint64_t timeout_ns) {
    struct timespec timeout = vp_timespec(timeout_ns);
    int signal = sigtimedwait(set, info, &timeout);
    return VP_MAX(signal, 0);
}

bool vp_signal_was_sent(const siginfo_t *info) {
    return info->si_code <= 0;
}

void vp_signal_when_orphaned(pid_t parent, int signal) {
    prctl(PR_SET_PDEATHSIG, signal);
    if (getppid() != parent)
        raise(signal);
}

void vp_set_process_name(const char *name) {
    prctl(PR_SET_NAME, name);
}

/* A limit of 0 would not stop a core that is piped to a program. */
void vp_forgo_core_file(void) {
    prctl(PR_SET_DUMPABLE, 0);
}

static bool list_descriptors(const char *folder, bool own, vp_descriptors *descriptors) {
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && !(own && fd == dirfd(listing)))
            ok = vp_array_push(descriptors, fd);
    }
    closedir(listing);
    return ok;
}

bool vp_list_descriptors(vp_descriptors *descriptors) {
    return list_descriptors("/proc/self/fd", true, descriptors);
}

static bool may_be(const struct stat *file, const char *folder, int fd) {
    char path[64];
    struct stat other;
    snprintf(path, sizeof path, "%s/%d", folder, fd);
    return stat(path, &other) ? errno != ENOENT
                              : other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

bool vp_process_has_closed(pid_t pid, int fd, int *hint) {
    char folder[32];
    struct stat file;
    snprintf(folder, sizeof folder, "/proc/%d/fd", (int)pid);
    if (fstat(fd, &file) || may_be(&file, folder, *hint))
        return false;
    vp_descriptors its = {0};
    bool closed = list_descriptors(folder, false, &its);
    for (size_t i = 0; closed && i < its.count; i++) {
        *hint = its.items[i];
        closed = !may_be(&file, folder, *hint);
    }
    vp_array_free(&its);
    return closed;
}
