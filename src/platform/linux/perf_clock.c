#include "platform/perf_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/linux/proc.h"
#include "platform/linux/seccomp.h"

static int open_task_clock(pid_t tid, uint64_t period_ns) {
    vp_perf_attributes attributes = {.type = VP_PERF_TYPE_SOFTWARE,
                                     .size = sizeof attributes,
                                     .config = VP_PERF_TASK_CLOCK,
                                     .sample_period = period_ns,
                                     .flags = VP_PERF_DISABLED | VP_PERF_USER_MODE_ONLY |
                                              VP_PERF_REMOVE_ON_EXEC};
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, VP_PERF_CLOEXEC);
    if (fd >= 0 || errno != EINVAL)
        return fd;
    /* Before Linux 5.13 the clock outlives an exec until we close it. Its signal is ignored there.
     */
    attributes.flags &= ~VP_PERF_REMOVE_ON_EXEC;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, VP_PERF_CLOEXEC);
}

/* Permission is checked before the thread is looked up, and a failed call costs nothing. */
static bool try_to_open(void) {
    return open_task_clock(INT_MAX, VP_SHORTEST_PERF_PERIOD_NS) < 0 && errno == ESRCH;
}

bool vp_perf_clock_is_allowed(void) {
    return vp_try_under_seccomp(try_to_open);
}

int vp_perf_clock_open(uint64_t tid, int signal, uint64_t period_ns) {
    /* The process has chosen the signal, and must not be able to choose one that does harm. */
    int fd = tid && (signal == SIGURG || signal == SIGWINCH)
                 ? open_task_clock((pid_t)tid, period_ns)
                 : -1;
    if (fd < 0 || (!fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, (pid_t)tid}) &&
                   !fcntl(fd, F_SETSIG, signal) && !fcntl(fd, F_SETFL, O_ASYNC)))
        return fd;
    close(fd);
    return -1;
}

void vp_perf_clock_set_period(int clock, uint64_t period_ns) {
    ioctl(clock, VP_PERF_IOCTL_PERIOD, &period_ns);
}

void vp_perf_clock_enable(int clock, bool enabled) {
    ioctl(clock, enabled ? VP_PERF_IOCTL_ENABLE : VP_PERF_IOCTL_DISABLE, 0);
}

void vp_perf_clock_close(int clock) {
    close(clock);
}

vp_switches vp_own_thread_switches(uint64_t tid) {
    char status[4096];
    vp_proc_read_thread(tid, "status", status, sizeof status);
    return vp_proc_parse_switches(status);
}
