#include "platform/perf_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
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

static int open_signalling(uint64_t tid, int signal, uint64_t period_ns) {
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

static void unmap(vp_perf_clock *clock) {
    if (clock->page)
        munmap(clock->page, (size_t)getpagesize());
    clock->page = NULL;
}

/* A mapping keeps a clock running as a descriptor does, but the program cannot close it and a fork
 * does not copy it. It takes no ioctl, so a change takes a new clock. The old stays if that fails.
 */
static bool map_anew(vp_perf_clock *clock) {
    int fd = open_signalling(clock->tid, clock->signal, clock->period_ns);
    if (fd < 0)
        return false;
    void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    if (page != MAP_FAILED) {
        unmap(clock);
        clock->page = page;
        ioctl(fd, VP_PERF_IOCTL_ENABLE, 0);
    }
    close(fd);
    return page != MAP_FAILED;
}

bool vp_perf_clock_open(vp_perf_clock *clock, uint64_t tid, bool is_own, int signal,
                        uint64_t period_ns) {
    int fd = is_own ? -1 : open_signalling(tid, signal, period_ns);
    *clock = (vp_perf_clock){tid, signal, period_ns, fd};
    if (is_own ? map_anew(clock) : fd >= 0 && !ioctl(fd, VP_PERF_IOCTL_ENABLE, 0))
        return true;
    vp_perf_clock_close(clock);
    return false;
}

void vp_perf_clock_set_period(vp_perf_clock *clock, uint64_t period_ns) {
    clock->period_ns = period_ns;
    if (clock->fd >= 0)
        ioctl(clock->fd, VP_PERF_IOCTL_PERIOD, &period_ns);
    else if (clock->page)
        map_anew(clock);
}

void vp_perf_clock_close(vp_perf_clock *clock) {
    if (clock->fd >= 0)
        close(clock->fd);
    unmap(clock);
    *clock = (vp_perf_clock){.fd = -1};
}

vp_switches vp_own_thread_switches(uint64_t tid) {
    char status[4096];
    vp_proc_read_thread(tid, "status", status, sizeof status);
    return vp_proc_parse_switches(status);
}
