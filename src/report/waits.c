/* Where threads wait, and which of that waiting holds up nothing. */
#include "report/parts.h"

#include "profile/origin.h"
#include "report/wait_reason.h"

/* One thread's waiting in one stack. */
typedef struct {
    uint32_t row;
    vp_id stack;
    uint64_t ns;
    vp_wait_reason reason;
    bool parked; /* the thread spent nearly its whole life in this wait */
} thread_wait;

typedef VP_ARRAY(thread_wait) thread_waits;

static bool is_main(const vp_summary *summary, const vp_thread_row *row) {
    const vp_thread *thread = &summary->profile->threads.items[row->thread];
    return row->thread == 1 ||
           thread->tid == summary->profile->processes.items[thread->process].pid;
}

/* Whether this is a single task of a library that waits for as long as its loop runs, such as a
 * server's main task. */
static bool is_housekeeping(const vp_summary *summary, const thread_wait *at) {
    double share = vp_share_of(at->ns, summary->threads.items[at->row].life_ns);
    vp_id own = summary->stacks[at->stack].own;
    return share > 0.5 && share < 1.05 &&
           vp_origin_of(vp_frame_function(summary->profile, own)) == VP_ORIGIN_PACKAGE;
}

static thread_wait examine(const vp_summary *summary, vp_tally_entry entry, vp_state state) {
    thread_wait found = {(uint32_t)(entry.key >> 32), (vp_id)entry.key, entry.amount};
    const vp_thread_row *row = &summary->threads.items[found.row];
    bool asleep = (state == VP_STATE_LOCK || state == VP_STATE_BLOCKED) && !is_main(summary, row);
    found.parked = asleep && vp_share_of(found.ns, row->life_ns) >= 0.95;
    /* A thread that sleeps with no VM frame is a native worker, such as those of OpenMP and BLAS.
     */
    bool has_no_work = state == VP_STATE_AWAITING ? is_housekeeping(summary, &found)
                                                  : asleep && !summary->stacks[found.stack].vm;
    found.reason = has_no_work ? VP_WAIT_NO_WORK : vp_reason_for_wait(summary, found.stack, state);
    return found;
}

static uint64_t key_of(const vp_summary *summary, const thread_wait *at, bool idle) {
    return vp_pair(vp_place_of_stack(summary, at->stack), at->reason * 2 + idle);
}

/* `elsewhere_ns` is what all the threads that wait at this line did apart from that. */
static bool is_idle(const vp_summary *summary, const thread_wait *at, uint64_t elsewhere_ns) {
    if (at->reason == VP_WAIT_NO_WORK || !at->parked)
        return at->reason == VP_WAIT_NO_WORK;
    /* In a long convoy each thread hardly ever has the lock, yet one of them always does. */
    if (at->reason == VP_WAIT_CONTENDED)
        return elsewhere_ns < at->ns / 4;
    /* When nothing computes, the threads that sit in I/O are where the time goes. */
    return at->reason == VP_WAIT_JOINING || !vp_mostly_waits(summary);
}

typedef struct {
    vp_map places;   /* by key_of(); the place in `waits`, plus one */
    vp_tally rows;   /* by place and thread */
    vp_tally stacks; /* by place and stack */
} collection;

static void adjust_view(vp_summary *summary, const thread_wait *at, bool idle) {
    const vp_stack *stacks = summary->profile->stacks.items;
    vp_id stack = at->stack, line = summary->stacks[stack].vm;
    while (summary->options.trim_waits && line && summary->same_line[stacks[stack].frame] != line)
        stack = stacks[stack].parent;
    summary->weights[at->stack] -= at->ns;
    summary->weights[stack] += idle && summary->options.omit_idle ? 0 : at->ns;
}

static void add_thread_wait(vp_summary *summary, collection *found, const thread_wait *at,
                            vp_state state, bool idle) {
    uint64_t key = key_of(summary, at, idle);
    if (!vp_map_get(&found->places, key)) {
        vp_summary_push(summary, &summary->waits, (vp_wait){state, at->reason, idle, key >> 32});
        summary->failed |= !vp_map_put(&found->places, key, summary->waits.count);
    }
    if (summary->failed)
        return;
    uint32_t place = (uint32_t)vp_map_get(&found->places, key) - 1;
    vp_wait *wait = &summary->waits.items[place];
    wait->ns += at->ns;
    vp_tally_add(&found->rows, vp_pair(place, at->row), at->ns);
    vp_tally_add(&found->stacks, vp_pair(place, at->stack), at->ns);
    if (!wait->stack || vp_tally_get(&found->stacks, vp_pair(place, at->stack)) >
                            vp_tally_get(&found->stacks, vp_pair(place, wait->stack)))
        wait->stack = at->stack;
    if (state == VP_STATE_AWAITING)
        return;
    summary->idle_ns += idle ? at->ns : 0;
    summary->threads.items[at->row].idle_ns += idle ? at->ns : 0;
    if (summary->options.wall && state != VP_STATE_RUNNABLE)
        adjust_view(summary, at, idle);
}

static void add_state(vp_summary *summary, const vp_tally *by_thread_and_stack, vp_state state) {
    thread_waits all = {0};
    vp_tally elsewhere = {&summary->failed};
    for (size_t i = 0; i < by_thread_and_stack->entries.count; i++) {
        thread_wait at = examine(summary, by_thread_and_stack->entries.items[i], state);
        uint64_t life_ns = summary->threads.items[at.row].life_ns;
        vp_summary_push(summary, &all, at);
        if (at.ns > life_ns / 2 && at.ns <= life_ns)
            vp_tally_add(&elsewhere, key_of(summary, &at, false), life_ns - at.ns);
    }
    collection found = {.rows = {&summary->failed}, .stacks = {&summary->failed}};
    for (size_t i = 0; i < all.count; i++) {
        const thread_wait *at = &all.items[i];
        add_thread_wait(summary, &found, at, state,
                        is_idle(summary, at, vp_tally_get(&elsewhere, key_of(summary, at, false))));
    }
    for (size_t i = 0; i < found.rows.entries.count; i++) {
        uint64_t key = found.rows.entries.items[i].key;
        summary->waits.items[key >> 32].threads++;
        summary->waits.items[key >> 32].thread = summary->threads.items[(uint32_t)key].thread;
        summary->waits.items[key >> 32].threads_ns += summary->threads.items[(uint32_t)key].life_ns;
    }
    vp_map_free(&found.places);
    vp_tally_free(&found.rows);
    vp_tally_free(&found.stacks);
    vp_tally_free(&elsewhere);
    vp_array_free(&all);
}

static int compare_waits(const void *a, const void *b) {
    const vp_wait *first = a, *second = b;
    int order = vp_descending(first->ns, second->ns);
    return order ? order : vp_descending(second->stack, first->stack);
}

void vp_find_waits(vp_summary *summary) {
    vp_tally by_state[VP_STATES];
    for (vp_state state = 0; state < VP_STATES; state++)
        by_state[state] = (vp_tally){&summary->failed};
    for (size_t i = 0; i < summary->profile->samples.count; i++) {
        const vp_sample *sample = &summary->profile->samples.items[i];
        if (sample->state != VP_STATE_RUNNING)
            vp_tally_add(&by_state[sample->state],
                         vp_pair(summary->thread_rows[sample->thread], sample->stack),
                         sample->weight_ns);
    }
    for (vp_state state = 0; state < VP_STATES; state++) {
        add_state(summary, &by_state[state], state);
        vp_tally_free(&by_state[state]);
    }
    vp_sort(&summary->waits, compare_waits);
}
