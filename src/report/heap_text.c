/* The sections of the text report that only the heap has. */
#include "report/heap.h"

#include <inttypes.h>

const char *vp_say_heap_view(const vp_summary *summary) {
    static const char *const words[VP_HEAP_VIEWS] = {"held at the peak", "held at the end",
                                                     "allocated"};
    return words[summary->profile->metric.view];
}

const char *vp_say_heap_totals(vp_summary *summary) {
    const vp_heap_summary *heap = summary->heap;
    const char *sizes[VP_HEAP_VIEWS];
    for (vp_heap_view view = 0; view < VP_HEAP_VIEWS; view++)
        sizes[view] = vp_say_rough_bytes(summary, (uint64_t)heap->sums.total[view].bytes,
                                         vp_heap_margin(heap->sums.total[view]));
    return vp_say(summary, "peak %s, %s live at the end, %s allocated", sizes[VP_VIEW_PEAK],
                  sizes[VP_VIEW_LIVE], sizes[VP_VIEW_ALLOCATED]);
}

static const char *place(vp_summary *summary, vp_id frame) {
    return frame ? vp_say_frame(summary, frame) : "[native code]";
}

static void add_holders(vp_page *page) {
    enum { SIZE_COLUMNS = 7 };
    vp_summary *summary = page->summary;
    const vp_heap_summary *heap = summary->heap;
    uint64_t live_bytes = (uint64_t)heap->sums.total[VP_VIEW_LIVE].bytes;
    /* One sample says little, and neither does a sliver of what is shown. */
    uint64_t least =
        page->options.limit ? 0 : VP_MAX(VP_MAX(summary->view_ns, live_bytes) / 50, 2 << 20);
    for (size_t i = 0, shown = 0; i < heap->holders.count && shown < page->minor_rows; i++) {
        const vp_line_holder *holder = &heap->holders.items[i];
        if (holder->bytes < least ||
            (!page->options.limit && vp_mostly_imports(&heap->lines[holder->frame])))
            continue;
        if (!shown++)
            vp_add_section(page, VP_BOLD, "Kept alive", "at the end, with a path from a root");
        /* A path says most at its end, so it wraps where a table would cut it. */
        vp_buffer_printf(page->text, "  %*s  ", SIZE_COLUMNS, vp_say_bytes(summary, holder->bytes));
        const char *line = holder->frame ? vp_say_line(page, holder->frame) : "";
        vp_add_wrapped(page->text,
                       vp_join(page, line, ": ", vp_say_briefly(summary, holder->path, 300)),
                       SIZE_COLUMNS + 4, page->options.width);
    }
}

static void add_processes(vp_page *page) {
    vp_summary *summary = page->summary;
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_FIGURE, VP_CELL_NAME, VP_CELL_NAME, VP_CELL_NAME}};
    VP_ADD_ROW(page, &table, "size", "pid", "command", "ending", "largest");
    for (size_t i = 0; i < VP_MIN(summary->processes.count, page->minor_rows + 2); i++) {
        const vp_process_row *row = &summary->processes.items[i];
        const vp_process *process = &summary->profile->processes.items[row->process];
        if (row->cpu_ns)
            VP_ADD_ROW(page, &table, vp_say_bytes(summary, row->cpu_ns),
                       vp_say(summary, "%" PRIu32, process->pid), process->command,
                       vp_say_ending(summary, &summary->profile->statuses.items[row->process]),
                       place(summary, row->frame));
    }
    vp_add_titled_table(page, "Processes", "", &table);
}

static void add_threads(vp_page *page) {
    vp_summary *summary = page->summary;
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_NAME, VP_CELL_NAME}};
    VP_ADD_ROW(page, &table, "size", "thread", "largest");
    for (size_t i = 0; i < VP_MIN(summary->threads.count, page->minor_rows + 1); i++) {
        const vp_thread_row *row = &summary->threads.items[i];
        const vp_thread *thread = &summary->profile->threads.items[row->thread];
        if (row->life_ns > (page->options.limit ? 0 : summary->view_ns / 25))
            VP_ADD_ROW(page, &table, vp_say_bytes(summary, row->life_ns),
                       vp_say(summary, "%" PRIu64 " %s", thread->tid, thread->name),
                       place(summary, row->frame));
    }
    if (table.rows.count == 2)
        table.rows.count = 1;
    vp_add_titled_table(page, "Threads", "by the one that allocated", &table);
}

static void add_residence(vp_page *page) {
    vp_summary *summary = page->summary;
    bool at_end = summary->profile->metric.view == VP_VIEW_LIVE;
    vp_residence reading = at_end ? summary->heap->at_end : summary->heap->at_highest;
    if (!reading.process)
        return;
    const vp_profile *profile = summary->profile;
    const char *parts =
        reading.held_bytes > reading.resident_bytes / 4 * 5
            ? vp_say(summary, "less than the %s in live blocks, since pages count only once used",
                     vp_say_bytes(summary, reading.held_bytes))
        : !reading.unexplained_bytes
            ? "the live blocks explain all of it"
            : vp_say(summary, "%s in live blocks, %s from before sampling, %s unexplained",
                     vp_say_bytes(summary, reading.held_bytes),
                     vp_say_bytes(summary,
                                  profile->statuses.items[reading.process].heap.resident_bytes),
                     vp_say_bytes(summary, reading.unexplained_bytes));
    vp_add_section(page, VP_BOLD, "Resident",
                   vp_say(summary, "%s at %s%s: %s", vp_say_bytes(summary, reading.resident_bytes),
                          at_end ? "the end" : "most",
                          summary->processes.count > 1
                              ? vp_say(summary, " in process %" PRIu32,
                                       profile->processes.items[reading.process].pid)
                              : "",
                          parts));
}

void vp_add_heap_sections(vp_page *page) {
    bool several_processes = page->summary->processes.count > 1;
    if (page->summary->profile->metric.view != VP_VIEW_ALLOCATED)
        add_holders(page);
    if (several_processes)
        add_processes(page);
    if (!several_processes || page->options.limit)
        add_threads(page);
    add_residence(page);
}

void vp_add_peak_section(vp_page *page) {
    vp_summary *summary = page->summary->heap ? page->summary->heap->peak : NULL;
    if (!summary)
        return;
    vp_page own = {summary, page->options, page->text};
    vp_table table = {{VP_CELL_FIGURE, VP_CELL_EXTRA, VP_CELL_LOCATION, VP_CELL_NAME}};
    VP_ADD_ROW(&own, &table, "at peak", "at end", "line", "source");
    for (size_t i = 0; i < VP_MIN(summary->own_lines.count, VP_MAX(page->minor_rows, 3U)); i++) {
        vp_hot_line line = summary->own_lines.items[i];
        const vp_heap_amount *in = summary->heap->lines[line.frame].in;
        if (!i || line.ns >= summary->view_ns / 50)
            VP_ADD_ROW(&own, &table,
                       vp_say_rough_bytes(summary, line.ns, vp_heap_margin(in[VP_VIEW_PEAK])),
                       vp_say_rough_bytes(summary, (uint64_t)in[VP_VIEW_LIVE].bytes,
                                          vp_heap_margin(in[VP_VIEW_LIVE])),
                       vp_say_line(&own, line.frame), vp_say_source(&own, line.frame));
    }
    vp_add_section(
        &own, VP_BOLD, "Heap",
        vp_say(summary, "%s; see --peak, --live, --allocated", vp_say_heap_totals(summary)));
    vp_add_table(page->text, &table, page->options);
    page->summary->failed |= summary->failed;
}
