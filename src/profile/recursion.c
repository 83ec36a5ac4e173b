#include "profile/recursion.h"

typedef struct {
    vp_id first_child, next_sibling, group;
} node;

bool *vp_outermost_calls(const vp_profile *profile, const vp_id *group_of, size_t groups) {
    const vp_stack *stacks = profile->stacks.items;
    bool *outermost = calloc(profile->stacks.count, sizeof *outermost);
    node *tree = calloc(profile->stacks.count, sizeof *tree);
    uint32_t *open_calls = calloc(groups + 1, sizeof *open_calls);
    if (outermost && tree && open_calls) {
        for (vp_id id = 1; id < profile->stacks.count; id++) {
            tree[id].group = group_of[profile->frames.items[stacks[id].frame].function];
            tree[id].next_sibling = tree[stacks[id].parent].first_child;
            tree[stacks[id].parent].first_child = id;
        }
        for (vp_id at = tree[0].first_child; at;) {
            outermost[at] = !open_calls[tree[at].group]++;
            vp_id next = tree[at].first_child;
            for (; !next && at; at = stacks[at].parent) {
                open_calls[tree[at].group]--;
                next = tree[at].next_sibling;
            }
            at = next;
        }
    } else {
        free(outermost);
        outermost = NULL;
    }
    free(tree);
    free(open_calls);
    return outermost;
}
