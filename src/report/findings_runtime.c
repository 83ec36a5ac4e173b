/* Findings about what the interpreter does around the program's own work. */
#include "report/findings_shares.h"

#include "report/callees.h"
#include "report/margins.h"

/* Every interpreter takes some time to end, and nobody notices less than this. */
#define NOTICEABLE_NS (50 * VP_MILLISECOND)

static const vp_hot_line *row_of_marker(const vp_summary *summary, const char *name) {
    for (size_t i = 0; i < summary->own_lines.count; i++) {
        const vp_hot_line *line = &summary->own_lines.items[i];
        if (vp_is_marker(summary, line->frame, name))
            return vp_stands_out(summary, line->ns, vp_margin_of_line(summary, line),
                                 VP_NOTABLE_SHARE / vp_importance_of_view(summary))
                       ? line
                       : NULL;
    }
    return NULL;
}

/* Counts the collections by the stack that set each off. Gives their number. */
static uint64_t count_collections(vp_summary *summary, vp_id marker, uint64_t *counts) {
    const vp_profile *profile = summary->profile;
    vp_id *latest = vp_summary_alloc(summary, profile->threads.count, sizeof *latest);
    uint64_t count = 0;
    for (size_t i = 0; latest && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (sample->state != VP_STATE_RUNNING)
            continue;
        vp_id caller = vp_owner_of_stack(summary, sample->stack) == marker
                           ? vp_caller_of_owner(summary, sample->stack)
                           : 0;
        if (caller && caller != latest[sample->thread]) {
            counts[caller]++;
            count++;
        }
        latest[sample->thread] = caller;
    }
    free(latest);
    return count;
}

/* Where one long collection falls is chance, but their number follows what is allocated. */
static const char *say_allocator(vp_summary *summary, const uint64_t *counts, uint64_t count) {
    vp_tally functions = {&summary->failed};
    uint64_t imports = 0;
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        vp_id owner = counts[id] ? vp_owner_of_stack(summary, id) : 0;
        imports += vp_owner_imports(summary, id) ? counts[id] : 0;
        if (vp_is_users(summary, owner))
            vp_tally_add(&functions, vp_function_of_frame(summary, owner), counts[id]);
    }
    vp_tally_entry most = vp_tally_largest(&functions);
    vp_tally_free(&functions);
    if (imports > count / 2)
        return "imports";
    /* The top level of a script is all of the program, so what it calls says more. */
    vp_id function = most.amount > count / 2 ? (vp_id)most.key : 0;
    if (!function || !strcmp(summary->profile->functions.items[function].name, "<module>")) {
        vp_callees callees = vp_find_callees(summary, counts);
        for (uint32_t i = 0; i < callees.count; i++)
            function = callees.ns[i] > count / 2 ? callees.functions[i] : function;
    }
    return function ? vp_say_function(summary, function) : NULL;
}

static void notice_garbage_collection(vp_summary *summary) {
    enum { ENOUGH_COLLECTIONS = 5 };
    const vp_hot_line *row = row_of_marker(summary, VP_GARBAGE_MARKER);
    uint64_t *counts =
        row ? vp_summary_alloc(summary, summary->profile->stacks.count, sizeof *counts) : NULL;
    if (!counts)
        return;
    uint64_t count = count_collections(summary, row->frame, counts);
    const char *allocator =
        count >= ENOUGH_COLLECTIONS ? say_allocator(summary, counts, count) : NULL;
    free(counts);
    vp_add_share_finding(
        summary, "garbage_collection", row->ns, row->ns, row->frame,
        vp_say(summary, "Garbage collection takes %s.%s", vp_say_part(summary, row->ns),
               allocator
                   ? vp_say(summary,
                            " Most collections are set off by the objects that are made under %s.",
                            allocator)
                   : ""));
}

static void notice_shutdown(vp_summary *summary) {
    const vp_hot_line *row = row_of_marker(summary, VP_SHUTDOWN_MARKER);
    if (row && row->ns >= NOTICEABLE_NS)
        vp_add_share_finding(
            summary, "shutdown", row->ns, row->ns, row->frame,
            vp_say(summary,
                   "Interpreter shutdown takes %s (%s): the work is done, and objects are being "
                   "freed.",
                   vp_say_part(summary, row->ns),
                   vp_say_rough_time(summary, row->ns, vp_margin_of_line(summary, row))));
}

/* Gives the costliest packages, each with all its modules that were imported from outside it. */
static const char *say_packages(vp_summary *summary) {
    enum { MOST_NAMED = 3 };
    vp_tally packages = {&summary->failed};
    for (size_t i = 0; i < summary->imports.count; i++) {
        const vp_import *import = &summary->imports.items[i];
        const char *name = vp_say_import(summary, import->frame);
        if (!import->depth)
            vp_tally_add(&packages,
                         (uintptr_t)vp_say(summary, "%.*s", (int)strcspn(name, "."), name),
                         import->ns);
    }
    vp_tally_sort(&packages);
    const char *list = "";
    for (size_t i = 0; i < VP_MIN(packages.entries.count, (size_t)MOST_NAMED); i++) {
        vp_tally_entry package = packages.entries.items[i];
        if (!i || package.amount > summary->import_ns / 10)
            list = vp_say(summary, "%s%s %s %s", list, i ? "," : ":",
                          vp_say_briefly(summary, (const char *)(uintptr_t)package.key, 40),
                          vp_say_rough_time(summary, package.amount, vp_widest_margin_ns(summary)));
    }
    vp_tally_free(&packages);
    return list;
}

/* A line that computes while its module is imported has a finding of its own, which should lead. */
static uint64_t computing_in_imports(const vp_summary *summary) {
    uint64_t ns = 0;
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        if (!summary->stacks[id].import || vp_owner_imports(summary, id))
            continue;
        vp_id function = vp_function_of_frame(summary, vp_owner_of_stack(summary, id));
        bool is_named = false;
        for (size_t i = 0; i < summary->findings.count; i++)
            is_named |= vp_function_of_frame(summary, summary->findings.items[i].frame) == function;
        ns += is_named ? summary->weights[id] : 0;
    }
    return ns;
}

static void notice_imports(vp_summary *summary) {
    if (!vp_imports_matter(summary))
        return;
    uint64_t ns = summary->import_ns;
    vp_add_share_finding(summary, "imports", ns - computing_in_imports(summary), ns,
                         summary->imports.items[0].frame,
                         vp_say(summary, "Imports take %s (%s)%s.", vp_say_part(summary, ns),
                                vp_say_rough_time(summary, ns, vp_widest_margin_ns(summary)),
                                say_packages(summary)));
}

void vp_notice_runtime(vp_summary *summary) {
    notice_imports(summary);
    notice_garbage_collection(summary);
    notice_shutdown(summary);
}
