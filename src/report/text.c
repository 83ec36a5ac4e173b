/* The report that people read: one screen, with the answer first. */
#include "report/parts.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/origin.h"
#include "report/requests_text.h"
#include "report/table.h"
#include "report/words.h"

/* The report should fit a laptop's terminal, so its tables shrink until it has this many lines. */
enum { SCREEN_LINES = 42, MOST_ROWS = 10, FEWEST_ROWS = 3, MOST_FINDINGS = 4 };
/* An interpreter grows by about this much just by starting and importing. */
enum { NOTABLE_GROWTH = 32 << 20 };

typedef struct {
    vp_summary *summary;
    vp_text_options options;
    vp_buffer *text;
    size_t rows, hot_rows, minor_rows;
    bool waits_first;  /* the code that used the CPU is not where the time went */
    uint64_t least_ns; /* a row with less is not worth its line */
} page;

#define ADD_ROW(self, table, ...)                                                                  \
    vp_summary_push((self)->summary, &(table)->rows, (vp_table_row){{__VA_ARGS__}})

static const char *percent(page *self, uint64_t ns) {
    return vp_say(self->summary, "%.1f%%", vp_share_of(ns, self->summary->view_ns) * 100);
}

static const char *duration(page *self, uint64_t ns) {
    return vp_say_time(self->summary, ns);
}

static const char *place(page *self, vp_id frame) {
    return frame ? vp_say_frame(self->summary, frame) : "";
}

/* A title, and on the same line a text that wraps. */
static void add_section(page *self, const char *style, const char *title, const char *text) {
    vp_buffer_add_byte(self->text, '\n');
    vp_add_style(self->text, style, self->options);
    size_t used = vp_add_fitted(self->text, title, self->options.width, false) + 2;
    vp_add_style(self->text, NULL, self->options);
    bool beside = used * 4 <= self->options.width;
    if (*text)
        vp_buffer_add_text(self->text, beside ? "  " : "\n  ");
    vp_add_wrapped(self->text, text, beside ? used : 2, self->options.width);
}

static void add_titled_table(page *self, const char *title, const char *text, vp_table *table) {
    if (table->rows.count > 1)
        add_section(self, VP_BOLD, title, text);
    vp_add_table(self->text, table, self->options);
}

static const char *join(page *self, const char *list, const char *between, const char *item) {
    return *list ? vp_say(self->summary, "%s%s%s", list, between, item) : item;
}

static const char *running_name(const page *self) {
    return self->summary->only_wall_time ? "wall" : "CPU";
}

static void add_warning(page *self) {
    if (!*self->summary->trust.warning)
        return;
    vp_add_style(self->text, VP_BOLD VP_YELLOW, self->options);
    vp_add_wrapped(self->text, self->summary->trust.warning, 0, self->options.width);
    vp_add_style(self->text, NULL, self->options);
    vp_buffer_add_byte(self->text, '\n');
}

static void add_heading(page *self) {
    vp_summary *summary = self->summary;
    const vp_process *first = &summary->profile->processes.items[0];
    for (size_t i = summary->processes.count; i--;)
        if (!summary->processes.items[i].is_child)
            first = &summary->profile->processes.items[summary->processes.items[i].process];
    const char *facts =
        vp_say(summary, "%s of %s time", duration(self, summary->state_ns[VP_STATE_RUNNING]),
               running_name(self));
    if (summary->wall_ns)
        facts = join(self, facts, " in ", duration(self, summary->wall_ns));
    if (summary->processes.count > 1)
        facts = join(self, facts, ", ", vp_say_count(summary, summary->processes.count, "process"));
    if (summary->threads.count > summary->processes.count)
        facts = join(self, facts, ", ", vp_say_count(summary, summary->threads.count, "thread"));
    vp_add_style(self->text, VP_BOLD, self->options);
    vp_add_wrapped(self->text, join(self, vp_say_briefly(summary, first->command, 40), ": ", facts),
                   0, self->options.width);
    vp_add_style(self->text, NULL, self->options);
}

static void add_findings(page *self) {
    size_t count =
        VP_MIN(self->summary->findings.count, VP_MAX(MOST_FINDINGS, self->options.limit));
    for (size_t i = 0; i < count; i++) {
        vp_buffer_add_text(self->text, i ? "" : "\n");
        vp_add_style(self->text, VP_YELLOW, self->options);
        vp_buffer_add_text(self->text, "• ");
        vp_add_style(self->text, NULL, self->options);
        vp_add_wrapped(self->text, self->summary->findings.items[i].text, 2, self->options.width);
    }
}

static const char *describe_view(page *self) {
    vp_summary *summary = self->summary;
    if (summary->options.wall)
        return vp_say(summary, "%s of wall time%s", duration(self, summary->view_ns),
                      summary->options.omit_idle && summary->idle_ns ? ", without idle waits" : "");
    const char *kinds = "";
    for (size_t i = 0; i < VP_MIN(summary->kinds.count, 5); i++) {
        const vp_share *kind = &summary->kinds.items[i];
        const char *name = !strcmp(kind->name, VP_KIND_PYTHON)
                               ? "Python"
                               : vp_say_briefly(summary, kind->name, 20);
        if (kind->ns >= summary->view_ns / 1000)
            kinds =
                join(self, kinds, ", ",
                     vp_say(summary, "%s %s",
                            vp_say_share(summary, vp_share_of(kind->ns, summary->view_ns)), name));
    }
    return vp_say(summary, "CPU time is %s", kinds);
}

static bool is_users(page *self, vp_id function) {
    return vp_origin_of(&self->summary->profile->functions.items[function]) == VP_ORIGIN_USER;
}

/* Picks the functions with most self time, and then the user's own that spend much time in their
 * callees. */
static void choose_functions(page *self, vp_tally *chosen) {
    vp_summary *summary = self->summary;
    const vp_hot_function *functions = summary->functions.items;
    bool by_total = self->options.by_total;
    size_t by_self = by_total ? 0 : self->hot_rows - self->hot_rows / 3;
    vp_tally callers = {&summary->failed};
    for (size_t i = 0; i < summary->functions.count; i++) {
        double share = vp_share_of(functions[i].total_ns, summary->view_ns);
        if (i < by_self && (!i || functions[i].self_ns >= self->least_ns))
            vp_tally_add(chosen, i, 1);
        else if (by_total ||
                 (share >= 0.1 && share < 0.95 && is_users(self, functions[i].function)))
            vp_tally_add(&callers, i, functions[i].total_ns);
    }
    vp_tally_sort(&callers);
    size_t room = self->hot_rows - chosen->entries.count,
           count = VP_MIN(callers.entries.count, room);
    for (size_t i = 0; i < count; i++)
        vp_tally_add(chosen, callers.entries.items[i].key, 1);
    for (size_t i = by_self; i < summary->functions.count && chosen->entries.count < self->hot_rows;
         i++)
        if (functions[i].self_ns >= self->least_ns && !vp_tally_get(chosen, i))
            vp_tally_add(chosen, i, 1);
    /* Equal amounts sort by key, which is the order of self time. */
    if (!by_total)
        vp_tally_sort(chosen);
    vp_tally_free(&callers);
}

static void add_functions(page *self) {
    vp_summary *summary = self->summary;
    vp_tally chosen = {&summary->failed};
    choose_functions(self, &chosen);
    vp_table table = {
        {VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_FIGURE, VP_CELL_NAME, VP_CELL_LOCATION}};
    ADD_ROW(self, &table, "self", "time", "total", "function", "where");
    for (size_t i = 0; i < chosen.entries.count; i++) {
        const vp_hot_function *hot = &summary->functions.items[chosen.entries.items[i].key];
        const vp_function *function = &summary->profile->functions.items[hot->function];
        ADD_ROW(self, &table, percent(self, hot->self_ns), duration(self, hot->self_ns),
                percent(self, hot->total_ns), function->name,
                vp_say_location(summary, hot->function, function->line));
    }
    vp_tally_free(&chosen);
    add_titled_table(self, "Hot functions", describe_view(self), &table);
}

static void add_lines(page *self) {
    vp_summary *summary = self->summary;
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_LOCATION, VP_CELL_NAME}};
    ADD_ROW(self, &table, "time", "native", "line", "source");
    for (size_t i = 0; i < VP_MIN(summary->lines.count,
                                  (self->options.limit ? self->rows : self->hot_rows * 2 / 3));
         i++) {
        const vp_hot_line *line = &summary->lines.items[i];
        const vp_frame *frame = &summary->profile->frames.items[line->frame];
        const vp_function *function = vp_frame_function(summary->profile, line->frame);
        const char *source = vp_source_line(summary, line->frame);
        if (line->ns >= self->least_ns)
            ADD_ROW(self, &table, percent(self, line->ns),
                    line->native_ns ? percent(self, line->native_ns) : "",
                    vp_say(summary, "%s:%" PRIu32, vp_short_path(function->file), frame->line),
                    *source ? source : vp_say(summary, "(in %s)", function->name));
    }
    add_titled_table(self, "Hot lines", "", &table);
}

/* Steps before `from` are left out, as is library code before the step `last_own`. A share is
 * shown where it has fallen. */
static const char *say_steps(page *self, size_t from, size_t last_own) {
    vp_summary *summary = self->summary;
    const char *steps = "";
    uint64_t shown_ns = summary->view_ns;
    for (size_t i = from; i < summary->path.count; i++) {
        const vp_path_step *step = &summary->path.items[i];
        if (i < last_own && !is_users(self, step->function)) {
            steps = vp_ends_with(steps, "…") ? steps : join(self, steps, " › ", "…");
            continue;
        }
        const char *name =
            vp_say_briefly(summary, summary->profile->functions.items[step->function].name, 36);
        if (step->calls > 1)
            name = vp_say(summary, "%s ×%" PRIu32, name, step->calls);
        if (step->ns + summary->view_ns / 20 < shown_ns || i + 1 == summary->path.count) {
            name = vp_say(summary, "%s %s", name,
                          vp_say_share(summary, vp_share_of(step->ns, summary->view_ns)));
            shown_ns = step->ns;
        }
        steps = join(self, *steps || !from ? steps : "…", " › ", name);
    }
    return steps;
}

static void add_path(page *self) {
    /* More steps than this never fit the two lines that the path gets. */
    enum { MOST_STEPS = 40 };
    const vp_summary *summary = self->summary;
    size_t count = summary->path.count, last_own = 0;
    if (count < 2)
        return;
    for (size_t i = 0; i < count && !self->options.limit; i++)
        last_own = is_users(self, summary->path.items[i].function) ? i : last_own;
    size_t most = self->options.limit ? SIZE_MAX : VP_MAX(self->options.width, 60) * 2 - 40;
    size_t from = count > MOST_STEPS ? count - MOST_STEPS : 0;
    const char *path = say_steps(self, from, last_own);
    for (from++; from < count && vp_text_width(path) > most; from++)
        path = say_steps(self, from, last_own);
    add_section(self, VP_BOLD, "Hot path", path);
}

static void add_waits(page *self) {
    /* Running is no wait, so its index is reused for the time spent waiting for other threads'
     * work. */
    enum { FOR_OTHERS = VP_STATE_RUNNING };
    static const char *const names[VP_STATES] = {"for others", "no CPU",   "GIL",    "lock",
                                                 "blocked",    "awaiting", "stopped"};
    vp_summary *summary = self->summary;
    uint64_t state_ns[VP_STATES] = {0}, least_ns = self->options.limit ? 0 : summary->wall_ns / 25;
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_NAME, VP_CELL_EXTRA, VP_CELL_NAME, VP_CELL_NAME}};
    ADD_ROW(self, &table, "time", "state", "threads", "where", "source");
    /* Suspended tasks can be thousands, and would crowd out the threads. */
    size_t shown[2] = {0};
    for (size_t i = 0; i < summary->waits.count; i++) {
        const vp_wait *wait = &summary->waits.items[i];
        int sort = wait->reason == VP_WAIT_JOINING ? FOR_OTHERS : (int)wait->state;
        state_ns[sort] += wait->idle ? 0 : wait->ns;
        if (!wait->idle && wait->ns > least_ns && wait->state != VP_STATE_RUNNABLE &&
            shown[wait->state == VP_STATE_AWAITING]++ < self->minor_rows)
            ADD_ROW(self, &table, duration(self, wait->ns), names[sort],
                    vp_say(summary, "%" PRIu32, wait->threads), place(self, wait->frame),
                    vp_source_line(summary, wait->frame));
    }
    const char *totals = "";
    for (int state = VP_STATES; state--;)
        if (state_ns[state] > least_ns)
            totals = join(self, totals, ", ",
                          vp_say(summary, "%s %s", names[state], duration(self, state_ns[state])));
    if (summary->idle_ns > least_ns)
        totals =
            join(self, totals, ", ", vp_say(summary, "idle %s", duration(self, summary->idle_ns)));
    if (*totals)
        add_section(self, VP_BOLD, "Waiting", totals);
    vp_add_table(self->text, &table, self->options);
}

static const char *say_omitted(page *self, size_t shown, size_t count) {
    return shown < count ? vp_say(self->summary, "%zu of %zu", shown, count) : "";
}

static void add_processes(page *self) {
    vp_summary *summary = self->summary;
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_FIGURE, VP_CELL_NAME, VP_CELL_NAME, VP_CELL_NAME}};
    ADD_ROW(self, &table, running_name(self), "pid", "command", "ending", "hottest");
    for (size_t i = 0; i < VP_MIN(summary->processes.count, self->minor_rows + 2); i++) {
        const vp_process_row *row = &summary->processes.items[i];
        const vp_process *process = &summary->profile->processes.items[row->process];
        ADD_ROW(self, &table, duration(self, row->cpu_ns),
                vp_say(summary, "%" PRIu32, process->pid), process->command,
                vp_say_ending(summary, &summary->profile->statuses.items[row->process]),
                place(self, row->frame));
    }
    add_titled_table(self, "Processes",
                     say_omitted(self, table.rows.count - 1, summary->processes.count), &table);
}

static void add_threads(page *self) {
    vp_summary *summary = self->summary;
    vp_table table = {
        {VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_EXTRA, VP_CELL_EXTRA, VP_CELL_NAME, VP_CELL_NAME}};
    ADD_ROW(self, &table, running_name(self), "GIL", "lock", "blocked", "thread", "hottest");
    for (size_t i = 0; i < VP_MIN(summary->threads.count, self->minor_rows + 1); i++) {
        const vp_thread_row *row = &summary->threads.items[i];
        uint64_t ns =
            summary->options.wall ? row->life_ns - row->idle_ns : row->state_ns[VP_STATE_RUNNING];
        const vp_thread *thread = &summary->profile->threads.items[row->thread];
        const char *times[VP_STATES],
            *name = vp_say(summary, "%" PRIu64 " %s", thread->tid, thread->name);
        for (vp_state state = 0; state < VP_STATES; state++)
            times[state] =
                !state || row->state_ns[state] ? duration(self, row->state_ns[state]) : "";
        if (ns > summary->wall_ns / 25 || self->options.limit)
            ADD_ROW(self, &table, times[VP_STATE_RUNNING], times[VP_STATE_GIL],
                    times[VP_STATE_LOCK], times[VP_STATE_BLOCKED], name, place(self, row->frame));
    }
    /* With only one busy thread, the table would repeat the rest of the report. */
    if (table.rows.count == 2)
        table.rows.count = 1;
    add_titled_table(self, "Threads",
                     say_omitted(self, table.rows.count - 1, summary->threads.count), &table);
}

static void add_shares(page *self, const char *title, const vp_share *shares, size_t count,
                       size_t rows) {
    /* The names of tests and routes differ at their ends, so a long one loses its start. */
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_LOCATION, VP_CELL_NAME}};
    ADD_ROW(self, &table, "share", "time", "name", "hottest");
    for (size_t i = 0; i < VP_MIN(count, rows); i++)
        ADD_ROW(self, &table, percent(self, shares[i].ns), duration(self, shares[i].ns),
                shares[i].name, place(self, shares[i].frame));
    add_titled_table(self, title, say_omitted(self, rows, count), &table);
}

static void add_memory(page *self) {
    vp_summary *summary = self->summary;
    const vp_memory_growth *growth = &summary->memory;
    if (growth->grown_bytes < (self->options.limit ? 1 : NOTABLE_GROWTH))
        return;
    const char *text = vp_say(
        summary, "rose from %s to %s, and ended at %s", vp_say_bytes(summary, growth->first_bytes),
        vp_say_bytes(summary, growth->peak_bytes), vp_say_bytes(summary, growth->last_bytes));
    if (summary->processes.count > 1)
        text = vp_say(summary, "%s in process %" PRIu32, text,
                      summary->profile->processes.items[growth->process].pid);
    add_section(self, VP_BOLD, "Memory", text);
}

static void add_routes(page *self) {
    vp_table table = vp_routes_table(self->summary, self->rows);
    add_titled_table(self, "Routes", say_omitted(self, self->rows, self->summary->routes.count),
                     &table);
}

static void add_page(page *self) {
    vp_summary *summary = self->summary;
    bool several_processes = summary->processes.count > 1;
    add_warning(self);
    add_heading(self);
    add_findings(self);
    add_routes(self);
    add_shares(self, "Groups", summary->groups.items, summary->groups.count,
               VP_MAX(self->rows, MOST_ROWS));
    if (self->waits_first)
        add_waits(self);
    add_functions(self);
    add_lines(self);
    add_path(self);
    if (!self->waits_first)
        add_waits(self);
    if (!summary->groups.count)
        add_shares(self, "Labels", summary->labels.items, summary->labels.count, self->minor_rows);
    if (several_processes)
        add_processes(self);
    if (!several_processes || self->options.limit)
        add_threads(self);
    add_memory(self);
    add_section(self, summary->trust.complete ? VP_BOLD : VP_BOLD VP_YELLOW, "Trust",
                summary->trust.text);
}

void vp_summary_add_text(vp_summary *summary, vp_text_options options, vp_buffer *text) {
    size_t start = text->size, lines;
    options.width = VP_MAX(options.width, 20);
    page self = {summary,
                 options,
                 text,
                 options.limit ? options.limit : MOST_ROWS,
                 .waits_first = !summary->options.wall && vp_mostly_waits(summary),
                 .least_ns = options.limit ? 1 : summary->view_ns / 100 + 1};
    do {
        self.hot_rows = self.waits_first && !options.limit ? VP_MIN(self.rows, 5) : self.rows;
        self.minor_rows = options.limit ? options.limit : (self.rows + 1) / 2 - (self.rows < 4);
        text->size = start;
        add_page(&self);
        lines = 0;
        for (size_t i = start; i < text->size; i++)
            lines += text->bytes[i] == '\n';
    } while (!options.limit && lines > SCREEN_LINES && --self.rows >= FEWEST_ROWS);
    text->failed |= summary->failed;
}
