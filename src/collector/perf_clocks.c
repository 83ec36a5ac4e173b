#include "collector/perf_clocks.h"

#include "collector/collector.h"
#include "collector/pacing.h"
#include "platform/perf_clock.h"

/* A thread is tuned soon after it gets its clock, and then about three times a second. */
#define FIRST_TUNING_INTERVAL_NS (20 * VP_MILLISECOND)
enum { TUNING_DOUBLINGS = 4 };

/* Up to an eighth off, and never exact, so that the clock cannot stay in step with a periodic
 * program. The range must be wide, since each interrupt delays the program and so pulls a loop of
 * nearly the same period into step. */
static uint64_t varied_period_ns(uint64_t period_ns, uint64_t seed) {
    uint64_t random = vp_hash(seed);
    uint64_t offset = period_ns / 200 + (random >> 1) % (period_ns * 24 / 200);
    return random & 1 ? period_ns + offset : period_ns - offset;
}

void vp_perf_publish(vp_tracked_process *process, vp_tracked_thread *thread) {
    const vp_shared *shared = &process->target->shared;
    uint64_t tid = thread->reach.tid;
    if (thread->reach.slot >= shared->capacity.threads)
        return;
    /* The slot may have passed to another thread. */
    vp_thread_status *status = &shared->threads[thread->reach.slot];
    if (thread->perf.is_on) {
        atomic_store(&status->perf_period_ns, thread->perf.clock.period_ns);
        atomic_store(&status->perf_tid, tid);
    } else {
        atomic_compare_exchange_strong(&status->perf_tid, &tid, 0);
    }
}

static void count_clocks(vp_tracked_process *process, int change) {
    process->perf_clocks += (unsigned)change;
    atomic_store(&process->target->shared.header->perf_clocks, process->perf_clocks);
}

void vp_perf_stop(vp_tracked_process *process, vp_tracked_thread *thread) {
    if (!thread->perf.is_on)
        return;
    thread->perf.is_on = false;
    vp_perf_publish(process, thread);
    if (thread->perf.clock.tid)
        vp_perf_clock_close(&thread->perf.clock);
    count_clocks(process, -1);
}

void vp_perf_follow(vp_tracked_process *process, bool has_changed) {
    int signal = atomic_load(&process->target->shared.header->signal);
    if (signal == process->signal && !has_changed)
        return;
    process->signal = signal;
    for (size_t i = 0; i < process->threads.count; i++) {
        vp_tracked_thread *thread = process->threads.items[i];
        vp_perf_stop(process, thread);
        thread->perf.due_ns = thread->pacing.compared_cpu_ns = 0;
    }
}

static bool may_use_perf(const vp_tracked_process *process) {
    return process->collector->flags & VP_PERF_IS_ALLOWED;
}

/* The recorder changes its signal and then looks at the count. We do the two in the other order, so
 * at least one of us notices the other. */
static void start(vp_tracked_process *process, vp_tracked_thread *thread) {
    uint64_t period_ns = varied_period_ns(process->collector->period_ns, thread->seen_ns);
    count_clocks(process, 1);
    vp_perf_follow(process, false);
    thread->perf.is_on = !may_use_perf(process) ||
                         vp_perf_clock_open(&thread->perf.clock, thread->reach.outer_id,
                                            !process->target->source, process->signal, period_ns);
    if (thread->perf.is_on)
        vp_perf_publish(process, thread);
    else
        count_clocks(process, -1);
}

/* A change restarts the clock, which adds noise, so it comes only after many periods. */
static void vary_period(vp_tracked_process *process, vp_tracked_thread *thread) {
    enum { FEWEST_PERIODS = 24 };
    vp_perf_state *perf = &thread->perf;
    uint64_t period_ns = process->collector->period_ns;
    if (thread->cpu_ns < perf->varied_cpu_ns + FEWEST_PERIODS * period_ns)
        return;
    perf->varied_cpu_ns = thread->cpu_ns;
    vp_perf_clock_set_period(&perf->clock, varied_period_ns(period_ns, thread->seen_ns));
    vp_perf_publish(process, thread);
}

/* The kernel sets a hardware timer each time that a thread with a perf clock gets or leaves a CPU.
 * A few such turns cost as much as an interrupt, and can make a hand-over several times as slow.
 * One that only computes keeps its rate, however often other programs push it aside, and one that
 * the tick misjudges keeps it for as long as it would have at first. */
static bool is_often_switched(vp_tracked_process *process, vp_tracked_thread *thread) {
    enum { FEWEST_TURNS = 48, MOST_TURNS_A_PERIOD = 4, MOST_TURNS_A_SLEEP = 16 };
    vp_perf_state *perf = &thread->perf;
    vp_switches now = process->target->methods->thread_switches(process->target, &thread->reach);
    uint64_t sleeps = now.sleeps - perf->switches.sleeps;
    uint64_t turns = sleeps + now.preemptions - perf->switches.preemptions;
    uint64_t cpu_ns = thread->cpu_ns - perf->cpu_ns;
    uint64_t period_ns = vp_keeps_step(process, thread) ? process->collector->first_period_ns
                                                        : process->collector->period_ns;
    perf->switches = now;
    perf->cpu_ns = thread->cpu_ns;
    /* At a low rate, the turns would be most of the cost. */
    uint64_t most_turns = period_ns > process->target->clock.tick_ns ? 2 : MOST_TURNS_A_PERIOD;
    return turns >= FEWEST_TURNS && turns <= MOST_TURNS_A_SLEEP * sleeps &&
           turns * period_ns > most_turns * cpu_ns;
}

void vp_perf_tune(vp_tracked_process *process, vp_tracked_thread *thread, bool is_overdue) {
    const vp_clock_kind *kind = &process->target->clock;
    vp_perf_state *perf = &thread->perf;
    uint64_t period_ns = process->collector->period_ns;
    /* Most threads of a large pool never run for long enough to repay a clock. */
    uint64_t least_ns = period_ns < kind->tick_ns || kind->no_timer ? period_ns : 5 * period_ns;
    bool may_pause =
        process->collector->interrupt_from_outside && !thread->timed.call.must_not_pause;
    bool is_paced = thread->pacing.is_paced && (may_use_perf(process) || may_pause);
    if (!kind->perf && !is_paced)
        vp_perf_stop(process, thread);
    /* A clock of this process's own is dear to change, and waits for a tuning. */
    if (perf->clock.tid && process->target->source)
        vary_period(process, thread);
    if (!(kind->perf || is_paced) || thread->seen_ns < perf->due_ns || thread->cpu_ns < least_ns)
        return;
    perf->due_ns = thread->seen_ns + (FIRST_TUNING_INTERVAL_NS << perf->tunings);
    perf->tunings += perf->tunings < TUNING_DOUBLINGS;
    /* If the handler is silent, the program may have taken the signal and be getting ours. */
    bool is_silent = is_overdue && thread->reach.slot != VP_NO_SLOT;
    bool on = kind->no_timer || is_paced ||
              (!is_often_switched(process, thread) && (!is_silent || thread->pacing.is_misjudged));
    /* Even one that is only disabled slows each of its thread's turns. */
    if (!on)
        vp_perf_stop(process, thread);
    else if (!perf->is_on)
        start(process, thread);
    else if (perf->clock.tid)
        vary_period(process, thread);
}
