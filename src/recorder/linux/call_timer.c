/* Runs in the signal handler. */
#include "recorder/linux/call_timer.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"
#include "platform/posix/time.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"

/* No thread goes to sleep and wakes again in less. */
#define QUICK_NS (2 * VP_MICROSECOND)
/* In a longer wait, the CPU time of the call itself hardly matters. */
#define SHORT_NS ((int64_t)(40 * VP_MICROSECOND))

VMPROF_THREAD_LOCAL_ vp_call_timer vp_own_call_timer;

void vp_time_calls(uint64_t period_ns) {
    vp_call_timer *timer = &vp_own_call_timer;
    /* A forked child has a CPU clock of its own, and must not draw what its siblings draw. */
    timer->read_ns = timer->status.period_ns = 0;
    vp_recorder->shared.header->call_status_offset = (uintptr_t)&timer->status - vp_thread_handle();
    atomic_store(&vp_wait_period_ns, VP_MAX(period_ns, VP_SHORTEST_WAIT_PERIOD_NS));
}

static uint64_t random_offset(const vp_call_timer *timer, uint64_t seed) {
    return vp_hash(seed ^ (uintptr_t)timer) % timer->status.period_ns;
}

bool vp_call_begin(void) {
    vp_call_timer *timer = &vp_own_call_timer;
    uint64_t period_ns = atomic_load_explicit(&vp_wait_period_ns, memory_order_relaxed);
    /* A signal handler's call belongs to the one that it interrupted, further up the stack. But a
     * handler may also have jumped out of that one. */
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (!period_ns || (vp_is_in_call(&timer->status) && frame < timer->frame))
        return false;
    timer->frame = frame;
    uint64_t now = vp_read_clock(CLOCK_MONOTONIC);
    period_ns = VP_MAX(period_ns, timer->rest_ns);
    if (period_ns != timer->status.period_ns) {
        timer->status.period_ns = period_ns;
        timer->offset_ns = random_offset(timer, now);
        timer->due_in_ns = (int64_t)timer->offset_ns;
    }
    /* Reading the CPU clock takes a system call, so most calls go by an earlier reading. */
    if (timer->due_in_ns < SHORT_NS ||
        now - timer->read_ns > VP_MIN(period_ns / 4, VP_MILLISECOND)) {
        timer->read_cpu_ns = vp_read_clock(CLOCK_THREAD_CPUTIME_ID);
        now = timer->read_ns = vp_read_clock(CLOCK_MONOTONIC);
        timer->in_calls_ns = 0;
    }
    timer->status.began_ns = VP_MAX(now, timer->status.ended_ns + 1);
    return true;
}

/* A loop of calls that never wait must not pay for their timing. The longer it has gone on, the
 * more of them are left out, and a wait among those is left to the collector's polls. */
static void back_off(vp_call_timer *timer, unsigned number, uint64_t duration_ns) {
    enum { FEWEST_QUICK_CALLS = 16, MOST_UNTIMED_CALLS = 100 };
    uint8_t *quick = &timer->quick_calls[number];
    *quick =
        duration_ns < QUICK_NS ? *quick + (*quick < FEWEST_QUICK_CALLS + MOST_UNTIMED_CALLS) : 0;
    if (*quick > FEWEST_QUICK_CALLS)
        timer->untimed_calls[number] = *quick - FEWEST_QUICK_CALLS;
}

/* A call that lasted a period or more stands for itself. A shorter one stands for a period, with a
 * chance in proportion to its length. */
static uint64_t weigh(vp_call_timer *timer, uint64_t duration_ns, uint64_t now) {
    uint64_t period_ns = timer->status.period_ns, weight_ns = 0;
    if (duration_ns >= period_ns)
        return duration_ns;
    for (timer->due_in_ns -= (int64_t)duration_ns; timer->due_in_ns < 0; weight_ns += period_ns) {
        timer->due_in_ns += (int64_t)(period_ns - timer->offset_ns);
        timer->offset_ns = random_offset(timer, now + weight_ns);
        timer->due_in_ns += (int64_t)timer->offset_ns;
    }
    return weight_ns;
}

/* Samples on a CPU stand for the rest of the time in calls. The arithmetic is in integers, since
 * floating point would set the program's flags. */
static uint64_t part_off_cpu(const vp_call_timer *timer, uint64_t weight_ns, uint64_t now) {
    enum { PRECISION = 1 << 20 };
    uint64_t cpu_ns = vp_read_clock(CLOCK_THREAD_CPUTIME_ID) - timer->read_cpu_ns;
    uint64_t passed_ns = now - timer->read_ns, in_calls_ns = VP_MAX(timer->in_calls_ns, 1);
    uint64_t off_ns = VP_MIN(passed_ns - VP_MIN(cpu_ns, passed_ns), in_calls_ns);
    uint64_t unit_ns = 1 + in_calls_ns / PRECISION;
    return weight_ns - weight_ns * ((in_calls_ns - off_ns) / unit_ns) / (in_calls_ns / unit_ns);
}

/* If not, all that it has waited for since its last sample is a CPU. */
static bool has_slept(vp_call_timer *timer) {
    struct rusage usage = {0};
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    long before = timer->sleeps;
    timer->sleeps = usage.ru_nvcsw;
    return usage.ru_nvcsw != before;
}

static VP_NOINLINE void report(vp_call_timer *timer, vp_timed_wait wait) {
    int saved_errno = errno;
    /* A sandbox may have ended the recording during the call, and forbid what follows. */
    uint64_t off_ns =
        atomic_load(&vp_wait_period_ns) ? part_off_cpu(timer, wait.weight_ns, wait.ended_ns) : 0;
    vp_read_section section;
    if (off_ns > wait.weight_ns / 64 && vp_read_section_enter(&section)) {
        wait.weight_ns = off_ns;
        wait.has_slept = has_slept(timer);
        timer->rest_ns = vp_sample_wait(&wait);
        vp_read_section_leave(&section);
    }
    timer->read_ns = 0;
    errno = saved_errno;
}

void vp_call_end(unsigned number, const void *function, uintptr_t lock) {
    vp_call_timer *timer = &vp_own_call_timer;
    uint64_t began_ns = timer->status.began_ns, now = vp_read_clock(CLOCK_MONOTONIC);
    now = VP_MAX(now, began_ns);
    timer->in_calls_ns += now - began_ns;
    back_off(timer, number, now - began_ns);
    /* A signal handler that forks leaves the child without a period. */
    uint64_t weight_ns = timer->status.period_ns ? weigh(timer, now - began_ns, now) : 0;
    if (weight_ns)
        report(timer, (vp_timed_wait){began_ns, now, weight_ns, (uintptr_t)function, lock});
    timer->status.ended_ns = now;
}
