#include "platform/posix/children.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/linux/proc.h"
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

static void add_descriptor(uint64_t fd, void *descriptors) {
    (void)vp_array_push((vp_descriptors *)descriptors, (int)fd);
}

bool vp_list_descriptors(vp_descriptors *descriptors) {
    bool listed = vp_proc_list(AT_FDCWD, "/proc/self/fd", add_descriptor, descriptors);
    /* One of them was the listing's own. */
    size_t kept = 0;
    for (size_t i = 0; i < descriptors->count; i++)
        if (fcntl(descriptors->items[i], F_GETFD) >= 0)
            descriptors->items[kept++] = descriptors->items[i];
    descriptors->count = kept;
    return listed;
}

static bool is_among(int fd, const int *list, size_t count) {
    while (count && list[count - 1] != fd)
        count--;
    return count;
}

void vp_close_descriptors_but(const int *kept, size_t count) {
    /* Before Linux 5.9, each number has to be tried, and the limit can be in the billions. */
    enum { MOST_TRIED = 4096 };
    int last = STDERR_FILENO;
    for (size_t i = 0; i < count; i++)
        last = VP_MAX(last, kept[i]);
    if (syscall(VP_SYS_CLOSE_RANGE, last + 1U, UINT_MAX, 0U))
        last = VP_MAX(last, MOST_TRIED);
    for (int fd = 0; fd <= last; fd++)
        if (!is_among(fd, kept, count) && (close(fd), fd <= STDERR_FILENO))
            open("/dev/null", O_RDWR);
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
    bool closed = vp_proc_list(AT_FDCWD, folder, add_descriptor, &its);
    for (size_t i = 0; closed && i < its.count; i++) {
        *hint = its.items[i];
        closed = !may_be(&file, folder, *hint);
    }
    vp_array_free(&its);
    return closed;
}
