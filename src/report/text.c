/* The report that people read: one screen, with the answer first. */
#include "report/page.h"

#include <inttypes.h>

#include "report/heap.h"
#include "report/margins.h"
#include "report/requests_text.h"
#include "report/source_lines.h"

/* The report should fit a laptop's terminal, so its tables shrink until it has this many lines. */
enum { SCREEN_LINES = 44, FEWEST_ROWS = 3, MOST_FINDINGS = 4 };
/* An interpreter grows by about this much just by starting and importing. */
enum { NOTABLE_GROWTH = 32 << 20 };

static const char *duration(vp_page *self, uint64_t ns) {
    return vp_say_time(self->summary, ns);
}

/* The ends of a wait are known to about the time between two polls. */
static const char *waiting(vp_page *self, uint64_t ns) {
    return vp_say_rough_time(self->summary, ns, 5 * VP_MILLISECOND);
}

static const char *place(vp_page *self, vp_id frame) {
    return frame ? vp_say_frame(self->summary, frame) : "";
}

static const char *running_name(const vp_page *self) {
    return self->summary->only_wall_time ? "wall" : "CPU";
}

static void add_warning(vp_page *self) {
    if (!*self->summary->trust.warning)
        return;
    vp_add_style(self->text, VP_BOLD VP_YELLOW, self->options);
    vp_add_wrapped(self->text, self->summary->trust.warning, 0, self->options.width);
    vp_add_style(self->text, NULL, self->options);
    vp_buffer_add_byte(self->text, '\n');
}

static void add_heading(vp_page *self) {
    vp_summary *summary = self->summary;
    const vp_process *first = &summary->profile->processes.items[0];
    for (size_t i = summary->processes.count; i--;)
        if (!summary->processes.items[i].is_child)
            first = &summary->profile->processes.items[summary->processes.items[i].process];
    const char *facts =
        vp_say(summary, "%s of %s time", duration(self, summary->state_ns[VP_STATE_RUNNING]),
               running_name(self));
    if (summary->wall_ns)
        facts = vp_join(self, facts, " in ", duration(self, summary->wall_ns));
    if (vp_sums_bytes(summary))
        facts = vp_say_heap_totals(summary);
    if (summary->processes.count > 1)
        facts =
            vp_join(self, facts, ", ", vp_say_count(summary, summary->processes.count, "process"));
    if (summary->threads.count > summary->processes.count && !vp_sums_bytes(summary))
        facts = vp_join(self, facts, ", ", vp_say_count(summary, summary->threads.count, "thread"));
    vp_add_style(self->text, VP_BOLD, self->options);
    vp_add_wrapped(self->text,
                   vp_join(self, vp_say_briefly(summary, first->command, 40), ": ", facts), 0,
                   self->options.width);
    vp_add_style(self->text, NULL, self->options);
}

static void add_findings(vp_page *self) {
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

static void add_waits(vp_page *self) {
    /* Running is no wait, so its index is reused for the time spent waiting for other threads'
     * work. */
    enum { FOR_OTHERS = VP_STATE_RUNNING };
    static const char *const names[VP_STATES] = {"for others", "no CPU",   "GIL",    "lock",
                                                 "blocked",    "awaiting", "stopped"};
    vp_summary *summary = self->summary;
    uint64_t state_ns[VP_STATES] = {0}, least_ns = self->options.limit ? 0 : summary->wall_ns / 25;
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_NAME, VP_CELL_EXTRA, VP_CELL_NAME, VP_CELL_NAME}};
    VP_ADD_ROW(self, &table, "time", "state", "threads", "where", "source");
    /* Suspended tasks can be thousands, and would crowd out the threads. */
    size_t shown[2] = {0},
           rows = self->waits_first && !self->options.limit ? VP_MAIN_ROWS / 2 : self->minor_rows;
    for (size_t i = 0; i < summary->waits.count; i++) {
        const vp_wait *wait = &summary->waits.items[i];
        int sort = wait->reason == VP_WAIT_JOINING ? FOR_OTHERS : (int)wait->state;
        state_ns[sort] += wait->idle ? 0 : wait->ns;
        if (!wait->idle && wait->ns > least_ns && wait->state != VP_STATE_RUNNABLE &&
            shown[wait->state == VP_STATE_AWAITING]++ < rows)
            VP_ADD_ROW(self, &table, waiting(self, wait->ns), names[sort],
                       vp_say(summary, "%" PRIu32, wait->threads), place(self, wait->frame),
                       vp_source_line(summary, wait->frame));
    }
    const char *totals = "";
    for (int state = VP_STATES; state--;)
        if (state_ns[state] > least_ns)
            totals =
                vp_join(self, totals, ", ",
                        vp_say(summary, "%s %s", names[state], waiting(self, state_ns[state])));
    if (summary->idle_ns > least_ns)
        totals = vp_join(self, totals, ", ",
                         vp_say(summary, "idle %s", waiting(self, summary->idle_ns)));
    if (*totals)
        vp_add_section(self, VP_BOLD, "Waiting", totals);
    vp_add_table(self->text, &table, self->options);
}

static const char *say_omitted(vp_page *self, size_t shown, size_t count) {
    return shown < count ? vp_say(self->summary, "%zu of %zu", shown, count) : "";
}

static void add_processes(vp_page *self) {
    vp_summary *summary = self->summary;
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_FIGURE, VP_CELL_NAME, VP_CELL_NAME, VP_CELL_NAME}};
    VP_ADD_ROW(self, &table, running_name(self), "pid", "command", "ending", "hottest");
    for (size_t i = 0; i < VP_MIN(summary->processes.count, self->minor_rows + 2); i++) {
        const vp_process_row *row = &summary->processes.items[i];
        const vp_process *process = &summary->profile->processes.items[row->process];
        VP_ADD_ROW(self, &table, duration(self, row->cpu_ns),
                   vp_say(summary, "%" PRIu32, process->pid), process->command,
                   vp_say_ending(summary, &summary->profile->statuses.items[row->process]),
                   place(self, row->frame));
    }
    vp_add_titled_table(self, "Processes",
                        say_omitted(self, table.rows.count - 1, summary->processes.count), &table);
}

static void add_threads(vp_page *self) {
    vp_summary *summary = self->summary;
    vp_table table = {
        {VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_EXTRA, VP_CELL_EXTRA, VP_CELL_NAME, VP_CELL_NAME}};
    VP_ADD_ROW(self, &table, running_name(self), "GIL", "lock", "blocked", "thread", "hottest");
    for (size_t i = 0; i < VP_MIN(summary->threads.count, self->minor_rows + 1); i++) {
        const vp_thread_row *row = &summary->threads.items[i];
        uint64_t ns =
            summary->options.wall ? row->life_ns - row->idle_ns : row->state_ns[VP_STATE_RUNNING];
        const vp_thread *thread = &summary->profile->threads.items[row->thread];
        const char *times[VP_STATES],
            *name = vp_say(summary, "%" PRIu64 " %s", thread->tid, thread->name);
        for (vp_state state = 0; state < VP_STATES; state++)
            times[state] = !state                 ? duration(self, row->state_ns[state])
                           : row->state_ns[state] ? waiting(self, row->state_ns[state])
                                                  : "";
        if (ns > summary->wall_ns / 25 || self->options.limit)
            VP_ADD_ROW(self, &table, times[VP_STATE_RUNNING], times[VP_STATE_GIL],
                       times[VP_STATE_LOCK], times[VP_STATE_BLOCKED], name,
                       place(self, row->frame));
    }
    /* With only one busy thread, the table would repeat the rest of the report. */
    if (table.rows.count == 2)
        table.rows.count = 1;
    vp_add_titled_table(self, "Threads",
                        say_omitted(self, table.rows.count - 1, summary->threads.count), &table);
}

static void add_shares(vp_page *self, const char *title, const vp_share *shares, size_t count,
                       size_t rows) {
    /* The names of tests and routes differ at their ends, so a long one loses its start. */
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_LOCATION, VP_CELL_NAME}};
    VP_ADD_ROW(self, &table, "share", vp_weight_name(self->summary), "name",
               vp_sums_bytes(self->summary) ? "largest" : "hottest");
    uint64_t margin_ns = vp_widest_margin_ns(self->summary);
    for (size_t i = 0; i < VP_MIN(count, rows); i++)
        VP_ADD_ROW(self, &table, vp_say_percent(self, shares[i].ns, margin_ns),
                   vp_say_weight(self->summary, shares[i].ns, margin_ns), shares[i].name,
                   place(self, shares[i].frame));
    vp_add_titled_table(self, title,
                        vp_join(self, say_omitted(self, rows, count), "; ", vp_say_view(self)),
                        &table);
}

static void add_memory(vp_page *self) {
    vp_summary *summary = self->summary;
    const vp_memory_growth *growth = &summary->memory;
    if (summary->heap || growth->grown_bytes < (self->options.limit ? 1 : NOTABLE_GROWTH))
        return;
    const char *text = vp_say(
        summary, "rose from %s to %s, and ended at %s", vp_say_bytes(summary, growth->first_bytes),
        vp_say_bytes(summary, growth->peak_bytes), vp_say_bytes(summary, growth->last_bytes));
    if (summary->processes.count > 1)
        text = vp_say(summary, "%s in process %" PRIu32, text,
                      summary->profile->processes.items[growth->process].pid);
    vp_add_section(self, VP_BOLD, "Memory",
                   vp_say(summary, "%s; record with --heap to see why", text));
}

static void add_routes(vp_page *self) {
    vp_table table = vp_routes_table(self->summary, self->rows);
    vp_add_titled_table(self, "Routes", say_omitted(self, self->rows, self->summary->routes.count),
                        &table);
}

static void add_page(vp_page *self) {
    vp_summary *summary = self->summary;
    bool several_processes = summary->processes.count > 1;
    add_warning(self);
    add_heading(self);
    add_findings(self);
    vp_add_peak_section(self);
    add_routes(self);
    add_shares(self, "Groups", summary->groups.items, summary->groups.count,
               VP_MAX(self->rows, VP_MAIN_ROWS));
    if (self->waits_first)
        add_waits(self);
    vp_add_code_sections(self);
    if (!self->waits_first)
        add_waits(self);
    /* Each route is a label too. */
    if (!summary->groups.count && summary->labels.count > summary->routes.count)
        add_shares(self, "Labels", summary->labels.items, summary->labels.count, self->minor_rows);
    if (vp_sums_bytes(summary)) {
        vp_add_heap_sections(self);
    } else {
        if (several_processes)
            add_processes(self);
        if (!several_processes || self->options.limit)
            add_threads(self);
        add_memory(self);
    }
    vp_add_section(self, summary->trust.complete ? VP_BOLD : VP_BOLD VP_YELLOW, "Trust",
                   summary->trust.text);
}

static bool shrink(vp_page *self) {
    if (self->rows == FEWEST_ROWS)
        return ++self->left_out <= 2;
    self->rows--;
    return true;
}

void vp_summary_add_text(vp_summary *summary, vp_text_options options, vp_buffer *text) {
    size_t start = text->size, lines;
    options.width = VP_MAX(options.width, 20);
    vp_page self = {summary,
                    options,
                    text,
                    options.limit ? options.limit : VP_MAIN_ROWS,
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
    } while (!options.limit && lines > SCREEN_LINES && shrink(&self));
    text->failed |= summary->failed;
}
