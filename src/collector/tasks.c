#include "collector/tasks.h"

#include "base/array.h"
#include "base/map.h"
#include "collector/stream.h"
#include "platform/system.h"
#include "recorder/recording.h"
#include "recorder/vms.h"

/* Surveys may save up their share of this much time for a burst. */
#define MOST_SAVED_NS VP_SECOND

typedef struct {
    unsigned vm;
    vp_thread_slot *thread;
    vp_id thread_id; /* tells the thread from a later one in its slot */
    vp_id stack, labels;
    uint64_t count, ns;
} tally;

static struct {
    VP_ARRAY(tally) tallies;
    vp_map places; /* by key_of(); the place plus one */
    uint64_t charged_ns, surveyed_ns, paid_ns;
    bool is_counted;
} census;

static uint64_t key_of(const tally *entry) {
    return vp_hash(vp_pair(entry->thread_id, entry->stack)) ^ entry->labels;
}

void vp_suspended_reset(bool abandon) {
    if (!abandon) {
        vp_array_free(&census.tallies);
        vp_map_free(&census.places);
    }
    memset(&census, 0, sizeof census);
    census.charged_ns = census.surveyed_ns = vp_monotonic_ns();
}

static void charge_until(uint64_t time_ns) {
    if (time_ns <= census.charged_ns)
        return;
    for (size_t i = 0; !atomic_load(&vp_pauses) && i < census.tallies.count; i++)
        census.tallies.items[i].ns += census.tallies.items[i].count * (time_ns - census.charged_ns);
    census.charged_ns = time_ns;
}

static void (*pending_work)(void);

static void yield(vp_walk *walk) {
    (void)walk;
    if (pending_work)
        pending_work();
}

static void found_tasks(vp_walk *walk, uint32_t count) {
    /* The new count must not be received before the last one is cleared. */
    pending_work = NULL;
    vp_thread_slot *thread = vp_thread_with_handle(walk->given.thread);
    vp_sample_message *sample = thread && atomic_load(&thread->watched) ? vp_walk_send(walk) : NULL;
    if (sample) {
        sample->thread = thread->clock.token;
        sample->state = VP_STATE_AWAITING;
        sample->weight_ns = count;
        for (sample->holder = 0;
             vp_walker_at(&vp_own_walkers, (unsigned)sample->holder) != walk->walker;)
            sample->holder++;
    }
}

static void survey_vm(unsigned index, bool anew, uint64_t now, void (*keep_up)(void)) {
    vp_walk *walk = &vp_shared->collectors_walk;
    pending_work = keep_up;
    vp_ring_client.yield = yield;
    vp_ring_client.found_tasks = found_tasks;
    vp_begin_walk(walk, &(vmprof_walk){0}, NULL);
    if (!vp_walk_tasks(walk, vp_walker_at(&vp_own_walkers, index), anew))
        return;
    /* The change came at some time since the last survey. */
    charge_until(now - (now - census.surveyed_ns) / 2);
    for (size_t i = 0; i < census.tallies.count; i++)
        if (census.tallies.items[i].vm == index)
            census.tallies.items[i].count = 0;
}

void vp_suspended_survey(vp_survey_kind kind, void (*keep_up)(void)) {
    uint64_t now = vp_monotonic_ns();
    if (vp_shared->flags & (VMPROF_NO_WAITS | VMPROF_NO_LOOPS | VMPROF_CLASSIC) ||
        (now < census.paid_ns && kind != VP_SURVEY_LAST))
        return;
    uint64_t tid = vp_thread_id(), start_ns = vp_thread_cpu_ns(tid);
    for (unsigned i = 0; vp_walker_at(&vp_own_walkers, i); i++)
        if (vp_walker_at(&vp_own_walkers, i)->methods->scan_tasks)
            survey_vm(i, !census.is_counted, now, keep_up);
    uint64_t cost_ns = vp_thread_cpu_ns(tid) - start_ns;
    census.is_counted = true;
    census.surveyed_ns = now;
    /* They get half the share that looks do, or as much if they would be over a second apart. */
    uint64_t thrift = vp_shared->thrift;
    census.paid_ns = VP_MAX(census.paid_ns + MOST_SAVED_NS, now) - MOST_SAVED_NS +
                     VP_MAX(thrift * cost_ns, VP_MIN(2 * thrift * cost_ns, VP_SECOND));
}

void vp_suspended_found(vp_thread_slot *thread, unsigned vm, vp_id stack, vp_id labels,
                        uint64_t count) {
    tally found = {vm, thread, vp_stream_thread(thread), stack, labels, count};
    uint64_t place = vp_map_get(&census.places, key_of(&found));
    if (place)
        census.tallies.items[place - 1].count += count;
    else if (vp_array_push(&census.tallies, found))
        vp_map_put(&census.places, key_of(&found), census.tallies.count);
}

void vp_suspended_write(void) {
    charge_until(vp_monotonic_ns());
    vp_map_free(&census.places);
    size_t kept = 0;
    for (size_t i = 0; i < census.tallies.count; i++) {
        tally entry = census.tallies.items[i];
        if (entry.thread->notes.id != entry.thread_id)
            continue;
        if (entry.ns)
            vp_stream_sample(entry.thread, (vp_sample){.time_ns = census.charged_ns,
                                                       .weight_ns = entry.ns,
                                                       .stack = entry.stack,
                                                       .labels = entry.labels,
                                                       .state = VP_STATE_AWAITING});
        entry.ns = 0;
        if (entry.count && !entry.thread->notes.gone) {
            census.tallies.items[kept++] = entry;
            vp_map_put(&census.places, key_of(&entry), kept);
        }
    }
    census.tallies.count = kept;
}
