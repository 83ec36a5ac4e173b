/* The waiting of all threads, by the line under which they wait. */
#include "report/parts.h"

#include "report/thread_waits.h"
#include "report/wait_reason.h"

/* Whether this is a single task of a library that waits for as long as its loop runs, such as a
 * server's main task. */
static bool is_housekeeping(const vp_summary *summary, const vp_thread_wait *at) {
    double share = vp_share_of(at->ns, summary->threads.items[at->row].life_ns);
    vp_id place = summary->stacks[at->stack].place;
    return share > 0.5 && share < 1.05 &&
           vp_origin_of(vp_frame_function(summary->profile, place)) == VP_ORIGIN_PACKAGE;
}

static void collect(vp_summary *summary, vp_thread_waits *waits, vp_sleeps *sleeps) {
    const vp_profile *profile = summary->profile;
    vp_map places[VP_STATES] = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (sample->state == VP_STATE_RUNNING)
            continue;
        vp_thread_wait fresh = {summary->thread_rows[sample->thread], sample->stack, sample->state};
        vp_thread_wait *wait = vp_item_for(summary, waits, &places[fresh.state],
                                           vp_pair(fresh.row, fresh.stack), &fresh);
        if (!wait)
            break;
        wait->ns += sample->weight_ns;
        if (vp_is_asleep(wait->state))
            vp_summary_push(summary, sleeps, (vp_sleep){i, (size_t)(wait - waits->items)});
    }
    for (size_t i = 0; i < waits->count; i++)
        waits->items[i].reason =
            vp_reason_for_wait(summary, waits->items[i].stack, waits->items[i].state);
    for (vp_state state = 0; state < VP_STATES; state++)
        vp_map_free(&places[state]);
}

typedef struct {
    vp_map places;   /* by line, state, reason and idleness; the place in `waits`, plus one */
    vp_tally rows;   /* by place and thread */
    vp_tally stacks; /* by place and stack */
} collection;

static void adjust_view(vp_summary *summary, const vp_thread_wait *at) {
    const vp_stack *stacks = summary->profile->stacks.items;
    vp_id stack = at->stack, line = summary->stacks[stack].vm;
    while (summary->options.trim_waits && line && summary->same_line[stacks[stack].frame] != line)
        stack = stacks[stack].parent;
    summary->weights[at->stack] -= at->ns;
    summary->weights[stack] += at->idle && summary->options.omit_idle ? 0 : at->ns;
}

/* A later step sorts the rows, so the key holds a row's thread and not its place. */
static uint64_t idle_key(const vp_summary *summary, uint32_t row, vp_id stack) {
    return vp_pair(summary->threads.items[row].thread, stack);
}

static void add_thread_wait(vp_summary *summary, collection *found, const vp_thread_wait *at) {
    vp_id line = vp_place_of_stack(summary, at->stack);
    uint64_t key = vp_pair(line, (uint32_t)at->state << 8 | (uint32_t)at->reason << 1 | at->idle);
    vp_wait fresh = {at->state, at->reason, at->idle, line, at->stack};
    vp_wait *wait = vp_item_for(summary, &summary->waits, &found->places, key, &fresh);
    if (!wait)
        return;
    uint32_t place = (uint32_t)(wait - summary->waits.items);
    wait->ns += at->ns;
    wait->held_ns += at->held_ns;
    vp_tally_add(&found->rows, vp_pair(place, at->row), at->ns);
    if (vp_is_asleep(at->state)) {
        vp_tally_add(&found->stacks, vp_pair(place, at->stack), at->ns);
        if (vp_tally_get(&found->stacks, vp_pair(place, at->stack)) >
            vp_tally_get(&found->stacks, vp_pair(place, wait->stack)))
            wait->stack = at->stack;
    }
    if (at->state == VP_STATE_AWAITING)
        return;
    summary->threads.items[at->row].joining_ns += at->reason == VP_WAIT_JOINING ? at->ns : 0;
    if (at->idle)
        summary->failed |=
            !vp_map_put(&summary->idle[at->state], idle_key(summary, at->row, at->stack), 1);
    summary->idle_ns += at->idle ? at->ns : 0;
    summary->threads.items[at->row].idle_ns += at->idle ? at->ns : 0;
    if (summary->options.wall && at->state != VP_STATE_RUNNABLE)
        adjust_view(summary, at);
}

static void add_up(vp_summary *summary, vp_thread_waits *all) {
    collection found = {.rows = {&summary->failed}, .stacks = {&summary->failed}};
    for (vp_thread_wait *at = all->items; at < all->items + all->count; at++) {
        if (at->state == VP_STATE_AWAITING && is_housekeeping(summary, at)) {
            at->reason = VP_WAIT_NO_WORK;
            at->idle = true;
        }
        at->idle |=
            at->state == VP_STATE_GIL && vp_is_helper(summary, &summary->threads.items[at->row]);
        add_thread_wait(summary, &found, at);
    }
    for (size_t i = 0; i < found.rows.entries.count; i++) {
        uint64_t key = found.rows.entries.items[i].key;
        const vp_thread_row *row = &summary->threads.items[(uint32_t)key];
        vp_wait *wait = &summary->waits.items[key >> 32];
        wait->in_several_processes |=
            wait->threads && !vp_share_a_process(summary, wait->thread, row->thread);
        wait->threads++;
        wait->by_driver |= row->drives;
        wait->thread = row->thread;
        wait->threads_ns += row->life_ns;
    }
    vp_map_free(&found.places);
    vp_tally_free(&found.rows);
    vp_tally_free(&found.stacks);
}

static int compare_waits(const void *a, const void *b) {
    const vp_wait *first = a, *second = b;
    int order = vp_descending(first->ns, second->ns);
    return order ? order : vp_descending(second->stack, first->stack);
}

void vp_find_waits(vp_summary *summary) {
    vp_thread_waits all = {0};
    vp_sleeps sleeps = {0};
    collect(summary, &all, &sleeps);
    if (!summary->failed && sleeps.count)
        vp_classify_sleeps(summary, &all, &sleeps);
    vp_array_free(&sleeps);
    if (!summary->failed && all.count)
        add_up(summary, &all);
    vp_array_free(&all);
    vp_sort(&summary->waits, compare_waits);
}

bool vp_is_idle(const vp_summary *summary, const vp_sample *sample) {
    const vp_map *idle = &summary->idle[sample->state];
    return idle->count &&
           vp_map_get(idle, idle_key(summary, summary->thread_rows[sample->thread], sample->stack));
}
