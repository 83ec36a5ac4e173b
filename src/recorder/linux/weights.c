/* Runs in the signal handler. */
/* Decides which interrupts take a sample, and what each stands for.
 *
 * A sample that stood for all the time since the last one would move time from what is short or
 * early to what is long or late. So each weighs one period of the clock that took it, whatever came
 * before. The kernel's tick falls at any moment of a thread's life with the same chance, however
 * short that is. */
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"
#include "platform/linux/kernel.h"
#include "platform/posix/time.h"
#include "recorder/linux/call_timer.h"
#include "recorder/linux/interrupt.h"
#include "recorder/shared.h"

/* Reading a thread's CPU clock is a large part of the cost of a perf clock's sample. */
enum { READ_EVERY = 8 };

/* What the kernel's tick has found of the thread since the last call. */
typedef struct {
    uint64_t user_ns, system_ns;
} ticks;

static uint64_t advance(uint64_t *kept_ns, uint64_t now_ns) {
    uint64_t before_ns = *kept_ns;
    *kept_ns = VP_MAX(now_ns, before_ns);
    return *kept_ns - before_ns;
}

static ticks read_ticks(vp_clock *clock, uint64_t tid) {
    uint64_t all_ns = vp_read_clock(vp_thread_clock(tid, VP_CPU_TICKS));
    uint64_t user_ns = vp_read_clock(vp_thread_clock(tid, VP_CPU_USER_TICKS));
    return (ticks){advance(&clock->user_ticks_ns, user_ns),
                   advance(&clock->system_ticks_ns, all_ns - VP_MIN(user_ns, all_ns))};
}

void vp_clock_skip_past(vp_clock *clock) {
    read_ticks(clock, clock->tid);
}

static uint64_t random_below(const vp_clock *clock, uint64_t limit) {
    return vp_hash(vp_read_clock(CLOCK_MONOTONIC) ^ clock->tid) % limit;
}

static void read_cpu_time(vp_clock *clock) {
    uint64_t read_ns = atomic_load_explicit(&clock->read_ns, memory_order_relaxed);
    clock->owed_ns += (int64_t)advance(&read_ns, vp_read_clock(CLOCK_THREAD_CPUTIME_ID));
    atomic_store_explicit(&clock->read_ns, read_ns, memory_order_relaxed);
}

/* Samples add up to the thread's CPU time only on average. The difference is spread over about so
 * many of those that follow, which makes totals agree. Samples in the kernel take more of it,
 * unless the thread times its own waits: the OS also charges a thread for waking its CPU, where no
 * tick can find it. A thread that only
 * computes has no start or wait for time to be moved across, so it is charged what it has used
 * since its last sample, and hardly any of what is older. */
typedef enum { IN_KERNEL = 4, IN_USER_MODE = 48, COMPUTING = 128 } spread;

/* A difference that is too large to be chance is time that the clocks could not see. */
static vp_charge calibrate(vp_clock *clock, uint64_t period_ns, spread samples) {
    enum { MOST_PERIODS_OWED = 64, FEW_SLEEPS = 100 };
    int64_t weight_ns = (int64_t)period_ns;
    int64_t step_ns = (int64_t)VP_MAX(vp_interrupts.tick_ns, vp_interrupts.period_ns);
    /* On average, half of what a sample stands for is yet to come. */
    int64_t owed_ns = clock->owed_ns - weight_ns / 2;
    bool has_timer = atomic_load_explicit(&clock->timer, memory_order_relaxed);
    vp_charge charge = {period_ns};
    if (owed_ns > (has_timer ? MOST_PERIODS_OWED : 2) * step_ns + weight_ns) {
        charge.lost_ns = (uint64_t)(clock->owed_ns - weight_ns);
    } else if (weight_ns < 2 * step_ns) {
        int64_t extra_ns = owed_ns / (int64_t)samples * weight_ns / step_ns;
        /* A thread that has hardly ever slept owes nothing to its waits. */
        if (samples == COMPUTING && clock->sleeps < FEW_SLEEPS)
            extra_ns = owed_ns;
        else if (samples == COMPUTING)
            extra_ns += clock->owed_ns - clock->left_ns - weight_ns;
        charge.ns += (uint64_t)VP_MIN(VP_MAX(extra_ns, -weight_ns * 7 / 8), 4 * weight_ns);
    }
    clock->owed_ns -= (int64_t)(charge.ns + charge.lost_ns);
    clock->left_ns = clock->owed_ns;
    return charge;
}

/* The perf clock stays silent in the kernel, where its signal could cut a call short. The tick has
 * covered the time up to its first signal, which therefore stands for only the half after it. */
static vp_charge charge_perf(vp_clock *clock, uint64_t given_period_ns) {
    uint64_t period_ns =
        VP_MIN(VP_MAX(given_period_ns, vp_interrupts.period_ns / 2), 2 * vp_interrupts.period_ns);
    clock->is_paused = false;
    if (clock->perf_signals % READ_EVERY == 0)
        read_cpu_time(clock);
    /* Between readings, what is owed seems to fall. */
    int64_t unread_ns = (int64_t)(clock->perf_signals % READ_EVERY * period_ns);
    clock->owed_ns += unread_ns;
    uint64_t weight_ns = clock->perf_signals++ ? period_ns : period_ns / 2;
    /* A change of period restarts the clock, which on average was halfway to its next signal. */
    if (clock->perf_signals > 1 && period_ns != clock->perf_period_ns)
        weight_ns += clock->perf_period_ns / 2;
    clock->perf_period_ns = period_ns;
    vp_charge charge = calibrate(clock, weight_ns, IN_USER_MODE);
    clock->owed_ns -= unread_ns;
    return charge;
}

static vp_charge charge_pause(vp_clock *clock, uint32_t periods) {
    if (!periods)
        return (vp_charge){0};
    clock->is_paused = true;
    clock->perf_signals++;
    read_cpu_time(clock);
    if (vp_call_samples_its_cpu())
        return (vp_charge){0};
    return calibrate(clock, periods * vp_interrupts.period_ns, IN_USER_MODE);
}

/* At a period of more than a tick, only some ticks take a sample. They are counted from a random
 * start and in uneven steps, so that they cannot stay in step with a periodic program. */
static uint64_t thin_out(vp_clock *clock, uint64_t passed_ns) {
    uint64_t period_ns = vp_interrupts.period_ns;
    if (period_ns <= vp_interrupts.tick_ns)
        return passed_ns;
    if (!clock->due_in_ns)
        clock->due_in_ns = 1 + random_below(clock, period_ns);
    if (passed_ns < clock->due_in_ns) {
        clock->due_in_ns -= passed_ns;
        return 0;
    }
    uint64_t late_ns = passed_ns - clock->due_in_ns, periods = 1 + late_ns / period_ns;
    uint64_t step_ns = period_ns * 3 / 4 + random_below(clock, period_ns / 2);
    clock->due_in_ns = VP_MAX(step_ns, late_ns % period_ns + 1) - late_ns % period_ns;
    return periods * period_ns;
}

/* Whether the thread has not slept for its last few samples. */
static bool only_computes(vp_clock *clock) {
    enum { FEWEST_SAMPLES = 3 };
    struct rusage usage = {0};
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    if ((uint32_t)usage.ru_nvcsw != clock->sleeps)
        clock->samples_awake = 0;
    clock->sleeps = (uint32_t)usage.ru_nvcsw;
    return ++clock->samples_awake >= FEWEST_SAMPLES;
}

/* The tick's signal comes as the thread leaves the kernel, still at the call or the fault that took
 * it there. So it stands for every tick that a long call has taken. */
static vp_charge charge_tick(vp_clock *clock, bool perf_is_on) {
    uint64_t tick_ns = vp_interrupts.tick_ns;
    ticks passed = read_ticks(clock, 0);
    if (!perf_is_on)
        clock->perf_signals = 0;
    /* Only a signal that was blocked lets more than a tick or so go by in user mode. */
    if (passed.user_ns > clock->skipped_ns + 3 * tick_ns) {
        /* The count of ticks is rough, and its error must not fall on the code that follows. */
        read_cpu_time(clock);
        int64_t lost_ns = VP_MAX(clock->owed_ns, 0);
        clock->owed_ns -= lost_ns;
        clock->left_ns = clock->owed_ns;
        return (vp_charge){.lost_ns = (uint64_t)lost_ns};
    }
    bool in_kernel = passed.system_ns >= tick_ns / 2 && (!clock->skipped_ns || !passed.user_ns);
    clock->user_ticks_in_a_row = passed.system_ns ? 0 : clock->user_ticks_in_a_row + 1;
    if (clock->perf_signals && (!in_kernel || clock->is_paused))
        return (vp_charge){0};
    uint64_t period_ns = thin_out(
        clock, VP_MAX(passed.system_ns + (clock->skipped_ns ? passed.user_ns : 0), tick_ns));
    if (!period_ns)
        return (vp_charge){0};
    read_cpu_time(clock);
    clock->perf_signals += (0 - clock->perf_signals) % READ_EVERY; /* the next one reads it again */
    if (in_kernel && vp_call_samples_its_cpu())
        return (vp_charge){0};
    return calibrate(clock, period_ns,
                     !clock->perf_signals && only_computes(clock) ? COMPUTING
                     : in_kernel && !vp_has_reported_sleep()      ? IN_KERNEL
                                                                  : IN_USER_MODE);
}

vp_charge vp_clock_charge(vp_clock *clock, const vp_interrupt *interrupt) {
    /* A pause's signal merges with a tick's that is pending. Only a real perf clock has a period.
     */
    if (interrupt->from_pause || (interrupt->perf_is_on && !interrupt->perf_period_ns))
        vp_own_call_timer.pauses++;
    return interrupt->from_pause  ? charge_pause(clock, interrupt->periods)
           : interrupt->from_perf ? charge_perf(clock, interrupt->perf_period_ns)
                                  : charge_tick(clock, interrupt->perf_is_on);
}
