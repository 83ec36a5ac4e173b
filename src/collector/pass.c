#include "collector/pass.h"

#include "collector/steps.h"
#include "collector/stream.h"
#include "collector/tasks.h"
#include "collector/waits.h"
#include "platform/system.h"
#include "recorder/hooks.h"
#include "recorder/recording.h"

#define IDLE_NS VP_SECOND
#define LONGEST_ABSENCE_NS (40 * VP_MILLISECOND)
#define FIRST_TUNING_INTERVAL_NS (20 * VP_MILLISECOND)
enum { TUNING_DOUBLINGS = 4 };

static struct {
    uint64_t kept_up_ns;
    bool met_newcomer;
} this_round;

static void receive_sample(const vp_sample_message *message) {
    vp_thread_slot *thread = &vp_shared->threads.slots[message->thread];
    vp_id stack = vp_stream_stack(message->frames, message->depth);
    vp_id labels = vp_stream_labels(message->labels);
    if (message->state == VP_STATE_AWAITING) {
        vp_suspended_found(thread, (unsigned)message->holder, stack, labels, message->weight_ns);
        return;
    }
    if (message->state != VP_STATE_RUNNING) {
        vp_wait_found(thread, message->state, stack, labels, message->holder);
        vp_step_slept(thread, message);
        return;
    }
    if (!thread->notes.stack) {
        thread->notes.first =
            (vp_sample){.time_ns = message->time_ns, .stack = stack, .labels = labels};
        this_round.met_newcomer = true;
    }
    thread->notes.stack = stack;
    vp_step_ran(thread, message,
                (vp_sample){.time_ns = message->time_ns,
                            .weight_ns = message->weight_ns,
                            .stack = stack,
                            .labels = labels});
}

static void receive_name(const vp_thread_name_message *message) {
    vp_stream_name(&vp_shared->threads.slots[message->thread], message->name);
}

static void receive(const vp_message *message) {
    switch (message->kind) {
    case VP_MESSAGE_SAMPLE:
        receive_sample((const vp_sample_message *)message);
        break;
    case VP_MESSAGE_CODE:
        vp_codes_add(vp_stream_codes(), (const vp_code_message *)message);
        break;
    case VP_MESSAGE_CODE_GONE:
        vp_codes_retire(vp_stream_codes(), ((const vp_code_gone_message *)message)->code);
        break;
    case VP_MESSAGE_THREAD_NAME:
        receive_name((const vp_thread_name_message *)message);
        break;
    case VP_MESSAGE_CHILD_KILLED:
        vp_stream_exit(((const vp_child_killed_message *)message)->exit);
        break;
    }
}

static void refresh_name(vp_thread_slot *thread, uint64_t now) {
    vp_thread_notes *notes = &thread->notes;
    if (notes->id && now >= notes->named_ns) {
        notes->named_ns = now + VP_SECOND;
        vp_stream_rename(thread);
    }
}

/* Returns whether it has both run and waited since the last look. */
static bool look_at(vp_thread_slot *thread, vp_survey_kind kind) {
    vp_thread_notes *notes = &thread->notes;
    uint64_t cpu_ns = vp_thread_cpu_ns(thread->tid), now = vp_monotonic_ns();
    if (!cpu_ns) {
        notes->gone = true;
        if (!atomic_load(&thread->ended))
            vp_thread_settle(thread, notes->cpu_ns);
        return false;
    }
    if (atomic_load(&thread->ended))
        return false;
    if (cpu_ns != notes->cpu_ns) {
        notes->ran_ns = now;
        if (kind != VP_SURVEY_ACTIVE)
            refresh_name(thread, kind == VP_SURVEY_LAST ? UINT64_MAX - VP_SECOND : now);
        /* Most threads of a large pool never run for long enough to repay it. */
        if (kind != VP_SURVEY_LAST && now >= notes->tuned_ns &&
            cpu_ns >= vp_shared->clock.period_ns) {
            notes->tuned_ns = now + (FIRST_TUNING_INTERVAL_NS << notes->tunings);
            notes->tunings += notes->tunings < TUNING_DOUBLINGS;
            vp_clock_tune(&thread->clock);
        }
    }
    bool stirred = vp_wait_look(thread, now, cpu_ns, kind == VP_SURVEY_LAST);
    notes->seen_ns = now;
    notes->cpu_ns = cpu_ns;
    return stirred;
}

/* A thread that has run long without a sample will get none for that time. */
static void count_unsampled(vp_thread_slot *thread) {
    uint64_t read_ns = atomic_load(&thread->clock.read_ns);
    if (!atomic_load(&thread->ended) && thread->notes.cpu_ns > read_ns + vp_longest_gap_ns())
        vp_thread_settle(thread, thread->notes.cpu_ns);
}

/* When many threads end together, no new one comes to stand for the time after their last samples.
 * Their own first samples then do. */
static void claim_short_lives(vp_thread_slot *thread) {
    uint64_t tick_ns = vp_shared->clock.tick_ns;
    vp_sample first = thread->notes.first;
    if (!first.stack || atomic_load(&vp_shared->short_lives_ns) < 3 * tick_ns)
        return;
    thread->notes.first.stack = 0;
    first.time_ns = thread->notes.seen_ns;
    first.weight_ns = vp_take_short_lives(VP_MAX(tick_ns, vp_shared->clock.period_ns));
    vp_stream_sample(thread, first);
}

static void check_clocks(void) {
    if (atomic_load(&vp_shared->clock_refused))
        vp_stream_warn("the system refused a thread its clock, so that thread has no samples");
    if (!vp_clocks_intact()) {
        vp_stream_warn("the program took over SIGURG, so there are no samples from then on");
        for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));) {
            vp_clock_stop(&thread->clock);
            thread->notes.tuned_ns = UINT64_MAX;
        }
    }
}

/* A round over very many threads or tasks takes longer than a killed program may lose. */
static void keep_up(void) {
    uint64_t now = vp_monotonic_ns();
    if (now - this_round.kept_up_ns < LONGEST_ABSENCE_NS)
        return;
    this_round.kept_up_ns = now;
    vp_queue_drain(&vp_shared->queue, receive);
    vp_stream_write_out();
}

vp_survey_result vp_survey(vp_survey_kind kind) {
    vp_survey_result result = {0};
    uint64_t now = vp_monotonic_ns();
    this_round.kept_up_ns = now;
    this_round.met_newcomer = false;
    vp_waits_begin_round();
    for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));)
        if (kind != VP_SURVEY_ACTIVE || thread->notes.ran_ns + IDLE_NS > now) {
            result.stirred |= look_at(thread, kind);
            keep_up();
        }
    if (kind != VP_SURVEY_LAST)
        vp_threads_discover(false);
    if (kind == VP_SURVEY_ALL)
        check_clocks();

    uint64_t own_tid = vp_thread_id(), looked_ns = vp_thread_cpu_ns(own_tid);
    vp_suspended_survey(kind, keep_up);
    vp_stream_memory(kind != VP_SURVEY_ACTIVE);
    result.drained = vp_queue_drain(&vp_shared->queue, receive);
    result.newcomer = this_round.met_newcomer;
    vp_codes_sweep(vp_stream_codes());

    if (kind != VP_SURVEY_ACTIVE)
        vp_suspended_write();
    result.exempt_ns = vp_thread_cpu_ns(own_tid) - looked_ns;

    bool any_goes_on = false;
    for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));) {
        bool over = thread->notes.gone || kind == VP_SURVEY_LAST;
        if (over || kind == VP_SURVEY_ALL)
            vp_step_release(thread);
        vp_wait_charge(thread, over, over || kind == VP_SURVEY_ALL);
        if (over && atomic_load(&thread->ended))
            claim_short_lives(thread);
        if (thread->notes.gone) {
            if (thread->notes.id)
                vp_stream_rename(thread);
            vp_threads_remove(thread);
            continue;
        }
        if (kind == VP_SURVEY_LAST)
            count_unsampled(thread);
        any_goes_on |= !atomic_load(&thread->ended);
    }
    /* What remains is the collector, and a first thread that has exited and awaits the rest. */
    result.deserted = !any_goes_on && !vp_thread_is_starting() && vp_threads_count() <= 2;
    return result;
}
