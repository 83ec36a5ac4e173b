/* Linux in the part of macOS or FreeBSD, so that the POSIX back end can be run and tested on it. */
#include "platform/portable/kernel.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/linux/proc.h"
#include "platform/posix/descriptors.h"
#include "platform/posix/time.h"
#include "platform/threads.h"

uint64_t vp_thread_id(void) {
    return (uint64_t)syscall(SYS_gettid);
}

bool vp_kernel_is_main_thread(void) {
    return vp_thread_id() == (uint64_t)getpid();
}

void vp_kernel_threads(void (*found)(uint64_t tid, void *context), void *context) {
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            found(strtoull(entry->d_name, NULL, 10), context);
    closedir(folder);
}

enum { STATUS_SIZE = 128 };

/* Reads "TID (NAME) STATE ...", and gives the end of the name or NULL. */
static char *read_status(uint64_t tid, char text[STATUS_SIZE]) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%" PRIu64 "/stat", tid);
    vp_read_proc(path, text, STATUS_SIZE);
    return strrchr(text, ')');
}

static bool is_in_state(uint64_t tid, char state) {
    char text[STATUS_SIZE];
    const char *name_end = read_status(tid, text);
    return name_end && name_end[1] && name_end[2] == state;
}

bool vp_kernel_thread_runs(uint64_t tid) {
    return is_in_state(tid, 'R');
}

/* Linux alone keeps a first thread that has exited. A handler asks only about its own thread. */
uint64_t vp_thread_cpu_ns(uint64_t tid) {
    if (tid == (uint64_t)getpid() && tid != vp_thread_id() && is_in_state(tid, 'Z'))
        return 0;
    return vp_read_clock(vp_thread_clock(tid, VP_CPU_EXACT));
}

void vp_thread_name(uint64_t tid, char name[VP_THREAD_NAME_SIZE]) {
    char text[STATUS_SIZE];
    const char *end = read_status(tid, text), *start = strchr(text, '(');
    if (start && end)
        snprintf(name, VP_THREAD_NAME_SIZE, "%.*s", (int)(end - start - 1), start + 1);
}

bool vp_kernel_interrupt(uint64_t tid, int signal) {
    return !syscall(SYS_tgkill, getpid(), (pid_t)tid, signal);
}

void vp_descriptor_path(int fd, char *path, size_t capacity) {
    char link[32], found[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (realpath(link, found))
        snprintf(path, capacity, "%s", found);
}
