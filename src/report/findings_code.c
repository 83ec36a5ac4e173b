/* Findings about the code that takes the view's time. */
#include "report/findings.h"

#include "report/callees.h"
#include "report/function_names.h"
#include "report/margins.h"

/* With fewer samples, a share of one half is uncertain by over 30 points. */
enum { ENOUGH_SAMPLES = 10 };
/* Every interpreter takes some time to end, and nobody notices less than this. */
#define NOTICEABLE_NS (50 * VP_MILLISECOND)

/* Gives the view's share of the whole run, or 0 if it is too little to speak of. */
static double importance_of_view(const vp_summary *summary) {
    if (!summary->options.wall && summary->trust.period_ns &&
        summary->trust.samples < ENOUGH_SAMPLES)
        return 0;
    uint64_t busy_ns = summary->view_ns + summary->state_ns[VP_STATE_RUNNABLE],
             run_ns = vp_working_ns(summary);
    double share = busy_ns < run_ns ? vp_share_of(busy_ns, run_ns) : 1;
    return share >= (vp_mostly_waits(summary) ? VP_LARGE_SHARE : 0.01) ? share : 0;
}

/* A time stands out if it has this share of the view, and half of that even at the worst. */
static bool stands_out(const vp_summary *summary, uint64_t ns, uint64_t margin_ns, double share) {
    uint64_t doubt_ns = VP_MIN(margin_ns, ns);
    return vp_share_of(ns, summary->view_ns) >= share &&
           vp_share_of(ns - doubt_ns, summary->view_ns) >= share / 2;
}

static uint64_t margin_of(const vp_summary *summary, const vp_hot_line *line) {
    return vp_known_margin_ns(summary, summary->margins.owners, line->frame);
}

/* "42% of the CPU time" */
static const char *say_part(vp_summary *summary, uint64_t ns) {
    return vp_say(summary, "%s of the %s time",
                  vp_say_share(summary, vp_share_of(ns, summary->view_ns)),
                  summary->options.wall ? "wall" : "CPU");
}

static void add(vp_summary *summary, const char *id, uint64_t ranked_ns, uint64_t ns, vp_id frame,
                const char *text) {
    vp_add_finding(summary, id,
                   vp_share_of(ranked_ns, summary->view_ns) * importance_of_view(summary), ns,
                   vp_share_of(ns, summary->view_ns), text);
    vp_locate_finding(summary, frame, summary->options.wall ? VP_ANY_STATE : VP_ON_CPU);
}

static bool is_activity(const vp_summary *summary, vp_id frame) {
    return vp_is_marker(summary, frame, "");
}

static bool is_script(const vp_summary *summary, vp_id frame) {
    return !strcmp(vp_frame_function(summary->profile, frame)->name, "<module>");
}

/* The stack from which this one's owner was called. */
static vp_id caller_of(const vp_summary *summary, vp_id stack) {
    return summary->profile->stacks.items[summary->stacks[stack].owner].parent;
}

static uint32_t library_calls_in(const vp_summary *summary, vp_id stack, uint32_t most) {
    uint32_t calls = 0;
    for (; calls < most && stack != summary->stacks[stack].owner;
         stack = summary->profile->stacks.items[stack].parent) {
        vp_origin origin = summary->origins[vp_function_of_stack(summary, stack)];
        calls += origin != VP_ORIGIN_OTHER && origin != VP_ORIGIN_USER;
    }
    return calls;
}

/* Names the line of the user's from which nearly all the calls of a function come. */
static const char *say_caller(vp_summary *summary, vp_id function) {
    /* A recursion is followed only so far, to keep deep stacks cheap. */
    enum { DEEPEST_RECURSION = 64 };
    /* A line that is further away than this only starts a framework. */
    enum { FARTHEST = 8 };
    vp_tally callers = {&summary->failed};
    uint64_t ns = 0;
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        vp_id at = id;
        for (int left = summary->weights[id] ? DEEPEST_RECURSION : 0;
             left && vp_function_of_frame(summary, vp_owner_of_stack(summary, at)) == function;
             left--)
            at = caller_of(summary, at);
        if (at == id)
            continue;
        ns += summary->weights[id];
        uint32_t calls = library_calls_in(summary, at, FARTHEST);
        vp_id caller = vp_owner_of_stack(summary, at);
        /* That a script calls its own functions goes without saying. */
        if (calls < FARTHEST && !vp_owner_imports(summary, at) &&
            (calls || !is_script(summary, caller)))
            vp_tally_add(&callers, caller, summary->weights[id]);
    }
    vp_tally_entry caller = vp_tally_largest(&callers);
    vp_tally_free(&callers);
    vp_id frame = (vp_id)caller.key;
    if (!vp_is_users(summary, frame) || vp_function_of_frame(summary, frame) == function ||
        vp_share_of(caller.amount, ns) < VP_NEARLY_ALL)
        return "";
    return vp_say(summary, " It is called from %s.", vp_quote_frame(summary, frame));
}

/* The time of the user's functions that a library calls back under the line, as apply() does. */
static vp_tally_entry find_callbacks(vp_summary *summary, vp_id line) {
    vp_tally functions = {&summary->failed};
    uint64_t ns = 0;
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        vp_id owner = vp_owner_of_stack(summary, id), caller = caller_of(summary, id);
        if (summary->weights[id] && owner != line && vp_is_users(summary, owner) &&
            vp_owner_of_stack(summary, caller) == line && summary->stacks[caller].owner != caller) {
            vp_tally_add(&functions, vp_function_of_frame(summary, owner), summary->weights[id]);
            ns += summary->weights[id];
        }
    }
    vp_tally_entry found = {vp_tally_largest(&functions).key, ns};
    vp_tally_free(&functions);
    return found;
}

static uint64_t without_imports(const vp_hot_line *line) {
    return line->ns - line->import_ns;
}

static bool notice_call(vp_summary *summary, const vp_hot_line *line, double least_share) {
    uint64_t ns = without_imports(line);
    if (!line->frame || is_activity(summary, line->frame) || line->import_ns > ns ||
        !stands_out(summary, line->ns, margin_of(summary, line), least_share))
        return false;
    vp_callees callees = vp_callees_of_line(summary, line->frame);
    const char *chain = vp_say_callees(summary, &callees), *text;
    if (!callees.count)
        return false;
    bool is_users = vp_is_users(summary, line->frame);
    vp_tally_entry callbacks =
        is_users ? find_callbacks(summary, line->frame) : (vp_tally_entry){0};
    /* Smaller callbacks are part of what the call costs. Larger ones get findings of their own. */
    bool adds_callbacks = callbacks.amount <= ns && callbacks.amount > ns / 10;
    ns = line->ns + (adds_callbacks ? callbacks.amount : 0);
    /* A line that is not the user's is worth quoting only if it calls native code of its package.
     */
    bool leads_with_callee =
        !is_users && *chain &&
        (summary->origins[callees.functions[0]] != VP_ORIGIN_OTHER ||
         summary->origins[vp_function_of_frame(summary, line->frame)] == VP_ORIGIN_STANDARD);
    if (leads_with_callee) {
        ns = callees.ns[0];
        text = vp_say(summary, "%s goes to %s, under %s", say_part(summary, ns), chain,
                      vp_say_frame(summary, line->frame));
    } else {
        text = vp_say(summary, "%s goes to %s%s%s", say_part(summary, ns),
                      vp_quote_frame(summary, line->frame),
                      !*chain          ? ""
                      : adds_callbacks ? ", in "
                                       : ", most of it in ",
                      chain);
    }
    if (adds_callbacks)
        text = vp_say(summary, "%s, with its calls of %s", text,
                      vp_say_function(summary, (vp_id)callbacks.key));
    /* Every wait ends in native code, so in the wall view that is not worth saying. */
    bool native = line->native_ns > ns / 2 && !summary->options.wall && !leads_with_callee;
    const char *detail = native ? vp_say(summary, " %s of that is native code.",
                                         vp_say_share(summary, vp_share_of(line->native_ns, ns)))
                         : is_users
                             ? say_caller(summary, vp_function_of_frame(summary, line->frame))
                             : "";
    add(summary, native ? "native_hot_spot" : "hot_call", ns, ns, line->frame,
        vp_say(summary, "%s.%s", text, detail));
    return true;
}

/* `line` is the function's hottest, and `ns` is the time of all that are not yet spoken of. */
static void notice_function(vp_summary *summary, const vp_hot_line *line, uint64_t ns) {
    vp_id function = vp_function_of_frame(summary, line->frame);
    const char *text = vp_say(summary, "%s goes to %s", say_part(summary, ns),
                              vp_quote_frame(summary, line->frame));
    if (vp_share_of(without_imports(line), ns) < VP_NEARLY_ALL) {
        vp_callees callees = vp_callees_of_line(summary, line->frame);
        const char *chain = vp_say_callees(summary, &callees);
        text = vp_say(summary, "%s goes to %s. Its costliest line, with %s of that, is %s%s%s",
                      say_part(summary, ns), vp_say_function(summary, function),
                      vp_say_share(summary, vp_share_of(without_imports(line), ns)),
                      vp_quote_line(summary, line->frame), *chain ? ", in " : "", chain);
    }
    add(summary, "hot_function", ns, ns, line->frame,
        vp_say(summary, "%s.%s", text, say_caller(summary, function)));
}

/* First the lines that make a costly call, then the functions whose other lines add up to much. */
static void notice_owners(vp_summary *summary) {
    vp_tally functions = {&summary->failed}, hottest = {&summary->failed};
    size_t before = summary->findings.count;
    bool users_cost_more = false;
    for (size_t i = 0; i < summary->own_lines.count; i++) {
        const vp_hot_line *line = &summary->own_lines.items[i];
        vp_id function = vp_function_of_frame(summary, line->frame);
        /* What a framework itself costs is an aside, once the user's code has been found to cost
         * more.
         */
        if (users_cost_more && !vp_is_users(summary, line->frame) &&
            line->ns < summary->view_ns / 3)
            continue;
        users_cost_more |= vp_is_users(summary, line->frame) && line->import_ns < line->ns / 2;
        if (notice_call(summary, line, i ? VP_SECOND_SHARE : VP_NOTABLE_SHARE) || !line->frame ||
            is_activity(summary, line->frame) || line->import_ns > line->ns / 2)
            continue;
        vp_tally_add(&functions, function, without_imports(line));
        if (!vp_tally_get(&hottest, function))
            vp_tally_add(&hottest, function, i + 1);
    }
    vp_tally_sort(&functions);
    for (size_t i = 0; i < functions.entries.count; i++) {
        vp_tally_entry entry = functions.entries.items[i];
        const vp_hot_line *line = &summary->own_lines.items[vp_tally_get(&hottest, entry.key) - 1];
        /* The lines of a script's top level have nothing in common. */
        uint64_t ns = is_script(summary, line->frame) ? without_imports(line) : entry.amount;
        if (stands_out(summary, ns, margin_of(summary, line),
                       summary->findings.count > before ? VP_SECOND_SHARE : VP_NOTABLE_SHARE))
            notice_function(summary, line, ns);
    }
    vp_tally_free(&functions);
    vp_tally_free(&hottest);
}

/* Native programs and the threads of native libraries have functions, but no line of a VM. */
static void notice_native_code(vp_summary *summary) {
    vp_tally leaves = {&summary->failed};
    for (vp_id id = 1; id < summary->profile->stacks.count; id++)
        if (!summary->stacks[id].owner && summary->weights[id])
            vp_tally_add(&leaves, vp_function_of_stack(summary, id), summary->weights[id]);
    vp_tally_entry top = vp_tally_largest(&leaves);
    vp_tally_free(&leaves);
    vp_id function = (vp_id)top.key, frame = 0;
    if (!stands_out(summary, top.amount,
                    vp_known_margin_ns(summary, summary->margins.self, function), VP_NOTABLE_SHARE))
        return;
    for (size_t i = 0; i < summary->lines.count && !frame; i++)
        if (vp_function_of_frame(summary, summary->lines.items[i].frame) == function &&
            summary->lines.items[i].ns > top.amount / 2)
            frame = summary->lines.items[i].frame;
    add(summary, "hot_function", top.amount, top.amount, frame,
        vp_say(summary, "%s goes to %s itself%s%s.", say_part(summary, top.amount),
               vp_say_function(summary, function), frame ? ", mostly on " : "",
               frame ? vp_quote_line(summary, frame) : ""));
}

/* The function of the user's that has most time with its callees, short of being the whole program.
 */
static const vp_hot_function *largest_part(const vp_summary *summary) {
    const vp_hot_function *best = NULL;
    for (size_t i = 0; i < summary->functions.count; i++) {
        const vp_hot_function *hot = &summary->functions.items[i];
        if (summary->origins[hot->function] == VP_ORIGIN_USER &&
            !summary->passes_on[hot->function] && hot->total_ns < summary->view_ns / 2 &&
            !vp_is_anonymous(&summary->profile->functions.items[hot->function]) &&
            (!best || hot->total_ns > best->total_ns))
            best = hot;
    }
    return best && vp_share_of(best->total_ns, summary->view_ns) >= VP_NOTABLE_SHARE ? best : NULL;
}

static void notice_flatness(vp_summary *summary, bool is_rest) {
    const vp_hot_function *top = NULL, *part = largest_part(summary);
    for (size_t i = 0; i < summary->functions.count && !top; i++)
        if (strcmp(summary->profile->functions.items[summary->functions.items[i].function].kind,
                   VP_KIND_MARKER) != 0)
            top = &summary->functions.items[i];
    uint64_t margin_ns =
        top ? vp_known_margin_ns(summary, summary->margins.self, top->function) : 0;
    if (!top || vp_share_of(top->self_ns + margin_ns, summary->view_ns) >= VP_LARGE_SHARE)
        return;
    const char *text =
        vp_say(summary, "The %s is spread out: the hottest function, %s, takes %s itself.",
               is_rest ? "rest" : "work", vp_say_function(summary, top->function),
               say_part(summary, top->self_ns));
    for (size_t i = 0; i < summary->own_lines.count && !part; i++) {
        const vp_hot_line *line = &summary->own_lines.items[i];
        if (vp_is_users(summary, line->frame) && !line->import_ns &&
            stands_out(summary, line->ns, margin_of(summary, line), VP_NOTABLE_SHARE / 2)) {
            text = vp_say(summary, "%s Of your code, %s takes most, with %s.", text,
                          vp_quote_frame(summary, line->frame), say_part(summary, line->ns));
            break;
        }
    }
    if (part)
        text = vp_say(summary, "%s The largest part of the program is %s, with %s.", text,
                      vp_say_function(summary, part->function), say_part(summary, part->total_ns));
    vp_add_finding(summary, "flat", 0.06, top->self_ns, vp_share_of(top->self_ns, summary->view_ns),
                   text);
}

static const vp_hot_line *row_of_marker(const vp_summary *summary, const char *name) {
    for (size_t i = 0; i < summary->own_lines.count; i++) {
        const vp_hot_line *line = &summary->own_lines.items[i];
        if (vp_is_marker(summary, line->frame, name))
            return stands_out(summary, line->ns, margin_of(summary, line),
                              VP_NOTABLE_SHARE / importance_of_view(summary))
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
                           ? caller_of(summary, sample->stack)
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
    add(summary, "garbage_collection", row->ns, row->ns, row->frame,
        vp_say(summary, "Garbage collection takes %s.%s", say_part(summary, row->ns),
               allocator
                   ? vp_say(summary,
                            " Most collections are set off by the objects that are made under %s.",
                            allocator)
                   : ""));
}

static void notice_shutdown(vp_summary *summary) {
    const vp_hot_line *row = row_of_marker(summary, VP_SHUTDOWN_MARKER);
    if (row && row->ns >= NOTICEABLE_NS)
        add(summary, "shutdown", row->ns, row->ns, row->frame,
            vp_say(summary,
                   "Interpreter shutdown takes %s (%s): the work is done, and objects are being "
                   "freed.",
                   say_part(summary, row->ns),
                   vp_say_rough_time(summary, row->ns, margin_of(summary, row))));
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
    add(summary, "imports", ns - computing_in_imports(summary), ns, summary->imports.items[0].frame,
        vp_say(summary, "Imports take %s (%s)%s.", say_part(summary, ns),
               vp_say_rough_time(summary, ns, vp_widest_margin_ns(summary)),
               say_packages(summary)));
}

static double share_explained(const vp_summary *summary, size_t first_finding) {
    double share = 0;
    for (size_t i = first_finding; i < summary->findings.count; i++)
        share += summary->findings.items[i].share;
    return share;
}

void vp_notice_hot_code(vp_summary *summary) {
    if (!importance_of_view(summary))
        return;
    size_t before = summary->findings.count;
    notice_owners(summary);
    notice_native_code(summary);
    double hot_share = share_explained(summary, before);
    notice_imports(summary);
    notice_garbage_collection(summary);
    notice_shutdown(summary);
    double share = share_explained(summary, before);
    if (hot_share < VP_LARGE_SHARE && share < 1 - VP_LARGE_SHARE &&
        importance_of_view(summary) >= 0.5)
        notice_flatness(summary, share > 0);
}
