#include "cli/top/top_page.h"

#include <stdio.h>

#include "base/map.h"
#include "base/text.h"
#include "cli/function_label.h"
#include "formats/export.h"
#include "profile/aggregate.h"

typedef struct {
    double order;
    vp_id id;
    double states[VP_STATES]; /* seconds, for threads */
} row;

typedef VP_ARRAY(row) rows;

static int compare_rows(const void *a, const void *b) {
    const row *first = a, *second = b;
    if (first->order != second->order)
        return first->order > second->order ? -1 : 1;
    return first->id < second->id ? -1 : 1;
}

static void sort_rows(rows *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof(row), compare_rows);
}

static size_t room_after(const vp_buffer *text, size_t line_start, const vp_top_page *page) {
    return page->columns - VP_MIN(page->columns, text->size - line_start);
}

/* A rotation or an exec gives one thread a second record. */
static bool list_threads(const vp_profile *profile, rows *threads) {
    vp_map known = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        const vp_sample *sample = &profile->samples.items[i];
        if (!vp_in_view(sample, true))
            continue;
        const vp_thread *thread = &profile->threads.items[sample->thread];
        uint64_t key = vp_pair(profile->processes.items[thread->process].pid, 0) ^ thread->tid;
        size_t number = vp_map_get(&known, key);
        if (!number) {
            number = threads->count + 1;
            ok = vp_array_push(threads, (row){0}) && vp_map_put(&known, key, number);
        }
        if (!ok || !threads->items)
            break;
        row *sums = &threads->items[number - 1];
        sums->id = sample->thread;
        sums->states[sample->state] += (double)sample->weight_ns / 1e9;
        sums->order = sums->states[VP_STATE_RUNNING];
    }
    vp_map_free(&known);
    sort_rows(threads);
    return ok;
}

/* Frees `line`. */
static void end_heading(vp_buffer *text, vp_buffer *line, const vp_top_page *page) {
    vp_buffer_printf(line, "%s - %s", page->ended ? ", ended" : "", vp_base_name(page->title));
    vp_add_fitted(text, vp_buffer_text(line), page->columns, false);
    vp_buffer_add_byte(text, '\n');
    vp_buffer_free(line);
}

static void add_heading(vp_buffer *text, const rows *threads, const vp_top_page *page) {
    double cpu = 0;
    for (size_t i = 0; i < threads->count; i++)
        cpu += threads->items[i].states[VP_STATE_RUNNING];
    vp_buffer line = {0};
    if (!threads->count)
        vp_buffer_add_text(&line, "No samples");
    else if (page->seconds > 0)
        vp_buffer_printf(&line, "Last %.1f s: %.0f%% CPU", page->seconds,
                         100 * cpu / page->seconds);
    else
        vp_buffer_printf(&line, "All %.1f s of CPU time", cpu);
    if (threads->count > 1)
        vp_buffer_printf(&line, ", %zu threads", threads->count);
    end_heading(text, &line, page);
}

static void add_heap_heading(vp_buffer *text, const vp_profile *profile, uint64_t bytes,
                             const vp_top_page *page) {
    vp_buffer line = {0};
    double mib = (double)bytes / vp_weight_unit(profile);
    if (profile->metric.view == VP_VIEW_LIVE)
        vp_buffer_printf(&line, "Heap: %.1f MiB live", mib);
    else
        vp_buffer_printf(&line, "Last %.1f s: %.1f MiB %s", page->seconds, mib,
                         profile->metric.view == VP_VIEW_PEAK ? "held at the peak" : "allocated");
    end_heading(text, &line, page);
}

/* Gives the lines that it used. */
static size_t add_threads(vp_buffer *text, const vp_profile *profile, const rows *threads,
                          const vp_top_page *page) {
    size_t count =
        page->seconds > 0 && page->rows >= 10 ? VP_MIN(threads->count, page->rows / 4) : 0;
    if (!count)
        return 0;
    vp_buffer title = {0};
    vp_buffer_add_byte(text, '\n');
    for (vp_state state = 0; state < VP_STATE_AWAITING; state++)
        vp_buffer_printf(text, "%*s ", state ? 8 : 7, vp_state_name(state));
    vp_buffer_add_text(text, " thread\n");
    for (const row *thread = threads->items; thread < threads->items + count; thread++) {
        size_t start = text->size;
        for (vp_state state = 0; state < VP_STATE_AWAITING; state++)
            vp_buffer_printf(text, "%*.0f%% ", state ? 7 : 6,
                             100 * thread->states[state] / page->seconds);
        vp_buffer_add_byte(text, ' ');
        vp_add_fitted(text, vp_thread_title(profile, thread->id, &title),
                      room_after(text, start, page), false);
        vp_buffer_add_byte(text, '\n');
    }
    vp_buffer_free(&title);
    return count + 2;
}

/* By function: a VM function's own nanoseconds with those of the native code that it called. */
static uint64_t *with_native_callees(const vp_profile *profile, const uint64_t *weights) {
    uint64_t *ns = calloc(profile->functions.count, sizeof *ns);
    vp_id *owners = calloc(profile->stacks.count, sizeof *owners);
    for (size_t id = 1; ns && owners && id < profile->stacks.count; id++) {
        vp_stack stack = profile->stacks.items[id];
        owners[id] = vp_is_vm_function(vp_frame_function(profile, stack.frame))
                         ? profile->frames.items[stack.frame].function
                         : owners[stack.parent];
        ns[owners[id]] += weights[id];
    }
    if (!owners) {
        free(ns);
        ns = NULL;
    }
    free(owners);
    return ns;
}

static void add_functions(vp_buffer *text, const vp_profile *profile, const uint64_t *weights,
                          const vp_aggregate *sums, size_t most, const vp_top_page *page) {
    const uint64_t *self_ns = sums->self, *total_ns = sums->total, *whole_ns = sums->by_stack;
    rows functions = {0};
    uint64_t *with_native = with_native_callees(profile, weights);
    text->failed |= !with_native;
    for (vp_id id = 1; with_native && id < profile->functions.count; id++) {
        double own = (double)VP_MAX(self_ns[id], with_native[id]), total = (double)total_ns[id];
        /* The other measure is scaled down so far that it only breaks ties. */
        double order = page->by_total ? total + own / 1e6 : own + total / 1e6;
        text->failed |= total > 0 && !vp_array_push(&functions, (row){order, id});
    }
    sort_rows(&functions);
    char titles[80];
    bool of_bytes = profile->metric.is_bytes;
    snprintf(titles, sizeof titles, "%7s %8s %8s %8s  function, by %s %s", "own", "+native",
             "total", of_bytes ? "MiB" : "own s", page->by_total ? "total" : "own",
             of_bytes     ? "size"
             : page->wall ? "wall time"
                          : "CPU time");
    if (functions.count) {
        vp_buffer_add_byte(text, '\n');
        vp_add_fitted(text, titles, page->columns, false);
        vp_buffer_add_byte(text, '\n');
    }
    for (size_t i = 0; with_native && i < VP_MIN(functions.count, most); i++) {
        vp_id id = functions.items[i].id;
        double own = (double)self_ns[id], percent = 100 / (double)*whole_ns;
        size_t start = text->size;
        vp_buffer_printf(text, "%6.1f%% %7.1f%% %7.1f%% %8.*f  ", percent * own,
                         percent * VP_MAX(own, (double)with_native[id]),
                         percent * (double)total_ns[id], of_bytes ? 1 : 2,
                         (of_bytes ? VP_MAX(own, (double)with_native[id]) : own) /
                             vp_weight_unit(profile));
        vp_add_function_label(text, profile, id, room_after(text, start, page));
        vp_buffer_add_byte(text, '\n');
    }
    vp_array_free(&functions);
    free(with_native);
}

void vp_add_top_page(vp_buffer *text, const vp_profile *profile, const vp_top_page *page) {
    rows threads = {0};
    vp_aggregate sums;
    uint64_t *weights = vp_stack_weights(profile, page->wall);
    if (vp_aggregate_stacks(profile, vp_uint64_sums, vp_stack_weights(profile, page->wall), NULL,
                            profile->functions.count, &sums) &&
        weights && list_threads(profile, &threads)) {
        bool of_bytes = profile->metric.is_bytes;
        if (of_bytes)
            add_heap_heading(text, profile, *(const uint64_t *)sums.by_stack, page);
        else
            add_heading(text, &threads, page);
        size_t used = 3 + (of_bytes ? 0 : add_threads(text, profile, &threads, page));
        if (page->rows > used)
            add_functions(text, profile, weights, &sums, page->rows - used, page);
    } else {
        text->failed = true;
    }
    vp_aggregate_free(&sums);
    vp_array_free(&threads);
    free(weights);
}
