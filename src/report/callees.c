#include "report/callees.h"

#include "report/function_names.h"
#include "report/parts.h"
#include "report/words.h"

/* Gives each function's time under the owners, and the stack that passes through most of it. */
static vp_id add_up(vp_summary *summary, const uint64_t *weights, uint64_t *by_stack,
                    uint64_t *totals) {
    const vp_stack *stacks = summary->profile->stacks.items;
    vp_id count = (vp_id)summary->profile->stacks.count, best = 0;
    for (vp_id id = count; --id;) {
        by_stack[id] += weights[id];
        if (!by_stack[id] || summary->stacks[id].owner == id)
            continue;
        by_stack[stacks[id].parent] += by_stack[id];
        totals[vp_function_of_stack(summary, id)] +=
            summary->calls.outermost[id] ? by_stack[id] : 0;
    }
    /* A function that is called from many places counts whole in each of their stacks. */
    by_stack[0] = 0;
    for (vp_id id = 1; id < count; id++) {
        if (!by_stack[id] || summary->stacks[id].owner == id) {
            by_stack[id] = 0;
            continue;
        }
        /* A light call is not to win by being deep, as a JIT's compiler would over its kernel. */
        enum { WEIGHT_OF_THE_CALL = 256 };
        vp_id parent = stacks[id].parent;
        uint64_t total =
            summary->calls.outermost[id] ? totals[vp_function_of_stack(summary, id)] : 0;
        by_stack[id] = by_stack[parent] + (by_stack[parent] ? total : WEIGHT_OF_THE_CALL * total);
        best = by_stack[id] > by_stack[best] ? id : best;
    }
    return best;
}

typedef VP_ARRAY(vp_id) function_list;

/* A plain function is often a shorthand, such as loads(). What it calls then says what it does. */
static bool explains(const vp_function *shorthand, const vp_function *callee) {
    return vp_is_public(shorthand) && !strchr(shorthand->name, '.') &&
           !strstr(shorthand->name, vp_unqualified(callee->name)) &&
           !vp_ends_with(callee->name, "__");
}

/* Picks the call that was made, what that stands for, the last way into another part of a library,
 * which is what its manual describes, and the native code at the end. `path` begins with the
 * innermost. */
static void choose(const vp_summary *summary, const function_list *path, const uint64_t *totals,
                   vp_callees *found) {
    const vp_function *functions = summary->profile->functions.items;
    vp_id first = 0, second = 0, previous = 0, native = 0, last[VP_DISTANCES] = {0};
    for (size_t i = path->count; i--;) {
        vp_id id = path->items[i];
        const vp_function *function = &functions[id];
        bool is_import = vp_starts_with(function->name, VP_IMPORT_MARKER);
        /* The call that handed the work to a pool does not say what the work is. */
        if (!strcmp(function->name, VP_WORKER_MARKER))
            native = 0;
        if (summary->origins[id] == VP_ORIGIN_USER || (vp_is_anonymous(function) && !is_import) ||
            vp_runs_threads(function))
            continue;
        if (!first || (!vp_is_public(&functions[first]) && vp_is_public(function) &&
                       totals[id] > totals[first] / 5 * 4)) {
            first = previous = id;
            native = 0;
        } else if (totals[id] > found->whole_ns / 2 &&
                   (vp_is_vm_function(function) || !summary->profile->metric.is_bytes)) {
            native = vp_is_vm_function(function) ? 0 : id;
            if (vp_is_public(function) && strcmp(vp_unqualified(function->name),
                                                 vp_unqualified(functions[first].name)) != 0) {
                if (!second && explains(&functions[first], function)) {
                    second = id;
                    memset(last, 0, sizeof last);
                }
                last[vp_distance_between(&functions[previous], function)] = id;
                previous = id;
            }
        }
        if (is_import)
            break;
    }
    vp_id entry = last[VP_OTHER_PART]   ? last[VP_OTHER_PART]
                  : last[VP_OTHER_FILE] ? last[VP_OTHER_FILE]
                                        : last[VP_SAME_FILE];
    const vp_id chosen[VP_MOST_CALLEES] = {first, second, entry == second ? 0 : entry, native};
    for (int i = 0; i < VP_MOST_CALLEES; i++)
        if (chosen[i]) {
            found->functions[found->count] = chosen[i];
            found->ns[found->count++] = totals[chosen[i]];
        }
}

vp_callees vp_find_callees(vp_summary *summary, const uint64_t *weights) {
    const vp_profile *profile = summary->profile;
    vp_callees found = {0};
    uint64_t *by_stack = vp_summary_alloc(summary, profile->stacks.count, sizeof *by_stack);
    uint64_t *totals = vp_summary_alloc(summary, profile->functions.count, sizeof *totals);
    function_list path = {0};
    if (by_stack && totals) {
        for (size_t id = 0; id < profile->stacks.count; id++)
            found.whole_ns += weights[id];
        for (vp_id at = add_up(summary, weights, by_stack, totals);
             at && summary->stacks[at].owner != at; at = profile->stacks.items[at].parent)
            if (summary->calls.outermost[at] &&
                totals[vp_function_of_stack(summary, at)] > found.whole_ns / 4)
                vp_summary_push(summary, &path, vp_function_of_stack(summary, at));
        choose(summary, &path, totals, &found);
    }
    vp_array_free(&path);
    free(by_stack);
    free(totals);
    return found;
}

vp_callees vp_callees_of_line(vp_summary *summary, vp_id owner) {
    uint64_t place = vp_map_get(&summary->callees_by_owner, owner);
    if (place)
        return summary->known_callees.items[place - 1];
    size_t count = summary->profile->stacks.count;
    uint64_t *weights = vp_summary_alloc(summary, count, sizeof *weights);
    for (vp_id id = 1; weights && id < count; id++)
        if (summary->weights[id] && vp_owner_of_stack(summary, id) == owner)
            weights[id] = summary->weights[id];
    vp_callees found = weights ? vp_find_callees(summary, weights) : (vp_callees){0};
    free(weights);
    vp_summary_push(summary, &summary->known_callees, found);
    summary->failed = summary->failed ||
                      !vp_map_put(&summary->callees_by_owner, owner, summary->known_callees.count);
    return found;
}

const char *vp_say_callees(vp_summary *summary, const vp_callees *callees) {
    const char *text = "";
    for (uint32_t i = 0; i < callees->count && callees->ns[i] > callees->whole_ns / 2; i++) {
        vp_id id = callees->functions[i];
        text =
            vp_say(summary, "%s%s%s", text, i ? " › " : "",
                   i + 1 == callees->count
                       ? vp_say_function(summary, id)
                       : vp_say_briefly(summary, summary->profile->functions.items[id].name, 50));
    }
    return text;
}
