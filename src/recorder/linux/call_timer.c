/* Runs in the signal handler. */
#include "recorder/linux/call_timer.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"
#include "platform/posix/time.h"
#include "recorder/linux/interrupt.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"

/* No thread goes to sleep and wakes again in less. */
#define QUICK_NS (2 * VP_MICROSECOND)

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

static uint64_t cpu_period_ns(const vp_call_timer *timer) {
    return VP_MIN(timer->status.period_ns, vp_interrupts.period_ns);
}

/* There is a limit, since a signal handler may have jumped out of the call. */
static bool samples_its_cpu(uint64_t duration_ns) {
    return duration_ns <= VP_SECOND;
}

bool vp_call_samples_its_cpu(void) {
    const vp_call_status *status = &vp_own_call_timer.status;
    return vp_is_in_call(status) && status->period_ns &&
           samples_its_cpu(vp_read_clock(CLOCK_MONOTONIC) - status->began_ns);
}

bool vp_has_reported_sleep(void) {
    return vp_read_clock(CLOCK_MONOTONIC) < vp_own_call_timer.slept_ns + 200 * VP_MILLISECOND;
}

bool vp_call_begin(unsigned number) {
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
        timer->cpu_ns = random_offset(timer, ~now) % cpu_period_ns(timer);
    }
    uint64_t expected_ns = timer->expected_us[number] * VP_MICROSECOND;
    timer->status.began_ns = VP_MAX(now, timer->status.ended_ns + 1);
    /* Reading the CPU clock takes a system call, so a call that is not expected to be sampled goes
     * by an earlier reading. It counts as part of the call, since the kernel may use it to run the
     * very thread that the call would have waited for. */
    timer->reading_ns = 0;
    if (!expected_ns || expected_ns >= period_ns || timer->due_in_ns < (int64_t)expected_ns ||
        now - timer->read_ns > VP_MIN(period_ns / 4, VP_MILLISECOND)) {
        timer->read_ns = now;
        timer->read_cpu_ns = vp_read_clock(CLOCK_THREAD_CPUTIME_ID);
        uint64_t taken_ns = vp_read_clock(CLOCK_MONOTONIC) - now;
        timer->reading_ns = VP_MIN(taken_ns, QUICK_NS / 2);
    }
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

/* The function's next call is expected to last at most twice as long as nine in ten recent ones. */
static void expect_more_like_it(vp_call_timer *timer, unsigned number, uint64_t duration_ns) {
    enum { SHORTEST_US = 40, CALLS_REMEMBERED = 16 };
    uint64_t before_us = timer->expected_us[number], us = 2 * duration_ns / VP_MICROSECOND;
    if (before_us)
        us = VP_MAX(before_us - before_us / CALLS_REMEMBERED, VP_MIN(us, 2 * before_us));
    timer->expected_us[number] = (uint16_t)VP_MIN(VP_MAX(us, SHORTEST_US), UINT16_MAX);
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

/* All the time off a CPU since the last reading is taken to be this call's. The arithmetic is in
 * integers, since floating point would set the program's flags. */
static uint64_t part_off_cpu(const vp_call_timer *timer, uint64_t weight_ns, uint64_t ended_ns) {
    enum { PRECISION = 1 << 20 };
    uint64_t cpu_ns = vp_read_clock(CLOCK_THREAD_CPUTIME_ID) - timer->read_cpu_ns;
    uint64_t passed_ns = ended_ns - timer->read_ns;
    /* The calls that it stands for have spent no time on a reading. */
    uint64_t call_ns = ended_ns - timer->status.began_ns;
    call_ns = VP_MAX(call_ns - VP_MIN(timer->reading_ns, call_ns), 1);
    uint64_t off_ns = VP_MIN(passed_ns - VP_MIN(cpu_ns, passed_ns), call_ns);
    uint64_t unit_ns = 1 + call_ns / PRECISION;
    return weight_ns - weight_ns * ((call_ns - off_ns) / unit_ns) / (call_ns / unit_ns);
}

/* If not, all that it has waited for since its last sample is a CPU. */
static bool has_slept(vp_call_timer *timer) {
    struct rusage usage = {0};
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    long before = timer->sleeps;
    timer->sleeps = usage.ru_nvcsw;
    timer->slept_ns = usage.ru_nvcsw != before ? timer->status.began_ns : timer->slept_ns;
    return usage.ru_nvcsw != before;
}

/* The CPU time of calls adds up until it is enough for a sample. */
static uint64_t weigh_cpu(vp_call_timer *timer, uint64_t cpu_ns) {
    uint64_t period_ns = cpu_period_ns(timer);
    if (cpu_ns >= period_ns)
        return cpu_ns;
    timer->cpu_ns += cpu_ns;
    if (timer->cpu_ns < period_ns)
        return 0;
    timer->cpu_ns -= period_ns;
    return period_ns;
}

static VP_NOINLINE void report(vp_call_timer *timer, vp_timed_call call, uint64_t weight_ns) {
    int saved_errno = errno;
    /* A sandbox may have ended the recording during the call, and forbid what follows. */
    if (atomic_load(&vp_wait_period_ns)) {
        uint64_t off_ns = part_off_cpu(timer, weight_ns, call.ended_ns);
        call.wait_ns = off_ns > weight_ns / 64 ? off_ns : 0;
        if (samples_its_cpu(call.ended_ns - call.began_ns))
            call.cpu_ns = weigh_cpu(timer, weight_ns - call.wait_ns);
    }
    vp_read_section section;
    if ((call.wait_ns || call.cpu_ns) && vp_read_section_enter(&section)) {
        call.has_slept = call.wait_ns && has_slept(timer);
        timer->rest_ns = vp_sample_call(&call);
        vp_read_section_leave(&section);
    }
    timer->read_ns = 0;
    errno = saved_errno;
}

void vp_call_end(unsigned number, const void *function, uintptr_t lock) {
    vp_call_timer *timer = &vp_own_call_timer;
    uint64_t began_ns = timer->status.began_ns, now = vp_read_clock(CLOCK_MONOTONIC);
    now = VP_MAX(now, began_ns);
    back_off(timer, number, now - began_ns);
    expect_more_like_it(timer, number, now - began_ns);
    /* A signal handler that forks leaves the child without a period. */
    uint64_t weight_ns = timer->status.period_ns ? weigh(timer, now - began_ns, now) : 0;
    if (weight_ns)
        report(timer, (vp_timed_call){began_ns, now, (uintptr_t)function, lock}, weight_ns);
    timer->status.ended_ns = now;
}
