#include "collector/pacing.h"

#include "collector/collector.h"

/* A wake that comes at the same point of a tick as a recent one adds to the score, and any other
 * takes more off. By chance one in four does, so this score is reached once in a million wakes. */
enum { PACED_SCORE = 10, HIGHEST_SCORE = 40, MISS_PENALTY = 2 };

void vp_pacing_note_wake(const vp_tracked_process *process, vp_tracked_thread *thread,
                         uint64_t time_ns) {
    vp_pacing *pacing = &thread->pacing;
    uint64_t tick_ns = VP_MAX(process->target->clock.tick_ns, 1), near_ns = tick_ns / 64;
    bool is_in_step = false;
    for (size_t i = 0; i < VP_COUNT(pacing->wakes_ns); i++)
        is_in_step |= (time_ns - pacing->wakes_ns[i] + near_ns) % tick_ns < 2 * near_ns &&
                      time_ns - pacing->wakes_ns[i] > tick_ns / 2;
    pacing->wakes_ns[pacing->wake_count++ % VP_COUNT(pacing->wakes_ns)] = time_ns;
    pacing->score = is_in_step ? VP_MIN(pacing->score + 1, HIGHEST_SCORE)
                               : VP_MAX(pacing->score - MISS_PENALTY, 0);
}

/* On a crowded machine, the scheduler's turns leave a thread no beat to keep. And one that sleeps
 * thousands of times a second is handing work over, which a perf clock would slow. */
static bool can_keep_a_beat(vp_tracked_process *process, vp_tracked_thread *thread) {
    const uint64_t shortest_beat_ns = 400 * VP_MICROSECOND;
    vp_target *target = process->target;
    vp_thread_totals before = thread->pacing.checked;
    vp_thread_totals now = {thread->seen_ns, thread->cpu_ns,
                            target->methods->thread_delay_ns(target, &thread->reach),
                            target->methods->thread_switches(target, &thread->reach).sleeps};
    thread->pacing.checked = now;
    return 2 * (now.delay_ns - before.delay_ns) < now.cpu_ns - before.cpu_ns &&
           (now.sleeps - before.sleeps) * shortest_beat_ns <
               now.time_ns - VP_MAX(before.time_ns, thread->born_ns);
}

bool vp_pacing_update(vp_tracked_process *process, vp_tracked_thread *thread) {
    /* Only a loop that spins until a moment comes reads the clock so often. */
    const uint64_t spinning_ns = VP_MICROSECOND, lasts_ns = VP_SECOND;
    vp_pacing *pacing = &thread->pacing;
    uint64_t cpu_ns = thread->cpu_ns - pacing->cpu_ns;
    if (cpu_ns < 2 * process->target->clock.tick_ns)
        return false;
    uint64_t reads = thread->timed.call.clock_reads - pacing->clock_reads;
    pacing->cpu_ns = thread->cpu_ns;
    pacing->clock_reads = thread->timed.call.clock_reads;
    /* The counts are dear to read, so a verdict stands for half of its term. */
    if ((pacing->score >= PACED_SCORE || reads > cpu_ns / spinning_ns) &&
        thread->seen_ns + lasts_ns / 2 > pacing->until_ns && can_keep_a_beat(process, thread))
        pacing->until_ns = thread->seen_ns + lasts_ns;
    bool was_paced = pacing->is_paced;
    pacing->is_paced = thread->seen_ns < pacing->until_ns;
    return pacing->is_paced != was_paced;
}

void vp_pacing_note_sample(vp_tracked_thread *thread, uint64_t weight_ns, bool is_of_call) {
    if (is_of_call)
        thread->pacing.in_calls_ns += weight_ns;
    else
        thread->pacing.interrupts++;
}

/* A thread that keeps step tends to get far more or fewer samples than its CPU time calls for. The
 * limit is five standard errors, and a quarter. */
bool vp_keeps_step(const vp_tracked_process *process, vp_tracked_thread *thread) {
    enum { FEWEST_SAMPLES = 40 };
    vp_pacing *pacing = &thread->pacing;
    uint64_t period_ns = VP_MAX(process->collector->period_ns, process->target->clock.tick_ns);
    double due =
        ((double)(thread->cpu_ns - pacing->compared_cpu_ns) - (double)pacing->in_calls_ns) /
        (double)period_ns;
    double excess = (double)pacing->interrupts - due;
    if (!thread->perf.is_on && pacing->compared_cpu_ns && due >= FEWEST_SAMPLES)
        pacing->is_misjudged |= excess * excess > VP_MAX(25 * due, due * due / 16);
    if (thread->perf.is_on || !pacing->compared_cpu_ns || due >= 25 * FEWEST_SAMPLES) {
        pacing->compared_cpu_ns = thread->cpu_ns;
        pacing->interrupts = pacing->in_calls_ns = 0;
    }
    return pacing->is_misjudged || pacing->is_paced;
}
