/* Code that only passes time on, such as a middleware, a decorator or a library's inner layers. */
#include "report/parts.h"

#include <ctype.h>

#include "profile/aggregate.h"
#include "report/function_names.h"
#include "report/words.h"

/* A wrapper gives this share of its time to one call. */
#define PASSED_ON 0.8

/* Whether the line ends with a call whose arguments are plain names, as in `app(*args, **kwargs)`.
 */
static bool forwards_arguments(const char *line) {
    const char *text = strrchr(line, '(');
    if (!text || text[1] == ')')
        return false;
    for (text++; isalnum((uint8_t)*text) || (*text && strchr("_*, ", *text));)
        text++;
    return *text == ')';
}

/* A function of the user's that makes one costly call is usually the very thing to name. It is a
 * wrapper only if it has the shape of one, and does not know what it calls. */
static bool users_function_wraps(vp_summary *summary, vp_id call, vp_id callee, bool re_enters) {
    const vp_function *function = vp_frame_function(summary->profile, call);
    const char *name = vp_unqualified(function->name),
               *called = vp_unqualified(summary->profile->functions.items[callee].name);
    bool has_shape = (vp_is_closure(function) && *name != '<') || !strcmp(name, "__call__");
    if (!has_shape)
        return !strcmp(name, called) && strstr(vp_source_line(summary, call), "super(");
    const char *line = vp_source_line(summary, call);
    return re_enters || (forwards_arguments(line) && !strstr(line, called));
}

typedef struct {
    vp_id stack; /* one in which it calls the callee that takes most of its time */
    uint64_t ns;
    uint64_t entered_ns; /* under calls from the user's code, or from another part of a library */
} main_call;

/* Fills `passes_on` too. */
static void find_main_calls(vp_summary *summary, const vp_aggregate *sums, main_call *calls) {
    const uint64_t *totals = sums->by_stack, *function_totals = sums->total;
    const vp_function *functions = summary->profile->functions.items;
    vp_tally edges = {&summary->failed};
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        vp_id parent = summary->profile->stacks.items[id].parent,
              caller = vp_function_of_stack(summary, parent),
              callee = vp_function_of_stack(summary, id);
        if (!totals[id] || caller == callee || !summary->outermost[parent])
            continue;
        vp_tally_add(&edges, vp_pair(caller, callee), totals[id]);
        uint64_t ns = vp_tally_get(&edges, vp_pair(caller, callee));
        if (ns > calls[caller].ns) {
            calls[caller].ns = ns;
            calls[caller].stack = id;
        }
    }
    for (size_t id = 1; id < summary->profile->functions.count; id++)
        summary->passes_on[id] = vp_share_of(calls[id].ns, function_totals[id]) >= PASSED_ON;
    for (size_t i = 0; i < edges.entries.count; i++) {
        vp_id caller = edges.entries.items[i].key >> 32, callee = (vp_id)edges.entries.items[i].key;
        if (summary->origins[caller] == VP_ORIGIN_USER ||
            (summary->passes_on[callee] && vp_is_public(&functions[callee]) &&
             vp_distance_between(&functions[caller], &functions[callee]) == VP_OTHER_PART))
            calls[callee].entered_ns += edges.entries.items[i].amount;
    }
    vp_tally_free(&edges);
}

static bool is_wrapper(vp_summary *summary, vp_id id, main_call call, uint64_t total_ns) {
    const vp_stack *stacks = summary->profile->stacks.items;
    const vp_function *function = &summary->profile->functions.items[id];
    vp_id callee = vp_function_of_stack(summary, call.stack);
    if (!strcmp(function->kind, VP_KIND_MARKER))
        return false;
    if (summary->origins[id] == VP_ORIGIN_USER)
        return users_function_wraps(summary, stacks[stacks[call.stack].parent].frame, callee,
                                    !summary->outermost[call.stack]);
    /* The way into a library is how its user knows all that lies under it. */
    bool only_dispatches =
        summary->origins[id] == VP_ORIGIN_OTHER && summary->origins[callee] == VP_ORIGIN_PACKAGE;
    return vp_is_anonymous(function) || only_dispatches || call.entered_ns < total_ns / 2;
}

void vp_find_wrappers(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    vp_aggregate sums;
    summary->wrappers = vp_summary_alloc(summary, profile->functions.count, sizeof(bool));
    summary->passes_on = vp_summary_alloc(summary, profile->functions.count, sizeof(bool));
    main_call *calls = vp_summary_alloc(summary, profile->functions.count, sizeof *calls);
    summary->failed |=
        !vp_aggregate_stacks(profile, vp_uint64_sums, vp_stack_weights(profile, true),
                             summary->same_function, profile->functions.count, &sums);
    summary->outermost = sums.outermost;
    sums.outermost = NULL;
    if (!summary->failed) {
        const uint64_t *totals = sums.total;
        find_main_calls(summary, &sums, calls);
        /* To judge one may take reading its file, so those too small to matter are passed over. */
        uint64_t least_ns = vp_trifle_ns(summary);
        for (vp_id id = 1; id < profile->functions.count; id++)
            summary->wrappers[id] = summary->passes_on[id] && totals[id] > least_ns &&
                                    is_wrapper(summary, id, calls[id], totals[id]);
    }
    vp_aggregate_free(&sums);
    free(calls);
}
