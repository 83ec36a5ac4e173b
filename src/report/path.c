/* The hottest call path: from the root, always into the function that takes most time. */
#include "report/parts.h"

static void add_step(vp_summary *summary, vp_id function, uint64_t ns) {
    size_t count = summary->path.count;
    if (count && summary->path.items[count - 1].function == function)
        summary->path.items[count - 1].calls++;
    else
        vp_summary_push(summary, &summary->path, (vp_path_step){function, 1, ns});
}

/* A call from two lines of a function is two stacks, so each step is a set of stacks. */
void vp_find_path(vp_summary *summary, const uint64_t *totals) {
    const vp_profile *profile = summary->profile;
    const vp_stack *stacks = profile->stacks.items;
    size_t count = profile->stacks.count;
    vp_id *at_depth = vp_summary_alloc(summary, VP_MAX_DEPTH + 1, sizeof *at_depth);
    vp_id *next = vp_summary_alloc(summary, count, sizeof *next);
    bool *on_path = vp_summary_alloc(summary, count, sizeof *on_path);
    if (at_depth && next && on_path) {
        on_path[0] = true;
        for (vp_id id = (vp_id)count; --id;) {
            next[id] = at_depth[vp_stack_depth(profile, id)];
            at_depth[vp_stack_depth(profile, id)] = id;
        }
        uint64_t own_ns = 0; /* of the last step */
        for (size_t depth = 1; at_depth[depth]; depth++) {
            vp_tally callees = {&summary->failed};
            for (vp_id id = at_depth[depth]; id; id = next[id])
                if (on_path[stacks[id].parent])
                    vp_tally_add(&callees, vp_function_of_stack(summary, id), totals[id]);
            vp_tally_entry hottest = vp_tally_largest(&callees);
            vp_tally_free(&callees);
            /* A callee needs a tenth of the time, and more than its caller uses itself. */
            if (hottest.amount <= VP_MAX(summary->view_ns / 10, own_ns))
                break;
            own_ns = 0;
            for (vp_id id = at_depth[depth]; id; id = next[id]) {
                on_path[id] =
                    on_path[stacks[id].parent] && vp_function_of_stack(summary, id) == hottest.key;
                own_ns += on_path[id] ? summary->weights[id] : 0;
            }
            add_step(summary, (vp_id)hottest.key, hottest.amount);
        }
    }
    free(at_depth);
    free(next);
    free(on_path);
}
