/* The sections of the text report that divide the view's time among the code. */
#include "report/page.h"

#include <inttypes.h>

#include "report/callees.h"
#include "report/function_names.h"
#include "report/heap.h"
#include "report/margins.h"
#include "report/source_lines.h"

static bool is_users(const vp_page *page, vp_id function) {
    return page->summary->origins[function] == VP_ORIGIN_USER;
}

static const char *name_of(const vp_page *page, vp_id function) {
    return page->summary->profile->functions.items[function].name;
}

const char *vp_say_line(vp_page *page, vp_id frame) {
    const vp_frame *at = &page->summary->profile->frames.items[frame];
    const char *file = vp_short_path(vp_frame_function(page->summary->profile, frame)->file);
    /* The source needs the room more than the folders of the program's own package do. */
    if (vp_is_users(page->summary, frame) && *vp_base_name(file) != '_')
        file = vp_base_name(file);
    return at->line ? vp_say(page->summary, "%s:%" PRIu32, file, at->line) : file;
}

const char *vp_say_source(vp_page *page, vp_id frame) {
    const char *source = vp_source_line(page->summary, frame),
               *name = vp_frame_function(page->summary->profile, frame)->name;
    return !frame                                   ? "[native code]"
           : *source                                ? source
           : vp_is_marker(page->summary, frame, "") ? name
                                                    : vp_say(page->summary, "(in %s)", name);
}

/* The call that the line makes, or if that can be read in its source, what takes the time in it. */
static const char *say_callee(vp_page *page, const vp_hot_line *line, const char *source) {
    if (line->import_ns > line->ns / 2 && strstr(source, "import "))
        return "";
    vp_callees callees = vp_callees_of_line(page->summary, line->frame);
    if (!callees.count)
        return "";
    const char *first = name_of(page, callees.functions[0]);
    /* An operator's native entry, or the __getattr__() of a lazy import, would tell nothing. */
    bool only_leads =
        line->import_ns > line->ns / 2 ||
        (!strchr(first, '.') &&
         !vp_is_vm_function(&page->summary->profile->functions.items[callees.functions[0]]));
    bool is_known = only_leads || !vp_is_users(page->summary, line->frame) ||
                    strstr(source, vp_unqualified(first));
    return is_known ? name_of(page, callees.functions[callees.count - 1]) : first;
}

/* The figures of one table all have the digits that the widest of their margins allows. */
static uint64_t widest_margin(const vp_page *page, const double *variances,
                              const vp_hot_line *lines, size_t count) {
    uint64_t widest_ns = 0;
    for (size_t i = 0; i < count; i++)
        widest_ns = VP_MAX(widest_ns, vp_known_margin_ns(page->summary, variances, lines[i].frame));
    return widest_ns;
}

/* The shares are of what was sampled, so the rest has only a time. */
static void add_unsampled(vp_page *page, vp_table *table, uint64_t margin_ns) {
    const vp_summary *summary = page->summary;
    double missing = 1 - summary->trust.accounted;
    if (!summary->options.wall && summary->trust.os_cpu_ns && missing >= 0.02 &&
        !vp_hardly_ran(summary))
        VP_ADD_ROW(page, table, "", "",
                   vp_say_weight(page->summary,
                                 (uint64_t)(missing * (double)summary->trust.os_cpu_ns), margin_ns),
                   "", "[not sampled]");
}

static void add_own_lines(vp_page *page, size_t rows) {
    /* To name a row's callee takes a pass through all the stacks. */
    enum { EXPLAINED_ROWS = 100 };
    vp_summary *summary = page->summary;
    const vp_hot_line *lines = summary->own_lines.items;
    size_t count = VP_MIN(summary->own_lines.count, rows);
    /* A size that small is a sample or two. */
    while (vp_sums_bytes(summary) && count > 1 && lines[count - 1].ns < page->least_ns / 2)
        count--;
    uint64_t rest_ns = summary->view_ns,
             widest_ns = widest_margin(page, summary->margins.owners, lines, count);
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_EXTRA, VP_CELL_LOCATION, VP_CELL_NAME,
                       VP_CELL_NAME}};
    VP_ADD_ROW(page, &table, "share", "±", vp_weight_name(summary), "line", "source",
               vp_sums_bytes(summary) ? "allocated in" : "time goes to");
    bool any_is_users = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t margin_ns = vp_known_margin_ns(summary, summary->margins.owners, lines[i].frame);
        const char *source = vp_say_source(page, lines[i].frame);
        VP_ADD_ROW(page, &table, vp_say_percent(page, lines[i].ns, widest_ns),
                   margin_ns ? vp_say_percent(page, margin_ns, widest_ns) : NULL,
                   vp_say_weight(summary, lines[i].ns, margin_ns),
                   vp_say_line(page, lines[i].frame), source,
                   i < EXPLAINED_ROWS ? say_callee(page, &lines[i], source) : "");
        any_is_users |= vp_is_users(summary, lines[i].frame);
        rest_ns -= lines[i].ns;
    }
    if (rest_ns)
        VP_ADD_ROW(page, &table, vp_say_percent(page, rest_ns, widest_ns), "",
                   vp_say_weight(summary, rest_ns, widest_ns), "",
                   vp_say(summary, "[%s]",
                          vp_say_count(summary, summary->own_lines.count - count, "other line")));
    add_unsampled(page, &table, widest_ns);
    vp_add_titled_table(page, any_is_users ? "Your code" : "Code", vp_say_view(page), &table);
}

/* A parent is never smaller than its child, so the largest imports form a tree. */
static void add_imports(vp_page *page) {
    vp_summary *summary = page->summary;
    if (!page->options.limit && !vp_imports_matter(summary))
        return;
    vp_tally order = {&summary->failed}, shown = {&summary->failed};
    for (size_t i = 0; i < summary->imports.count; i++)
        vp_tally_add(&order, i, summary->imports.items[i].ns);
    vp_tally_sort(&order);
    bool dominate = summary->import_ns > summary->view_ns / 2;
    size_t rows = dominate ? VP_MAX(page->rows, 6U) : page->minor_rows + !page->options.limit;
    for (size_t i = 0; i < VP_MIN(order.entries.count, rows); i++)
        vp_tally_add(&shown, order.entries.items[i].key, 1);
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_NAME}};
    VP_ADD_ROW(page, &table, "share", vp_weight_name(summary), "module");
    uint64_t margin_ns = vp_widest_margin_ns(summary);
    for (size_t i = 0; i < summary->imports.count; i++) {
        const vp_import *import = &summary->imports.items[i];
        if (vp_tally_get(&shown, i))
            VP_ADD_ROW(page, &table, vp_say_percent(page, import->ns, margin_ns),
                       vp_say_weight(summary, import->ns, margin_ns),
                       vp_say(summary, "%*s%s", 2 * (int)import->depth, "",
                              vp_say_import(summary, import->frame)));
    }
    vp_tally_free(&order);
    vp_tally_free(&shown);
    vp_add_titled_table(page, "Imports",
                        vp_say(summary, "%s in all; each includes those under it",
                               vp_say_weight(summary, summary->import_ns, margin_ns)),
                        &table);
}

static const char *say_kinds(vp_page *page) {
    vp_summary *summary = page->summary;
    if (summary->options.wall || vp_sums_bytes(summary))
        return vp_say_view(page);
    const char *kinds = "";
    for (size_t i = 0; i < VP_MIN(summary->kinds.count, 5); i++) {
        const vp_share *kind = &summary->kinds.items[i];
        const char *name = !strcmp(kind->name, VP_KIND_PYTHON)
                               ? "Python"
                               : vp_say_briefly(summary, kind->name, 20);
        if (kind->ns >= summary->view_ns / 100)
            kinds = vp_join(page, kinds, ", ",
                            vp_say(summary, "%s %s",
                                   vp_say_share(summary, vp_share_of(kind->ns, summary->view_ns)),
                                   name));
    }
    return vp_say(summary, "shares of the CPU time, which is %s", kinds);
}

/* In a list by total time, these would repeat the row of what they call, or of the imports. */
static bool repeats_its_callee(const vp_page *page, vp_id function) {
    const vp_summary *summary = page->summary;
    const char *name = name_of(page, function);
    return summary->wrappers[function] || (summary->passes_on[function] && *name == '<') ||
           (!is_users(page, function) && !strcmp(name, "<module>"));
}

/* Picks the functions with most self time, and then the user's own that spend much time in their
 * callees. */
static void choose_functions(vp_page *page, size_t rows, vp_tally *chosen) {
    vp_summary *summary = page->summary;
    const vp_hot_function *functions = summary->functions.items;
    bool by_total = page->options.by_total;
    size_t by_self = by_total ? 0 : rows - rows / 3;
    vp_tally callers = {&summary->failed};
    for (size_t i = 0; i < summary->functions.count; i++) {
        vp_id function = functions[i].function;
        double share = vp_share_of(functions[i].total_ns, summary->view_ns);
        if (i < by_self && (!i || functions[i].self_ns >= page->least_ns))
            vp_tally_add(chosen, i, 1);
        else if (by_total ? !repeats_its_callee(page, function)
                          : share >= 0.05 && share < 0.95 && is_users(page, function) &&
                                *name_of(page, function) != '<' && !summary->passes_on[function])
            vp_tally_add(&callers, i, functions[i].total_ns);
    }
    vp_tally_sort(&callers);
    size_t room = rows - chosen->entries.count, count = VP_MIN(callers.entries.count, room);
    for (size_t i = 0; i < count; i++)
        vp_tally_add(chosen, callers.entries.items[i].key, 1);
    for (size_t i = by_self;
         !by_total && i < summary->functions.count && chosen->entries.count < rows; i++)
        if (functions[i].self_ns >= page->least_ns && !vp_tally_get(chosen, i))
            vp_tally_add(chosen, i, 1);
    /* Equal amounts sort by key, which is the order of self time. */
    if (!by_total)
        vp_tally_sort(chosen);
    vp_tally_free(&callers);
}

static void add_functions(vp_page *page, size_t rows) {
    vp_summary *summary = page->summary;
    vp_tally chosen = {&summary->failed};
    choose_functions(page, rows, &chosen);
    uint64_t widest_self_ns = 0;
    for (size_t i = 0; i < chosen.entries.count; i++) {
        vp_id function = summary->functions.items[chosen.entries.items[i].key].function;
        widest_self_ns =
            VP_MAX(widest_self_ns, vp_known_margin_ns(summary, summary->margins.self, function));
    }
    uint64_t widest_total_ns = VP_MAX(widest_self_ns, vp_widest_margin_ns(summary));
    vp_table table = {
        {VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_FIGURE, VP_CELL_NAME, VP_CELL_LOCATION}};
    VP_ADD_ROW(page, &table, "self", vp_weight_name(summary), "total", "function", "where");
    for (size_t i = 0; i < chosen.entries.count; i++) {
        const vp_hot_function *hot = &summary->functions.items[chosen.entries.items[i].key];
        const vp_function *function = &summary->profile->functions.items[hot->function];
        VP_ADD_ROW(page, &table, vp_say_percent(page, hot->self_ns, widest_self_ns),
                   vp_say_weight(summary, hot->self_ns,
                                 vp_known_margin_ns(summary, summary->margins.self, hot->function)),
                   vp_say_percent(page, hot->total_ns, widest_total_ns), function->name,
                   vp_say_location(summary, hot->function, function->line));
    }
    vp_tally_free(&chosen);
    vp_add_titled_table(page, vp_sums_bytes(summary) ? "Functions" : "Hot functions",
                        say_kinds(page), &table);
}

static void add_lines(vp_page *page) {
    vp_summary *summary = page->summary;
    const vp_hot_line *lines = summary->lines.items;
    size_t count =
        VP_MIN(summary->lines.count, page->options.limit ? page->rows : page->hot_rows * 2 / 3);
    uint64_t widest_ns = widest_margin(page, summary->margins.lines, lines, count);
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_LOCATION, VP_CELL_NAME}};
    VP_ADD_ROW(page, &table, "share", "native", "line", "source");
    for (size_t i = 0; i < count && lines[i].ns >= page->least_ns; i++)
        VP_ADD_ROW(page, &table, vp_say_percent(page, lines[i].ns, widest_ns),
                   lines[i].native_ns ? vp_say_percent(page, lines[i].native_ns, widest_ns) : "",
                   vp_say_line(page, lines[i].frame), vp_say_source(page, lines[i].frame));
    vp_add_titled_table(page, vp_sums_bytes(summary) ? "Lines" : "Hot lines", vp_say_view(page),
                        &table);
}

/* Steps before `from` are left out, as are wrappers, and library code before the step `last_own`. A
 * share is shown where it has fallen. */
static const char *say_steps(vp_page *page, size_t from, size_t last_own) {
    vp_summary *summary = page->summary;
    const char *steps = "";
    uint64_t shown_ns = summary->view_ns;
    for (size_t i = from; i < summary->path.count; i++) {
        const vp_path_step *step = &summary->path.items[i];
        const char *name = vp_say_briefly(summary, name_of(page, step->function), 36);
        bool is_last = i + 1 == summary->path.count, is_own = is_users(page, step->function);
        /* A library that keeps most of the time does more than lead to the user's code. */
        bool only_leads =
            i < last_own && !is_own && summary->path.items[last_own].ns > step->ns / 2;
        if (!page->options.limit && !is_last && (only_leads || summary->wrappers[step->function])) {
            steps = vp_ends_with(steps, "…") ? steps : vp_join(page, steps, " › ", "…");
            continue;
        }
        if (i && !is_last && !strcmp(name, "<module>") &&
            vp_starts_with(name_of(page, step[-1].function), VP_IMPORT_MARKER))
            continue;
        if (step->calls > 1)
            name = vp_say(summary, "%s ×%" PRIu32, name, step->calls);
        if (step->ns + summary->view_ns / 20 < shown_ns || is_last) {
            name = vp_say(summary, "%s %s", name,
                          vp_say_share(summary, vp_share_of(step->ns, summary->view_ns)));
            shown_ns = step->ns;
        }
        steps = vp_join(page, *steps || !from ? steps : "…", " › ", name);
    }
    return steps;
}

static void add_path(vp_page *page) {
    /* More steps than this never fit the two lines that the path gets. */
    enum { MOST_STEPS = 100 };
    const vp_summary *summary = page->summary;
    size_t count = summary->path.count, last_own = 0;
    if (count < 2)
        return;
    size_t from = count > MOST_STEPS ? count - MOST_STEPS : 0;
    for (size_t i = from; i < count; i++) {
        vp_id function = summary->path.items[i].function;
        last_own = is_users(page, function) && !summary->wrappers[function] ? i : last_own;
        from = vp_starts_worker(&summary->profile->functions.items[function]) ? i : from;
    }
    size_t most = page->options.limit ? SIZE_MAX : VP_MAX(page->options.width, 60) * 2 - 40;
    const char *path = say_steps(page, from, last_own);
    for (from++; from < count && vp_text_width(path) > most; from++)
        path = say_steps(page, from, last_own);
    vp_add_section(page, VP_BOLD, vp_sums_bytes(summary) ? "Largest path" : "Hot path", path);
}

void vp_add_code_sections(vp_page *page) {
    const vp_summary *summary = page->summary;
    size_t main_rows =
        page->options.limit || page->waits_first || (summary->heap && !vp_sums_bytes(summary))
            ? page->hot_rows
            : VP_MAIN_ROWS;
    bool has_vm = summary->own_lines.count > 1 ||
                  (summary->own_lines.count && summary->own_lines.items[0].frame);
    bool functions_first = !has_vm || page->options.by_total;
    if (functions_first)
        add_functions(page, main_rows);
    if (has_vm)
        add_own_lines(page, functions_first ? page->hot_rows : main_rows);
    add_imports(page);
    if (!functions_first && page->left_out < 2 && (page->options.limit || !vp_sums_bytes(summary)))
        add_functions(page, page->hot_rows);
    if (!has_vm || page->options.limit)
        add_lines(page);
    if (!page->left_out)
        add_path(page);
}
