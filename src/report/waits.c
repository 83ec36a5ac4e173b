/* The waiting of all threads, by the line under which they wait. */
#include "report/parts.h"

#include "report/thread_waits.h"
#include "report/wait_reason.h"

/* Whether this is a single task of a library that waits for as long as its loop runs, such as a
 * server's main task. */
static bool is_housekeeping(const vp_summary *summary, const vp_thread_wait *at) {
    double share = vp_share_of(at->ns, summary->threads.items[at->row].life_ns);
    vp_id own = summary->stacks[at->stack].own;
    return share > 0.5 && share < 1.05 &&
           vp_origin_of(vp_frame_function(summary->profile, own)) == VP_ORIGIN_PACKAGE;
}

/* Gives the place in `waits` of each sample that is not running. */
static uint32_t *collect(vp_summary *summary, vp_thread_waits *waits) {
    const vp_profile *profile = summary->profile;
    uint32_t *of_sample = vp_summary_alloc(summary, profile->samples.count, sizeof *of_sample);
    vp_map places[VP_STATES] = {0};
    for (size_t i = 0; i < profile->samples.count && !summary->failed; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (sample->state == VP_STATE_RUNNING)
            continue;
        vp_thread_wait wait = {summary->thread_rows[sample->thread], sample->stack, sample->state};
        uint64_t key = vp_pair(wait.row, wait.stack), place = vp_map_get(&places[wait.state], key);
        if (!place) {
            wait.reason = vp_reason_for_wait(summary, wait.stack, wait.state);
            vp_summary_push(summary, waits, wait);
            place = waits->count;
            summary->failed |= summary->failed || !vp_map_put(&places[wait.state], key, place);
        }
        if (place && place <= waits->count) {
            of_sample[i] = (uint32_t)place - 1;
            waits->items[place - 1].ns += sample->weight_ns;
        }
    }
    for (vp_state state = 0; state < VP_STATES; state++)
        vp_map_free(&places[state]);
    return of_sample;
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

static void add_thread_wait(vp_summary *summary, collection *found, const vp_thread_wait *at) {
    vp_id line = vp_place_of_stack(summary, at->stack);
    uint64_t key = vp_pair(line, (uint32_t)at->state << 8 | (uint32_t)at->reason << 1 | at->idle);
    if (!vp_map_get(&found->places, key)) {
        vp_summary_push(summary, &summary->waits, (vp_wait){at->state, at->reason, at->idle, line});
        summary->failed |= !vp_map_put(&found->places, key, summary->waits.count);
    }
    if (summary->failed)
        return;
    uint32_t place = (uint32_t)vp_map_get(&found->places, key) - 1;
    vp_wait *wait = &summary->waits.items[place];
    wait->ns += at->ns;
    wait->held_ns += at->held_ns;
    vp_tally_add(&found->rows, vp_pair(place, at->row), at->ns);
    vp_tally_add(&found->stacks, vp_pair(place, at->stack), at->ns);
    if (!wait->stack || vp_tally_get(&found->stacks, vp_pair(place, at->stack)) >
                            vp_tally_get(&found->stacks, vp_pair(place, wait->stack)))
        wait->stack = at->stack;
    if (at->state == VP_STATE_AWAITING)
        return;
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
    uint32_t *of_sample = collect(summary, &all);
    if (!summary->failed && all.count) {
        vp_judge_sleeps(summary, &all, of_sample);
        add_up(summary, &all);
    }
    free(of_sample);
    vp_array_free(&all);
    vp_sort(&summary->waits, compare_waits);
}
