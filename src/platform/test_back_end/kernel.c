/* Linux in the part of macOS or FreeBSD, so that the POSIX back end can be run and tested on it. */
#include "platform/portable/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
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
    vp_proc_list(AT_FDCWD, "/proc/self/task", found, context);
}

bool vp_kernel_thread_runs(uint64_t tid) {
    return vp_proc_thread_state(tid) == 'R';
}

/* Linux alone keeps a first thread that has exited. A handler asks only about its own thread. */
uint64_t vp_thread_cpu_ns(uint64_t tid) {
    if (tid == (uint64_t)getpid() && tid != vp_thread_id() && vp_proc_thread_state(tid) == 'Z')
        return 0;
    return vp_read_clock(vp_thread_clock(tid, VP_CPU_EXACT));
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
