/* Code that only passes time on, such as a middleware, a decorator or a library's inner layers. */
#include "report/parts.h"

#include <ctype.h>

#include "profile/aggregate.h"
#include "report/function_names.h"
#include "report/source_lines.h"
#include "report/words.h"

/* A wrapper gives this share of its time to one call. */
#define PASSED_ON 0.8

/* Whether the line's last call has only plain names for arguments, as in `app(*args)`. */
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

/* A function's calls of the callee that takes most of its time. */
typedef struct {
    vp_id callee;
    vp_id stack; /* the heaviest of those calls */
    uint64_t ns;
    uint64_t entered_ns; /* under calls from the user's code, or from another part of a library */
} main_call;

/* The function that made the stack's last call, or 0 where a recursion has counted that already. */
static vp_id caller_in(const vp_summary *summary, vp_id stack) {
    vp_id parent = summary->profile->stacks.items[stack].parent,
          caller = vp_function_of_stack(summary, parent);
    return summary->calls.outermost[parent] && caller != vp_function_of_stack(summary, stack)
               ? caller
               : 0;
}

/* Only a callee with over half of the time matters, so Boyer and Moore's majority vote finds it
 * without a sum for each pair of functions. */
static void elect_callees(const vp_summary *summary, const uint64_t *totals, main_call *calls) {
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        main_call *call = &calls[caller_in(summary, id)];
        vp_id callee = vp_function_of_stack(summary, id);
        if (call->callee == callee)
            call->ns += totals[id];
        else if (call->ns >= totals[id])
            call->ns -= totals[id];
        else
            *call = (main_call){callee, .ns = totals[id] - call->ns};
    }
    for (size_t id = 0; id < summary->profile->functions.count; id++)
        calls[id].ns = 0;
}

/* Fills `passes_on` too. */
static void find_main_calls(vp_summary *summary, const vp_aggregate *sums, main_call *calls) {
    const uint64_t *totals = sums->by_stack, *function_totals = sums->total;
    elect_callees(summary, totals, calls);
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        main_call *call = &calls[caller_in(summary, id)];
        if (call->callee != vp_function_of_stack(summary, id))
            continue;
        call->ns += totals[id];
        if (!call->stack || totals[id] > totals[call->stack])
            call->stack = id;
    }
    for (size_t id = 1; id < summary->profile->functions.count; id++)
        summary->passes_on[id] = vp_share_of(calls[id].ns, function_totals[id]) >= PASSED_ON;
}

/* `wrappers` holds the candidates. */
static void find_entries(vp_summary *summary, const uint64_t *totals, main_call *calls) {
    const vp_function *functions = summary->profile->functions.items;
    vp_tally edges = {&summary->failed};
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        vp_id callee = vp_function_of_stack(summary, id);
        if (summary->wrappers[callee] && caller_in(summary, id))
            vp_tally_add(&edges, vp_pair(caller_in(summary, id), callee), totals[id]);
    }
    for (size_t i = 0; i < edges.entries.count; i++) {
        vp_id caller = edges.entries.items[i].key >> 32, callee = (vp_id)edges.entries.items[i].key;
        if (summary->origins[caller] == VP_ORIGIN_USER ||
            (vp_is_public(&functions[callee]) &&
             vp_distance_between(&functions[caller], &functions[callee]) == VP_OTHER_PART))
            calls[callee].entered_ns += edges.entries.items[i].amount;
    }
    vp_tally_free(&edges);
}

static bool is_wrapper(vp_summary *summary, vp_id id, main_call call, uint64_t total_ns) {
    const vp_stack *stacks = summary->profile->stacks.items;
    const vp_function *function = &summary->profile->functions.items[id];
    if (!strcmp(function->kind, VP_KIND_MARKER))
        return false;
    if (summary->origins[id] == VP_ORIGIN_USER)
        return users_function_wraps(summary, stacks[stacks[call.stack].parent].frame, call.callee,
                                    !summary->calls.outermost[call.stack]);
    /* The way into a library is how its user knows all that lies under it. */
    bool only_dispatches = summary->origins[id] == VP_ORIGIN_OTHER &&
                           summary->origins[call.callee] == VP_ORIGIN_PACKAGE;
    return vp_is_anonymous(function) || only_dispatches || call.entered_ns < total_ns / 2;
}

void vp_find_wrappers(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    vp_aggregate sums;
    summary->wrappers = vp_summary_alloc(summary, profile->functions.count, sizeof(bool));
    summary->passes_on = vp_summary_alloc(summary, profile->functions.count, sizeof(bool));
    main_call *calls = vp_summary_alloc(summary, profile->functions.count, sizeof *calls);
    summary->failed |= !vp_aggregate_groups(
        profile, vp_uint64_sums, vp_stack_weights(profile, true), &summary->calls, &sums);
    if (!summary->failed) {
        const uint64_t *totals = sums.total;
        find_main_calls(summary, &sums, calls);
        /* To judge one may take reading its file, so those too small to matter are passed over. */
        uint64_t least_ns = vp_negligible_ns(summary);
        for (vp_id id = 1; id < profile->functions.count; id++)
            summary->wrappers[id] = summary->passes_on[id] && totals[id] > least_ns;
        find_entries(summary, sums.by_stack, calls);
        for (vp_id id = 1; id < profile->functions.count; id++)
            summary->wrappers[id] =
                summary->wrappers[id] && is_wrapper(summary, id, calls[id], totals[id]);
    }
    vp_aggregate_free(&sums);
    free(calls);
}
