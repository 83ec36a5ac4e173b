#include "collector/waits.h"

#include "collector/collector.h"
#include "collector/delays.h"
#include "collector/holders.h"
#include "collector/sleepers.h"
#include "collector/steps.h"
#include "collector/timed_waits.h"
#include "platform/system.h"

/* After a wait that no poll saw, more are expected for this long. */
#define MISSES_LAST_NS (500 * VP_MILLISECOND)
/* A thread that ends younger than this may well have had no poll. */
#define SHORT_LIFE_NS (100 * VP_MILLISECOND)

/* Whether polls are only a sample of the thread's waits. A clock that moves in coarse steps cannot
 * tell which waits were missed. */
static bool is_sampled(const vp_tracked_process *process, const vp_tracked_thread *thread,
                       uint64_t now_ns) {
    return !process->target->clock.coarse &&
           (now_ns < thread->misses_until_ns || vp_reports_waits(thread, now_ns) ||
            (now_ns < thread->born_ns + SHORT_LIFE_NS &&
             now_ns < process->collector->short_lives_until_ns));
}

/* Weights add up to the time off a CPU only on average. The difference is spread over about so many
 * of the sightings that follow. Brief waits take more of it, since a thread that is waking no
 * longer looks asleep, and that is much of their time. */
typedef enum { USUAL_WAITS = 32, BRIEF_WAITS = 3 } spread;

/* What a sighting stands for on either side of it: half the gap to the poll there. */
static uint64_t take_sampled_time(vp_tracked_thread *thread, uint64_t gap_ns, spread sightings) {
    int64_t half_ns = (int64_t)gap_ns / 2, extra_ns = thread->unseen_ns / (2 * (int64_t)sightings);
    int64_t ns = half_ns + VP_MIN(VP_MAX(extra_ns, -half_ns * 7 / 8),
                                  sightings == BRIEF_WAITS ? 8 * half_ns : half_ns);
    thread->unseen_ns -= ns;
    return (uint64_t)ns;
}

static uint64_t take_off_time(vp_tracked_thread *thread, int64_t wanted_ns) {
    int64_t taken_ns = VP_MAX(VP_MIN(wanted_ns, thread->off_ns), 0);
    thread->off_ns -= taken_ns;
    thread->peak_off_ns -= taken_ns;
    return (uint64_t)taken_ns;
}

void vp_wait_spend(vp_tracked_thread *thread, uint64_t ns) {
    thread->unseen_ns -= (int64_t)(ns - take_off_time(thread, (int64_t)ns));
}

static void lengthen_wait(vp_tracked_thread *thread, uint64_t ns) {
    thread->wait.weight_ns += ns;
    thread->wait.time_ns += ns;
}

/* A thread that is stopped in a call looks like any sleeper, so we ask about those that stay. */
static bool stays_as_it_is(vp_tracked_process *process, vp_tracked_thread *thread) {
    if (!thread->has_stayed && vp_is_stopped(process, thread))
        thread->wait.state = VP_STATE_STOPPED;
    /* Only the ends of such a wait are estimates, and the first record stands for both. */
    if (!thread->wait.is_timed)
        vp_wait_write(process, thread);
    thread->has_stayed = true;
    if (thread->wait.state == VP_STATE_STOPPED)
        thread->holder = 0;
    return vp_holder_is_known(process, thread) && !process->target->clock.coarse;
}

static void note_brief_wait(vp_tracked_thread *thread, vp_sighting found, uint64_t now_ns,
                            uint64_t gap_ns) {
    if (!thread->brief.weight_ns)
        thread->brief = (vp_sample){now_ns, .state = found.state};
    thread->brief_call = found.call;
    thread->brief.weight_ns += take_sampled_time(thread, 2 * gap_ns, BRIEF_WAITS);
}

/* Whether the sighting is of a call that the thread will report itself. */
static bool is_timed(vp_tracked_process *process, const vp_tracked_thread *thread,
                     vp_sighting found) {
    const vp_call_status *call = &thread->timed.call;
    return vp_is_in_call(call) || (found.sleeps && !found.is_sent && call->began_ns &&
                                   vp_read_call_status(process, thread).began_ns != call->began_ns);
}

bool vp_wait_poll(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t now_ns,
                  uint64_t cpu_ns, bool last) {
    vp_target *target = process->target;
    if (!thread->watched || vp_sampling_is_paused(process)) {
        thread->waiting = false;
        return false;
    }
    int64_t passed_ns = (int64_t)(now_ns - thread->seen_ns),
            ran_ns = (int64_t)(cpu_ns - thread->cpu_ns);
    int64_t lag_ns = (int64_t)target->cpu_lag_ns;
    /* What earlier polls found no wait for must not go to whichever comes next. */
    if (!target->clock.coarse)
        thread->unseen_ns +=
            (int64_t)take_off_time(thread, thread->off_ns - lag_ns - VP_NOTICEABLE_NS);
    int64_t owed_ns = thread->off_ns;
    thread->off_ns = VP_MAX(owed_ns + passed_ns - ran_ns, -lag_ns);
    bool has_reported = thread->timed.unspent_ns, reports = vp_reports_waits(thread, now_ns);
    vp_wait_spend(thread, thread->timed.unspent_ns);
    thread->timed.unspent_ns = 0;
    bool was_polled = thread->waiting && !vp_is_in_call(&thread->timed.call);
    bool stayed = thread->waiting && !ran_ns, woke = was_polled && ran_ns;
    if (stayed && stays_as_it_is(process, thread))
        return false;
    thread->has_stayed = stayed;
    thread->waiting = false;
    thread->timed.call = vp_read_call_status(process, thread);
    if (ran_ns &&
        (reports || thread->off_ns + VP_MAX(thread->unseen_ns, 0) >= owed_ns + VP_NOTICEABLE_NS))
        vp_delay_charge(process, thread, now_ns, woke && ran_ns < passed_ns / 16);
    /* The thread that has asked for the last pass is waiting for us, and for nothing of its own. */
    bool is_asking = last && thread->reach.tid == atomic_load(&target->shared.header->asking_tid);
    vp_sighting found = is_asking ? (vp_sighting){0} : vp_find_asleep(process, thread, cpu_ns);
    /* While a thread runs, the lag of its clock looks like time off a CPU. */
    int64_t certain_ns = thread->off_ns - (found.sleeps ? 0 : lag_ns);
    bool ran_and_waited =
        ran_ns && certain_ns >= thread->peak_off_ns + VP_MAX(VP_NOTICEABLE_NS, passed_ns / 32);
    thread->peak_off_ns = VP_MAX(VP_MIN(thread->peak_off_ns, thread->off_ns), certain_ns);
    /* In a thread that reports most of its waits, any other is a sign of more like it. */
    bool has_missed =
        found.sleeps ? !found.is_sent || (reports && !stayed) : ran_and_waited && !woke && !reports;
    if (is_timed(process, thread, found))
        found = (vp_sighting){0};
    else if (has_missed)
        thread->misses_until_ns = process->collector->misses_until_ns = now_ns + MISSES_LAST_NS;

    ran_and_waited |= has_reported;
    stayed &= was_polled;
    if ((stayed && found.is_sent) || !is_sampled(process, thread, now_ns)) {
        /* The wait that it woke from went on for a while after the poll before. */
        if (woke)
            lengthen_wait(thread,
                          take_off_time(thread, found.sleeps || vp_is_in_call(&thread->timed.call)
                                                    ? thread->off_ns / 2
                                                    : thread->off_ns - lag_ns / 2));
        return ran_and_waited;
    }
    /* A new thread could have been met at any poll since the collector's last. */
    uint64_t gap_ns = thread->seen_ns == thread->born_ns
                          ? VP_MAX((uint64_t)passed_ns, process->collector->gap_ns)
                          : (uint64_t)passed_ns;
    if (woke || stayed)
        lengthen_wait(thread, take_sampled_time(thread, gap_ns, USUAL_WAITS));
    if (found.is_sent)
        thread->sighted_ns = take_sampled_time(thread, gap_ns, USUAL_WAITS);
    else if (found.sleeps)
        note_brief_wait(thread, found, now_ns, gap_ns);
    /* This one lasted just long enough to be read, and can stand for those that did not. */
    if (found.is_sent && !memcmp(&found.call, &thread->brief_call, sizeof found.call) &&
        found.call.module) {
        thread->sighted_ns += thread->brief.weight_ns;
        thread->brief.weight_ns = 0;
    }
    if (found.sleeps)
        thread->unseen_ns += (int64_t)take_off_time(thread, thread->off_ns);
    return ran_and_waited || found.sleeps;
}

static void write_brief_waits(vp_tracked_process *process, vp_tracked_thread *thread,
                              vp_sample place) {
    thread->brief.time_ns = VP_MIN(place.time_ns, thread->seen_ns);
    thread->brief.stack = place.stack;
    thread->brief.labels = place.labels;
    thread->brief.request = place.request;
    if (thread->brief.weight_ns && place.stack) {
        vp_stream_sample(process, thread, thread->brief);
        thread->delays.latest_wait = thread->brief;
    }
    thread->brief.weight_ns = 0;
}

/* A thread that waits that briefly spends much of its CPU time in the same call, so a sample there
 * soon comes. */
void vp_wait_ran(vp_tracked_process *process, vp_tracked_thread *thread,
                 const vp_sample_message *message, vp_sample sample) {
    enum { LONGEST_INSTRUCTION = 4 };
    const uint64_t patience_ns = 250 * VP_MILLISECOND;
    vp_raw_frame leaf = message->depth ? message->frames[message->depth - 1] : 0;
    vp_raw_frame call =
        vp_raw(VP_RAW_NATIVE, thread->brief_call.module, thread->brief_call.address);
    if (thread->brief.weight_ns &&
        (!thread->brief_call.module || call - leaf <= LONGEST_INSTRUCTION ||
         message->time_ns > thread->brief.time_ns + patience_ns))
        write_brief_waits(process, thread, sample);
}

void vp_wait_woke(vp_tracked_process *process, vp_tracked_thread *thread,
                  const vp_sample_message *message, vp_sample sample) {
    vp_wait_ran(process, thread, message, sample);
    vp_delay_note_waking(thread, sample);
}

void vp_wait_write(vp_tracked_process *process, vp_tracked_thread *thread) {
    if (thread->wait.weight_ns && thread->wait.stack)
        vp_step_write_wait(process, thread, thread->wait);
    thread->wait.weight_ns = 0;
    thread->wait.is_timed = false;
}

void vp_wait_found(vp_tracked_process *process, vp_tracked_thread *thread, vp_state state,
                   vp_sample found, uintptr_t holder) {
    vp_sample *wait = &thread->wait;
    /* One record is one stretch of time, so it ends where the thread ran. */
    if (wait->state != state || wait->stack != found.stack || wait->labels != found.labels ||
        wait->request != found.request || wait->time_ns < thread->ran_ns)
        vp_wait_write(process, thread);
    wait->state = state;
    wait->stack = found.stack;
    wait->labels = found.labels;
    wait->request = found.request;
    thread->delays.latest_wait = found;
    thread->delays.before_gap.stack = 0;
    thread->holder = holder;
    thread->waiting = true;
}

void vp_wait_end(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t end_ns,
                 uint64_t ran_ns) {
    uint64_t now = vp_monotonic_ns(), passed_ns = end_ns - VP_MIN(thread->seen_ns, end_ns);
    if (thread->waiting && vp_is_in_call(&thread->timed.call))
        vp_timed_wait_charge(thread, end_ns);
    else if (thread->waiting && is_sampled(process, thread, thread->seen_ns) &&
             (ran_ns || now < thread->born_ns + SHORT_LIFE_NS))
        lengthen_wait(thread, take_sampled_time(thread, now - thread->seen_ns, USUAL_WAITS));
    else if (thread->waiting)
        lengthen_wait(thread, passed_ns - VP_MIN(ran_ns, passed_ns));
    thread->step.asleep_until_ns += thread->waiting ? passed_ns : 0;
    thread->waiting = false;
    if (thread->watched && end_ns < thread->born_ns + SHORT_LIFE_NS &&
        !process->target->shared.header->call_status_offset) {
        process->collector->short_lives_until_ns = now + MISSES_LAST_NS;
        process->interesting_ns = now;
    }
}

void vp_wait_charge(vp_tracked_process *process, vp_tracked_thread *thread, bool over, bool write) {
    if (thread->waiting && vp_is_in_call(&thread->timed.call)) {
        vp_holder_update(process, thread);
        vp_timed_wait_charge(thread, thread->seen_ns);
    } else if (thread->waiting) {
        vp_holder_update(process, thread);
        thread->step.asleep_until_ns = thread->wait.time_ns = thread->seen_ns;
        thread->timed.written_until_ns = VP_MAX(thread->timed.written_until_ns, thread->seen_ns);
        thread->wait.weight_ns += take_off_time(thread, thread->off_ns) + thread->sighted_ns;
        thread->wait.is_timed = thread->has_stayed;
    } else if (over && process->target->clock.coarse) {
        lengthen_wait(thread, take_off_time(thread, thread->off_ns));
    }
    if (thread->waiting)
        thread->delays.known_until_ns = VP_MAX(thread->delays.known_until_ns, thread->seen_ns);
    thread->sighted_ns = 0;
    if (write || !thread->waiting)
        vp_wait_write(process, thread);
    if (over)
        write_brief_waits(process, thread,
                          (vp_sample){thread->seen_ns, .stack = thread->stack,
                                      .labels = thread->labels, .request = thread->request});
}
