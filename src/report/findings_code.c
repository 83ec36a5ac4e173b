/* Findings about the code that takes the view's time. */
#include "report/findings_shares.h"

#include "report/callees.h"
#include "report/function_names.h"
#include "report/margins.h"
#include "report/wait_reason.h"

static bool is_script(const vp_summary *summary, vp_id frame) {
    return !strcmp(vp_frame_function(summary->profile, frame)->name, "<module>");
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

/* Names the line of the user's from which nearly all the calls of a function come. After a sentence
 * that named its callees too, "it" would be unclear. */
static const char *say_caller(vp_summary *summary, vp_id function, uint64_t found_ns,
                              bool after_callees) {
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
            at = vp_caller_of_owner(summary, at);
        if (at == id)
            continue;
        ns += summary->weights[id];
        uint32_t calls = library_calls_in(summary, at, FARTHEST);
        vp_id caller = vp_owner_of_stack(summary, at);
        /* A direct call is easy to find, so it is named only for the main cause. A script's top
         * level is the obvious caller, and is never named for one. */
        if (calls < FARTHEST && !vp_owner_imports(summary, at) &&
            (calls || (found_ns > summary->view_ns / 3 && !is_script(summary, caller))))
            vp_tally_add(&callers, caller, summary->weights[id]);
    }
    vp_tally_entry caller = vp_tally_largest(&callers);
    vp_tally_free(&callers);
    vp_id frame = (vp_id)caller.key;
    if (!vp_is_users(summary, frame) || vp_function_of_frame(summary, frame) == function ||
        vp_share_of(caller.amount, ns) < VP_NEARLY_ALL)
        return "";
    const char *name =
        vp_say_briefly(summary, summary->profile->functions.items[function].name, 50);
    return vp_say(summary, " %s is called from %s.",
                  after_callees ? vp_say(summary, "The function %s", name) : "It",
                  vp_quote_frame(summary, frame));
}

/* The time of the user's functions that a library calls back under the line, as apply() does. */
static vp_tally_entry find_callbacks(vp_summary *summary, vp_id line) {
    vp_tally functions = {&summary->failed};
    uint64_t ns = 0;
    for (vp_id id = 1; id < summary->profile->stacks.count; id++) {
        vp_id owner = vp_owner_of_stack(summary, id), caller = vp_caller_of_owner(summary, id);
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

/* Such a line is not what takes the time. What it waits for gets a finding of its own. */
static bool waits_for_others(const vp_hot_line *line) {
    return line->for_others_ns > line->ns / 3 * 2;
}

static bool notice_call(vp_summary *summary, const vp_hot_line *line, double least_share) {
    uint64_t ns = without_imports(line);
    if (!line->frame || vp_is_marker(summary, line->frame, "") || line->import_ns > ns ||
        !vp_stands_out(summary, line->ns, vp_margin_of_line(summary, line), least_share))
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
    /* A library's line is worth quoting only if it calls its own native code. */
    bool leads_with_callee =
        !is_users && *chain &&
        (summary->origins[callees.functions[0]] != VP_ORIGIN_OTHER ||
         summary->origins[vp_function_of_frame(summary, line->frame)] == VP_ORIGIN_STANDARD);
    if (leads_with_callee) {
        ns = callees.ns[0];
        text = vp_say(summary, "%s goes to %s, under %s", vp_say_part(summary, ns), chain,
                      vp_say_frame(summary, line->frame));
    } else {
        text = vp_say(summary, "%s goes to %s%s%s", vp_say_part(summary, ns),
                      vp_quote_frame(summary, line->frame),
                      !*chain          ? ""
                      : adds_callbacks ? ", in "
                                       : ", most of it in ",
                      chain);
    }
    if (adds_callbacks)
        text = vp_say(summary, "%s, including its calls of %s", text,
                      vp_say_function(summary, (vp_id)callbacks.key));
    /* Every wait ends in native code, so in the wall view that is not worth saying. `native_ns`
     * leaves the callbacks out, so with them the share is unknown. */
    bool native =
        line->native_ns > ns / 2 && !adds_callbacks && !summary->options.wall && !leads_with_callee;
    const char *detail = native ? vp_say(summary, " %s of that is native code.",
                                         vp_say_share(summary, vp_share_of(line->native_ns, ns)))
                         : is_users
                             ? say_caller(summary, vp_function_of_frame(summary, line->frame), ns,
                                          *chain || adds_callbacks)
                             : "";
    vp_add_share_finding(summary, native ? "native_hot_spot" : "hot_call", ns, ns, line->frame,
                         vp_say(summary, "%s.%s", text, detail));
    return true;
}

/* `line` is the function's hottest, and `ns` is the time of all that are not yet spoken of. */
static void notice_function(vp_summary *summary, const vp_hot_line *line, uint64_t ns) {
    vp_id function = vp_function_of_frame(summary, line->frame);
    const char *text = vp_say(summary, "%s goes to %s", vp_say_part(summary, ns),
                              vp_quote_frame(summary, line->frame));
    const char *chain = "";
    bool is_rest = false;
    for (size_t i = 0; i < summary->findings.count; i++)
        is_rest |= strstr(summary->findings.items[i].id, "hot_") &&
                   vp_function_of_frame(summary, summary->findings.items[i].frame) == function;
    if (vp_share_of(without_imports(line), ns) < VP_NEARLY_ALL) {
        vp_callees callees = vp_callees_of_line(summary, line->frame);
        chain = vp_say_callees(summary, &callees);
        text = vp_say(summary, "%s goes to %s%s. Its costliest line, with %s of that, is %s%s%s",
                      vp_say_part(summary, ns), is_rest ? "the rest of " : "",
                      vp_say_function(summary, function),
                      vp_say_share(summary, vp_share_of(without_imports(line), ns)),
                      vp_quote_line(summary, line->frame), *chain ? ", in " : "", chain);
    }
    vp_add_share_finding(summary, "hot_function", ns, ns, line->frame,
                         vp_say(summary, "%s.%s", text, say_caller(summary, function, ns, *chain)));
}

/* First the lines that make a costly call, then the functions whose other lines add up to much. */
static void notice_owners(vp_summary *summary) {
    vp_tally functions = {&summary->failed}, hottest = {&summary->failed};
    size_t before = summary->findings.count;
    bool users_cost_more = false;
    for (size_t i = 0; i < summary->own_lines.count; i++) {
        const vp_hot_line *line = &summary->own_lines.items[i];
        vp_id function = vp_function_of_frame(summary, line->frame);
        if (waits_for_others(line))
            continue;
        /* What a framework itself costs is an aside where the user's code costs more. */
        if (users_cost_more && !vp_is_users(summary, line->frame) &&
            line->ns < summary->view_ns / 3)
            continue;
        users_cost_more |= vp_is_users(summary, line->frame) && line->import_ns < line->ns / 2;
        if (notice_call(summary, line, i ? VP_SECOND_SHARE : VP_NOTABLE_SHARE) || !line->frame ||
            vp_is_marker(summary, line->frame, "") || line->import_ns > line->ns / 2)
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
        if (vp_stands_out(summary, ns, vp_margin_of_line(summary, line),
                          summary->findings.count > before ? VP_SECOND_SHARE : VP_NOTABLE_SHARE))
            notice_function(summary, line, ns);
    }
    vp_tally_free(&functions);
    vp_tally_free(&hottest);
}

static bool is_spoken_of(const vp_summary *summary, vp_id line, size_t first_finding) {
    for (size_t i = first_finding; i < summary->findings.count; i++) {
        const vp_finding *finding = &summary->findings.items[i];
        if (finding->frame == line ||
            (!strcmp(finding->id, "hot_function") && !is_script(summary, line) &&
             vp_function_of_frame(summary, finding->frame) == vp_function_of_frame(summary, line)))
            return true;
    }
    return false;
}

/* A call that many lines make, as to a logger, can cost much though no line stands out. */
static void notice_shared_call(vp_summary *summary, size_t first_finding) {
    size_t count = summary->profile->stacks.count;
    uint64_t *weights = vp_summary_alloc(summary, count, sizeof *weights);
    bool *counts = vp_summary_alloc(summary, summary->profile->frames.count, sizeof *counts);
    for (size_t i = 0; counts && i < summary->own_lines.count; i++) {
        const vp_hot_line *line = &summary->own_lines.items[i];
        counts[line->frame] = vp_is_users(summary, line->frame) && !waits_for_others(line) &&
                              !is_spoken_of(summary, line->frame, first_finding);
    }
    for (vp_id id = 1; weights && counts && id < count; id++)
        if (counts[vp_owner_of_stack(summary, id)] && !vp_owner_imports(summary, id))
            weights[id] = summary->weights[id];
    free(counts);
    vp_callees callees = weights ? vp_find_callees(summary, weights) : (vp_callees){0};
    free(weights);
    uint32_t most = 0;
    for (uint32_t i = 1; i < callees.count; i++)
        most = callees.ns[i] > callees.ns[most] ? i : most;
    uint64_t ns = callees.ns[most];
    if (callees.count && vp_stands_out(summary, ns, vp_widest_margin_ns(summary), VP_LARGE_SHARE))
        vp_add_share_finding(
            summary, "hot_call", ns, ns, 0,
            vp_say(summary, "%s goes to %s, under several lines that each take little.",
                   vp_say_part(summary, ns), vp_say_function(summary, callees.functions[most])));
}

static uint64_t asleep_in(const vp_summary *summary, vp_id function) {
    uint64_t ns = 0;
    for (size_t i = 0; summary->options.wall && i < summary->waits.count; i++) {
        const vp_wait *wait = &summary->waits.items[i];
        if (vp_is_asleep(wait->state) && !(wait->idle && summary->options.omit_idle) &&
            vp_function_of_frame(summary, wait->frame) == function)
            ns += wait->ns;
    }
    return ns;
}

/* Native programs and the threads of native libraries have functions, but no line of a VM. */
static void notice_native_code(vp_summary *summary) {
    vp_tally leaves = {&summary->failed};
    bool is_nameless_known = false;
    for (size_t i = 0; i < summary->findings.count; i++)
        is_nameless_known |= !strcmp(summary->findings.items[i].id, "unnamed_code");
    for (vp_id id = 1; id < summary->profile->stacks.count; id++)
        if (!summary->stacks[id].owner && summary->weights[id] &&
            !(is_nameless_known &&
              !strcmp(summary->profile->functions.items[vp_function_of_stack(summary, id)].name,
                      VP_GENERATED_CODE)))
            vp_tally_add(&leaves, vp_function_of_stack(summary, id), summary->weights[id]);
    vp_tally_entry top = vp_tally_largest(&leaves);
    vp_tally_free(&leaves);
    vp_id function = (vp_id)top.key, frame = 0;
    /* A system call in which threads sleep is for the findings about waits to name. */
    if (asleep_in(summary, function) > top.amount / 2 ||
        !vp_stands_out(summary, top.amount,
                       vp_known_margin_ns(summary, summary->margins.self, function),
                       VP_NOTABLE_SHARE))
        return;
    for (size_t i = 0; i < summary->lines.count && !frame; i++)
        if (vp_function_of_frame(summary, summary->lines.items[i].frame) == function &&
            summary->lines.items[i].ns > top.amount / 2)
            frame = summary->lines.items[i].frame;
    vp_add_share_finding(summary, "hot_function", top.amount, top.amount, frame,
                         vp_say(summary, "%s goes to %s itself%s%s.",
                                vp_say_part(summary, top.amount),
                                vp_say_function(summary, function), frame ? ", mostly on " : "",
                                frame ? vp_quote_line(summary, frame) : ""));
}

/* The user's function with most time in it and its callees, but under half of the whole. */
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
               vp_say_part(summary, top->self_ns));
    for (size_t i = 0; i < summary->own_lines.count && !part; i++) {
        const vp_hot_line *line = &summary->own_lines.items[i];
        if (vp_is_users(summary, line->frame) && !line->import_ns &&
            vp_stands_out(summary, line->ns, vp_margin_of_line(summary, line),
                          VP_NOTABLE_SHARE / 2)) {
            text = vp_say(summary, "%s Of your code, %s takes most, with %s.", text,
                          vp_quote_frame(summary, line->frame), vp_say_part(summary, line->ns));
            break;
        }
    }
    if (part)
        text =
            vp_say(summary, "%s The largest part of the program is %s, with %s.", text,
                   vp_say_function(summary, part->function), vp_say_part(summary, part->total_ns));
    vp_add_finding(summary, "flat", 0.06, top->self_ns, vp_share_of(top->self_ns, summary->view_ns),
                   text);
}

static double share_explained(const vp_summary *summary, size_t first_finding) {
    double share = 0;
    for (size_t i = first_finding; i < summary->findings.count; i++)
        share += summary->findings.items[i].share;
    return share;
}

void vp_notice_hot_code(vp_summary *summary) {
    if (!vp_importance_of_view(summary))
        return;
    size_t before = summary->findings.count;
    notice_owners(summary);
    notice_shared_call(summary, before);
    notice_native_code(summary);
    double hot_share = share_explained(summary, before);
    vp_notice_runtime(summary);
    double share = share_explained(summary, before);
    if (hot_share < VP_LARGE_SHARE && share < 1 - VP_LARGE_SHARE &&
        vp_importance_of_view(summary) >= 0.5)
        notice_flatness(summary, share > 0);
}
