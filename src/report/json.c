#include "report/margins.h"
#include "report/parts.h"

#include "base/json.h"
#include "report/callees.h"
#include "report/heap.h"
#include "report/source_lines.h"
#include "report/words.h"

/* Lines past these are listed without their text, which takes reading a file. */
enum { QUOTED_LINES = 100 };
/* Likewise without their calls, which take a pass through all the stacks. */
enum { EXPLAINED_LINES = 20 };

typedef struct {
    vp_summary *summary;
    vp_json *json;
    size_t limit;
} writer;

static void add_seconds(writer *self, const char *key, uint64_t ns) {
    vp_json_fixed(self->json, key, ns / 1000 + (ns % 1000 >= 500), 6);
}

/* The key ends with the view's unit, as in "self_seconds" or "self_bytes". */
static void add_weight(writer *self, const char *prefix, uint64_t weight) {
    if (vp_sums_bytes(self->summary))
        vp_json_unsigned(self->json, vp_say(self->summary, "%sbytes", prefix), weight);
    else
        add_seconds(self, vp_say(self->summary, "%sseconds", prefix), weight);
}

static void add_if_known(writer *self, const char *key, uint64_t ns) {
    if (ns)
        add_seconds(self, key, ns);
    else
        vp_json_null(self->json, key);
}

static void add_code(writer *self, vp_id id, uint32_t line) {
    const vp_profile *profile = self->summary->profile;
    const vp_function *function = &profile->functions.items[id];
    vp_json_string(self->json, "name", function->name);
    vp_json_string(self->json, "kind", function->kind);
    vp_json_string(self->json, "file", function->file);
    vp_json_unsigned(self->json, "line", line ? line : function->line);
    if (function->module)
        vp_json_string(self->json, "module", profile->modules.items[function->module].path);
}

static void add_frame(writer *self, vp_id id) {
    const vp_frame *frame = &self->summary->profile->frames.items[id];
    add_code(self, frame->function, frame->line);
}

void vp_add_frame_json(vp_summary *summary, vp_json *json, vp_id frame) {
    add_frame(&(writer){summary, json}, frame);
}

static void add_states(writer *self, const uint64_t *state_ns) {
    vp_json_begin_object(self->json, "state_seconds");
    for (vp_state state = 0; state < VP_STATES; state++)
        add_seconds(self, vp_state_name(state), state_ns[state]);
    vp_json_end_object(self->json);
}

static void add_finding(writer *self, const void *item) {
    const vp_finding *finding = item;
    vp_json_string(self->json, "id", finding->id);
    vp_json_string(self->json, "text", finding->text);
    vp_json_double(self->json, "share", finding->share);
    add_seconds(self, "seconds", finding->is_bytes ? 0 : finding->ns);
    if (finding->is_bytes)
        vp_json_unsigned(self->json, "bytes", finding->ns);
}

static void add_function(writer *self, const void *item) {
    const vp_hot_function *function = item;
    add_code(self, function->function, 0);
    add_weight(self, "self_", function->self_ns);
    add_weight(self, "total_", function->total_ns);
    add_weight(self, "margin_", vp_margin_ns(self->summary->margins.total, function->function));
    add_weight(self, "self_margin_", vp_margin_ns(self->summary->margins.self, function->function));
}

static void add_line_times(writer *self, const vp_hot_line *line, const double *variances,
                           bool quoted) {
    add_frame(self, line->frame);
    add_weight(self, "", line->ns);
    add_weight(self, "margin_", vp_margin_ns(variances, line->frame));
    add_weight(self, "native_", line->native_ns);
    const char *text = quoted ? vp_source_line(self->summary, line->frame) : "";
    if (*text)
        vp_json_string(self->json, "source", text);
}

static void add_line(writer *self, const void *item) {
    const vp_hot_line *line = item;
    add_line_times(self, line, self->summary->margins.lines,
                   line - self->summary->lines.items < QUOTED_LINES);
}

static void add_own_line(writer *self, const void *item) {
    const vp_hot_line *line = item;
    ptrdiff_t place = line - self->summary->own_lines.items;
    add_line_times(self, line, self->summary->margins.owners, place < QUOTED_LINES);
    if (vp_sums_bytes(self->summary))
        vp_json_signed(
            self->json, "blocks",
            self->summary->heap->lines[line->frame].in[self->summary->profile->metric.view].blocks);
    if (place >= EXPLAINED_LINES)
        return;
    vp_callees callees = vp_callees_of_line(self->summary, line->frame);
    vp_json_begin_array(self->json, "calls");
    for (uint32_t i = 0; i < callees.count; i++) {
        vp_json_begin_object(self->json, NULL);
        add_code(self, callees.functions[i], 0);
        add_weight(self, "", callees.ns[i]);
        vp_json_end_object(self->json);
    }
    vp_json_end_array(self->json);
}

static void add_import(writer *self, const void *item) {
    const vp_import *import = item;
    vp_json_string(self->json, "name", vp_say_import(self->summary, import->frame));
    vp_json_unsigned(self->json, "depth", import->depth);
    add_weight(self, "", import->ns);
}

static void add_step(writer *self, const void *item) {
    const vp_path_step *step = item;
    add_code(self, step->function, 0);
    vp_json_unsigned(self->json, "calls", step->calls);
    add_weight(self, "", step->ns);
}

static void add_share(writer *self, const void *item) {
    const vp_share *share = item;
    vp_json_string(self->json, "name", share->name);
    add_weight(self, "", share->ns);
}

static void add_wait(writer *self, const void *item) {
    const vp_wait *wait = item;
    vp_json_string(self->json, "state", vp_state_name(wait->state));
    add_frame(self, wait->frame);
    add_seconds(self, "seconds", wait->ns);
    vp_json_unsigned(self->json, "threads", wait->threads);
    vp_json_bool(self->json, "idle", wait->idle);
}

static void add_thread(writer *self, const void *item) {
    const vp_thread_row *row = item;
    const vp_thread *thread = &self->summary->profile->threads.items[row->thread];
    vp_json_string(self->json, "name", thread->name);
    vp_json_unsigned(self->json, "tid", thread->tid);
    vp_json_unsigned(self->json, "pid",
                     self->summary->profile->processes.items[thread->process].pid);
    add_weight(self, vp_sums_bytes(self->summary) ? "" : "cpu_", row->state_ns[VP_STATE_RUNNING]);
    if (vp_sums_bytes(self->summary))
        return;
    add_seconds(self, "wall_seconds", row->life_ns);
    add_states(self, row->state_ns);
}

static void add_process(writer *self, const void *item) {
    static const char *const endings[] = {"unknown", "stopped", "exited", "exec", "killed", "gone"};
    const vp_process_row *row = item;
    const vp_process *process = &self->summary->profile->processes.items[row->process];
    const vp_status *status = &self->summary->profile->statuses.items[row->process];
    vp_json_unsigned(self->json, "pid", process->pid);
    vp_json_unsigned(self->json, "parent_pid", process->parent_pid);
    vp_json_string(self->json, "command", process->command);
    vp_json_string(self->json, "vm", process->vm);
    vp_json_string(self->json, "ending", endings[status->ending]);
    vp_json_signed(self->json, "code", status->code);
    add_weight(self, vp_sums_bytes(self->summary) ? "" : "cpu_", row->cpu_ns);
    add_if_known(self, "wall_seconds", row->wall_ns);
}

static void add_request_times(writer *self, const vp_request_row *row) {
    vp_json_string(self->json, "route", row->route);
    add_seconds(self, "cpu_seconds", row->cpu_ns);
    add_seconds(self, "wall_seconds", row->wall_ns);
    vp_json_begin_array(self->json, "lines");
    for (size_t i = 0; i < VP_REQUEST_PARTS && row->parts[i].ns; i++) {
        const vp_request_part *part = &row->parts[i];
        vp_json_begin_object(self->json, NULL);
        add_frame(self, part->frame);
        add_seconds(self, "seconds", part->ns);
        vp_json_string(self->json, "state", vp_state_name(part->state));
        vp_json_string(self->json, "calls", part->calls);
        vp_json_end_object(self->json);
    }
    vp_json_end_array(self->json);
}

static void add_route(writer *self, const void *item) {
    const vp_request_row *row = item;
    vp_json_unsigned(self->json, "count", row->count);
    add_seconds(self, "p50_seconds", row->p50_ns);
    add_seconds(self, "p95_seconds", row->p95_ns);
    add_seconds(self, "max_seconds", row->slowest->duration_ns);
    add_request_times(self, row);
}

static void add_request(writer *self, const void *item) {
    const vp_request_row *row = item;
    const vp_profile *profile = self->summary->profile;
    vp_json_unsigned(self->json, "pid", profile->processes.items[row->slowest->process].pid);
    add_seconds(self, "start_unix_seconds", row->slowest->time_ns - row->slowest->duration_ns);
    add_request_times(self, row);
}

static void add_items(writer *self, const char *key, const void *items, size_t count, size_t size,
                      void (*add_item)(writer *, const void *)) {
    vp_json_begin_array(self->json, key);
    for (size_t i = 0; i < VP_MIN(count, self->limit); i++) {
        vp_json_begin_object(self->json, NULL);
        add_item(self, (const char *)items + i * size);
        vp_json_end_object(self->json);
    }
    vp_json_end_array(self->json);
}

#define ADD_LIST(self, key, array, add_item)                                                       \
    add_items(self, key, (array).items, (array).count, sizeof *(array).items, add_item)

static void add_trust(writer *self) {
    const vp_summary *summary = self->summary;
    const vp_trust *trust = &summary->trust;
    vp_json_bool(self->json, "complete", trust->complete);
    vp_json_string(self->json, "clock", *trust->clock ? trust->clock : "unknown");
    if (trust->period_ns)
        vp_json_double(self->json, "rate_hz", trust->rate_hz);
    else
        vp_json_null(self->json, "rate_hz");
    add_if_known(self, "period_seconds", trust->period_ns);
    add_if_known(self, "asked_period_seconds", trust->asked_period_ns);
    vp_json_unsigned(self->json, "samples", trust->samples);
    vp_json_unsigned(self->json, "lost", trust->lost);
    vp_json_begin_object(self->json, "lost_by_reason");
    for (vp_lost_reason reason = 0; reason < VP_LOST_REASONS; reason++)
        vp_json_unsigned(self->json, vp_lost_reason_name(reason), trust->lost_by_reason[reason]);
    vp_json_end_object(self->json);
    vp_json_unsigned(self->json, "truncated", trust->truncated);
    add_seconds(self, "cpu_seconds", summary->state_ns[VP_STATE_RUNNING]);
    add_if_known(self, "os_cpu_seconds", trust->os_cpu_ns);
    add_if_known(self, "collector_cpu_seconds", trust->collector_cpu_ns);
    add_if_known(self, "wall_seconds", summary->wall_ns);
    vp_json_string(self->json, "trust", trust->text);
}

static void add_heap_view(writer *self) {
    const vp_summary *summary = self->summary;
    vp_json_bool(self->json, "complete", summary->trust.complete);
    add_if_known(self, "wall_seconds", summary->wall_ns);
    vp_json_string(self->json, "trust", summary->trust.text);
    vp_json_string(self->json, "view", vp_heap_view_name(summary->profile->metric.view));
    add_weight(self, "view_", summary->view_ns);
    add_weight(self, "margin_", vp_widest_margin_ns(summary));
}

static void add_memory(writer *self) {
    const vp_memory_growth *growth = &self->summary->memory;
    if (!growth->process) {
        vp_json_null(self->json, "memory");
        return;
    }
    vp_json_begin_object(self->json, "memory");
    vp_json_unsigned(self->json, "pid",
                     self->summary->profile->processes.items[growth->process].pid);
    vp_json_unsigned(self->json, "first_bytes", growth->first_bytes);
    vp_json_unsigned(self->json, "peak_bytes", growth->peak_bytes);
    vp_json_unsigned(self->json, "last_bytes", growth->last_bytes);
    /* This stays, empty, for programs that were written when it named lines. */
    vp_json_begin_array(self->json, "growth");
    vp_json_end_array(self->json);
    vp_json_end_object(self->json);
}

void vp_summary_add_json(vp_summary *summary, size_t limit, vp_buffer *text) {
    vp_json json = {*text, .readable = true};
    writer self = {summary, &json, SIZE_MAX};
    vp_json_begin_object(&json, NULL);
    vp_json_string(&json, "warning", summary->trust.warning);
    if (vp_sums_bytes(summary)) {
        add_heap_view(&self);
    } else {
        add_trust(&self);
        vp_json_string(&json, "view", summary->options.wall ? "wall" : "cpu");
        add_seconds(&self, "view_seconds", summary->view_ns);
        add_states(&self, summary->state_ns);
        add_seconds(&self, "idle_seconds", summary->idle_ns);
    }
    ADD_LIST(&self, "findings", summary->findings, add_finding);
    ADD_LIST(&self, "kinds", summary->kinds, add_share);
    ADD_LIST(&self, "path", summary->path, add_step);
    ADD_LIST(&self, "slowest", summary->slowest_requests, add_request);
    self.limit = limit ? limit : SIZE_MAX;
    ADD_LIST(&self, "functions", summary->functions, add_function);
    ADD_LIST(&self, "lines", summary->lines, add_line);
    ADD_LIST(&self, "own_lines", summary->own_lines, add_own_line);
    ADD_LIST(&self, "imports", summary->imports, add_import);
    ADD_LIST(&self, "waits", summary->waits, add_wait);
    ADD_LIST(&self, "routes", summary->routes, add_route);
    ADD_LIST(&self, "groups", summary->groups, add_share);
    ADD_LIST(&self, "labels", summary->labels, add_share);
    ADD_LIST(&self, "threads", summary->threads, add_thread);
    ADD_LIST(&self, "processes", summary->processes, add_process);
    add_memory(&self);
    vp_add_heap_json(summary, &json, self.limit);
    vp_json_end_object(&json);
    *text = json.text;
    vp_buffer_add_byte(text, '\n');
    text->failed |= summary->failed;
}
