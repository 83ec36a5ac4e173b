#include "profile/calls.h"

/* 0 when memory ran out. */
static vp_id number_of(vp_calls *calls, vp_call call) {
    uint64_t key = vp_pair(call.caller, call.callee);
    vp_id known = (vp_id)vp_map_get(&calls->numbers, key);
    if (known)
        return known;
    bool added =
        vp_array_push(&calls->list, call) && vp_map_put(&calls->numbers, key, calls->list.count);
    return added ? (vp_id)calls->list.count : 0;
}

vp_id *vp_number_calls(vp_calls *calls, const vp_profile *profile, const vp_id *match_of,
                       const bool *is_users) {
    vp_id *numbers = calloc(profile->stacks.count, sizeof *numbers);
    for (vp_id id = 1; numbers && id < profile->stacks.count; id++) {
        vp_stack stack = profile->stacks.items[id];
        vp_id function = match_of[profile->frames.items[stack.frame].function];
        vp_call call = stack.parent ? calls->list.items[numbers[stack.parent] - 1] : (vp_call){0};
        if (is_users[function])
            call = (vp_call){function};
        else if (!call.caller || !call.callee)
            call.callee = function;
        numbers[id] = number_of(calls, call);
        if (!numbers[id]) {
            free(numbers);
            return NULL;
        }
    }
    return numbers;
}

void vp_calls_free(vp_calls *calls) {
    vp_array_free(&calls->list);
    vp_map_free(&calls->numbers);
}
