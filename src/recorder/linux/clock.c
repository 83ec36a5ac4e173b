/* Every thread has a CPU timer, which needs no descriptor and fires on the kernel's tick. A busy
 * thread also gets a perf task clock, if the period is shorter than a tick and perf is allowed. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"
#include "platform/linux/kernel.h"
#include "platform/linux/proc.h"
#include "platform/output.h"
#include "platform/posix/time.h"
#include "platform/system.h"
#include "platform/threads.h"
#include "recorder/linux/interrupt.h"

/* An interrupt can cost half of this in a virtual machine, and the program must make progress. */
#define SHORTEST_PERIOD_NS (100 * VP_MICROSECOND)

static bool use_perf;

/* Up to 2% off, and never exact, so that the clock cannot stay in step with a periodic program. */
static uint64_t varied_period_ns(void) {
    uint64_t random = vp_hash(vp_monotonic_ns()), period = vp_interrupts.period_ns;
    uint64_t offset = period / 200 + (random >> 1) % (period * 3 / 200);
    return random & 1 ? period + offset : period - offset;
}

static int open_task_clock(pid_t tid) {
    vp_perf_attributes attributes = {.type = VP_PERF_TYPE_SOFTWARE,
                                     .size = sizeof attributes,
                                     .config = VP_PERF_TASK_CLOCK,
                                     .sample_period = varied_period_ns(),
                                     .disabled = 1,
                                     .exclude_kernel = 1,
                                     .exclude_hypervisor = 1};
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, VP_PERF_CLOEXEC);
}

/* Permission is checked before the thread is looked up, and a failed call costs nothing. */
static bool perf_is_allowed(void) {
    return open_task_clock(INT_MAX) < 0 && errno == ESRCH;
}

bool vp_clocks_begin(uint64_t asked_period_ns, vp_clock_kind *kind, vp_error *error) {
    struct timespec resolution = {0, 10 * VP_MILLISECOND};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    uint64_t tick = vp_interrupts.tick_ns = VP_MAX((uint64_t)resolution.tv_nsec, VP_MILLISECOND);
    vp_interrupts.period_ns = VP_MAX(asked_period_ns, SHORTEST_PERIOD_NS);
    use_perf = asked_period_ns < tick && vp_descriptors_are_private() && perf_is_allowed();
    if (!use_perf)
        vp_interrupts.period_ns = VP_MAX(asked_period_ns, tick);
    *kind = (vp_clock_kind){use_perf ? "perf" : "cpu-timer", vp_interrupts.period_ns, tick};
    return vp_signal_take() || vp_fail_system(error, "cannot handle SIGURG");
}

void vp_clocks_end(void) {
    vp_signal_give_back();
}

bool vp_clocks_intact(void) {
    return vp_signal_is_ours();
}

bool vp_clock_start(vp_clock *clock, uint64_t tid, uint32_t token, uint64_t from_ns) {
    clock->tid = tid;
    clock->token = token;
    atomic_store(&clock->read_ns, from_ns);
    if (from_ns)
        clock->system_ticks_ns = vp_read_clock(vp_thread_clock(tid, VP_CPU_TICKS)) -
                                 vp_read_clock(vp_thread_clock(tid, VP_CPU_USER_TICKS));
    struct {
        uint64_t value;
        int signal, notify, tid, padding[11];
    } event = {VP_TIMER_MARK << 32 | token, VP_SIGNAL, SIGEV_THREAD_ID, (int)tid};
    int timer;
    if (syscall(SYS_timer_create, vp_thread_clock(tid, VP_CPU_EXACT), &event, &timer))
        return false;
    clock->timer = timer + 1;
    /* Due at the first tick that finds it running, which is all a short thread will ever see. It
     * must not be due at once: the kernel would then signal a thread that sleeps. Beside the fast
     * timer it is due at every tick. */
    struct itimerspec due = {
        .it_value = vp_timespec(20 * VP_MICROSECOND),
        .it_interval = vp_timespec(use_perf ? vp_interrupts.tick_ns / 8 : varied_period_ns())};
    return !syscall(SYS_timer_settime, timer, 0, &due, NULL);
}

static void start_fast_timer(vp_clock *clock) {
    int fd = open_task_clock((pid_t)clock->tid);
    if (fd < 0)
        return;
    if (fd < VP_MAX_FAST_FD) {
        atomic_store(&vp_interrupts.token_of_fd[fd], clock->token);
        struct f_owner_ex owner = {F_OWNER_TID, (pid_t)clock->tid};
        if (!fcntl(fd, F_SETOWN_EX, &owner) && !fcntl(fd, F_SETSIG, VP_SIGNAL) &&
            !fcntl(fd, F_SETFL, O_ASYNC) && !ioctl(fd, VP_PERF_IOCTL_ENABLE, 0)) {
            clock->fast_timer = fd + 1;
            atomic_store(&clock->fast, true);
            return;
        }
    }
    close(fd);
}

/* Gives how much the count under `key` has grown since `*before`, and keeps it there. */
static uint64_t growth(const char *status, const char *key, uint64_t *before) {
    const char *line = strstr(status, key);
    uint64_t grown = line ? strtoull(line + strlen(key), NULL, 10) - *before : 0;
    *before += grown;
    return grown;
}

/* The kernel sets a hardware timer each time that a thread with a fast timer gets or leaves a CPU.
 * A few such turns cost as much as an interrupt, and can make a hand-over several times as slow.
 * One that only computes keeps its rate, however often other programs push it aside. */
static bool is_often_switched(vp_clock *clock) {
    enum { FEWEST_TURNS = 64, MOST_TURNS_A_PERIOD = 4, MOST_TURNS_A_SLEEP = 16 };
    char status[4096];
    vp_proc_read_thread(clock->tid, "status", status, sizeof status);
    uint64_t sleeps = growth(status, "\nvoluntary_ctxt_switches:", &clock->tuned_sleeps);
    uint64_t turns =
        sleeps + growth(status, "\nnonvoluntary_ctxt_switches:", &clock->tuned_preemptions);
    uint64_t cpu_ns = vp_thread_cpu_ns(clock->tid) - clock->tuned_cpu_ns;
    clock->tuned_cpu_ns += cpu_ns;
    return turns >= FEWEST_TURNS && turns <= MOST_TURNS_A_SLEEP * sleeps &&
           turns * vp_interrupts.period_ns > MOST_TURNS_A_PERIOD * cpu_ns;
}

void vp_clock_tune(vp_clock *clock) {
    if (!clock->fast_timer) {
        if (use_perf)
            start_fast_timer(clock);
        return;
    }
    int fd = (int)clock->fast_timer - 1;
    bool fast = !is_often_switched(clock);
    uint64_t period = varied_period_ns();
    if (fast)
        ioctl(fd, VP_PERF_IOCTL_PERIOD, &period);
    if (atomic_exchange(&clock->fast, fast) != fast)
        ioctl(fd, fast ? VP_PERF_IOCTL_ENABLE : VP_PERF_IOCTL_DISABLE, 0);
}

void vp_clock_stop(vp_clock *clock) {
    if (clock->timer)
        syscall(SYS_timer_delete, (int)clock->timer - 1);
    if (clock->fast_timer)
        close((int)clock->fast_timer - 1);
    clock->timer = clock->fast_timer = 0;
}
