#include "report/parts.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/words.h"

/* Lines past these are listed without their text, which takes reading a file. */
enum { QUOTED_LINES = 100 };

typedef struct {
    vp_summary *summary;
    vp_buffer *json;
    size_t limit;
    int depth;
    bool first; /* nothing is in the innermost object or list yet */
} writer;

/* Items of the top object and of its lists get a line each. */
static void begin_value(writer *self, const char *key) {
    if (!self->first)
        vp_buffer_add_byte(self->json, ',');
    if (self->depth == 1 || (self->depth == 2 && !key))
        vp_buffer_printf(self->json, "\n%*s", self->depth * 2, "");
    else if (!self->first)
        vp_buffer_add_byte(self->json, ' ');
    if (key) {
        vp_add_json_string(self->json, key);
        vp_buffer_add_text(self->json, ": ");
    }
    self->first = false;
}

static void open_with(writer *self, const char *key, char bracket) {
    begin_value(self, key);
    vp_buffer_add_byte(self->json, bracket);
    self->depth++;
    self->first = true;
}

static void close_with(writer *self, char bracket) {
    self->depth--;
    if (self->depth == 0 || (self->depth == 1 && bracket == ']' && !self->first))
        vp_buffer_printf(self->json, "\n%*s", self->depth * 2, "");
    vp_buffer_add_byte(self->json, bracket);
    self->first = false;
}

static void add_word(writer *self, const char *key, const char *word) {
    begin_value(self, key);
    vp_buffer_add_text(self->json, word);
}

static void add_flag(writer *self, const char *key, bool flag) {
    add_word(self, key, flag ? "true" : "false");
}

static void add_text(writer *self, const char *key, const char *text) {
    begin_value(self, key);
    vp_add_json_string(self->json, text);
}

static void add_count(writer *self, const char *key, uint64_t count) {
    begin_value(self, key);
    vp_buffer_printf(self->json, "%" PRIu64, count);
}

/* By integers, since a host program may have set a locale with a decimal comma. */
static void add_millionths(writer *self, const char *key, uint64_t value) {
    begin_value(self, key);
    vp_buffer_printf(self->json, "%" PRIu64 ".%06" PRIu64, value / 1000000, value % 1000000);
}

static void add_seconds(writer *self, const char *key, uint64_t ns) {
    add_millionths(self, key, ns / 1000 + (ns % 1000 >= 500));
}

static void add_number(writer *self, const char *key, double value) {
    add_millionths(self, key, (uint64_t)(VP_MIN(value, 1e12) * 1e6 + 0.5));
}

static void add_if_known(writer *self, const char *key, uint64_t ns) {
    if (ns)
        add_seconds(self, key, ns);
    else
        add_word(self, key, "null");
}

static void add_code(writer *self, vp_id id, uint32_t line) {
    const vp_profile *profile = self->summary->profile;
    const vp_function *function = &profile->functions.items[id];
    add_text(self, "name", function->name);
    add_text(self, "kind", function->kind);
    add_text(self, "file", function->file);
    add_count(self, "line", line ? line : function->line);
    if (function->module)
        add_text(self, "module", profile->modules.items[function->module].path);
}

static void add_frame(writer *self, vp_id id) {
    const vp_frame *frame = &self->summary->profile->frames.items[id];
    add_code(self, frame->function, frame->line);
}

static void add_states(writer *self, const uint64_t *state_ns) {
    open_with(self, "state_seconds", '{');
    for (vp_state state = 0; state < VP_STATES; state++)
        add_seconds(self, vp_state_name(state), state_ns[state]);
    close_with(self, '}');
}

static void add_finding(writer *self, const void *item) {
    const vp_finding *finding = item;
    add_text(self, "id", finding->id);
    add_text(self, "text", finding->text);
    add_number(self, "share", finding->share);
    add_seconds(self, "seconds", finding->ns);
}

static void add_function(writer *self, const void *item) {
    const vp_hot_function *function = item;
    add_code(self, function->function, 0);
    add_seconds(self, "self_seconds", function->self_ns);
    add_seconds(self, "total_seconds", function->total_ns);
}

static void add_line(writer *self, const void *item) {
    const vp_hot_line *line = item;
    add_frame(self, line->frame);
    add_seconds(self, "seconds", line->ns);
    add_seconds(self, "native_seconds", line->native_ns);
    bool quoted = line - self->summary->lines.items < QUOTED_LINES;
    const char *text = quoted ? vp_source_line(self->summary, line->frame) : "";
    if (*text)
        add_text(self, "source", text);
}

static void add_step(writer *self, const void *item) {
    const vp_path_step *step = item;
    add_code(self, step->function, 0);
    add_count(self, "calls", step->calls);
    add_seconds(self, "seconds", step->ns);
}

static void add_share(writer *self, const void *item) {
    const vp_share *share = item;
    add_text(self, "name", share->name);
    add_seconds(self, "seconds", share->ns);
}

static void add_wait(writer *self, const void *item) {
    const vp_wait *wait = item;
    add_text(self, "state", vp_state_name(wait->state));
    add_frame(self, wait->frame);
    add_seconds(self, "seconds", wait->ns);
    add_count(self, "threads", wait->threads);
    add_flag(self, "idle", wait->idle);
}

static void add_thread(writer *self, const void *item) {
    const vp_thread_row *row = item;
    const vp_thread *thread = &self->summary->profile->threads.items[row->thread];
    add_text(self, "name", thread->name);
    add_count(self, "tid", thread->tid);
    add_count(self, "pid", self->summary->profile->processes.items[thread->process].pid);
    add_seconds(self, "cpu_seconds", row->state_ns[VP_STATE_RUNNING]);
    add_seconds(self, "wall_seconds", row->life_ns);
    add_states(self, row->state_ns);
}

static void add_process(writer *self, const void *item) {
    static const char *const endings[] = {"unknown", "stopped", "exited", "exec", "killed"};
    const vp_process_row *row = item;
    const vp_process *process = &self->summary->profile->processes.items[row->process];
    const vp_status *status = &self->summary->profile->statuses.items[row->process];
    add_count(self, "pid", process->pid);
    add_count(self, "parent_pid", process->parent_pid);
    add_text(self, "command", process->command);
    add_text(self, "vm", process->vm);
    add_text(self, "ending", endings[status->ending]);
    add_word(self, "code", vp_say(self->summary, "%" PRId32, status->code));
    add_seconds(self, "cpu_seconds", row->cpu_ns);
    add_if_known(self, "wall_seconds", row->wall_ns);
}

static void add_items(writer *self, const char *key, const void *items, size_t count, size_t size,
                      void (*add_item)(writer *, const void *)) {
    open_with(self, key, '[');
    for (size_t i = 0; i < VP_MIN(count, self->limit); i++) {
        open_with(self, NULL, '{');
        add_item(self, (const char *)items + i * size);
        close_with(self, '}');
    }
    close_with(self, ']');
}

#define ADD_LIST(self, key, array, add_item)                                                       \
    add_items(self, key, (array).items, (array).count, sizeof *(array).items, add_item)

static void add_trust(writer *self) {
    const vp_summary *summary = self->summary;
    const vp_trust *trust = &summary->trust;
    add_flag(self, "complete", trust->complete);
    add_text(self, "clock", *trust->clock ? trust->clock : "unknown");
    if (trust->period_ns)
        add_number(self, "rate_hz", trust->rate_hz);
    else
        add_word(self, "rate_hz", "null");
    add_if_known(self, "period_seconds", trust->period_ns);
    add_if_known(self, "asked_period_seconds", trust->asked_period_ns);
    add_count(self, "samples", trust->samples);
    add_count(self, "lost", trust->lost);
    open_with(self, "lost_by_reason", '{');
    for (vp_lost_reason reason = 0; reason < VP_LOST_REASONS; reason++)
        add_count(self, vp_lost_reason_name(reason), trust->lost_by_reason[reason]);
    close_with(self, '}');
    add_count(self, "truncated", trust->truncated);
    add_seconds(self, "cpu_seconds", summary->state_ns[VP_STATE_RUNNING]);
    add_if_known(self, "os_cpu_seconds", trust->os_cpu_ns);
    add_if_known(self, "collector_cpu_seconds", trust->collector_cpu_ns);
    add_if_known(self, "wall_seconds", summary->wall_ns);
    add_text(self, "trust", trust->text);
}

static void add_memory(writer *self) {
    const vp_memory_growth *growth = &self->summary->memory;
    if (!growth->process) {
        add_word(self, "memory", "null");
        return;
    }
    open_with(self, "memory", '{');
    add_count(self, "pid", self->summary->profile->processes.items[growth->process].pid);
    add_count(self, "first_bytes", growth->first_bytes);
    add_count(self, "peak_bytes", growth->peak_bytes);
    add_count(self, "last_bytes", growth->last_bytes);
    add_word(self, "growth", "[]"); /* for programs that were written when it named lines */
    close_with(self, '}');
}

void vp_summary_add_json(vp_summary *summary, size_t limit, vp_buffer *json) {
    writer self = {summary, json, SIZE_MAX, .first = true};
    open_with(&self, NULL, '{');
    add_text(&self, "warning", summary->trust.warning);
    add_trust(&self);
    add_text(&self, "view", summary->options.wall ? "wall" : "cpu");
    add_seconds(&self, "view_seconds", summary->view_ns);
    add_states(&self, summary->state_ns);
    add_seconds(&self, "idle_seconds", summary->idle_ns);
    ADD_LIST(&self, "findings", summary->findings, add_finding);
    ADD_LIST(&self, "kinds", summary->kinds, add_share);
    ADD_LIST(&self, "path", summary->path, add_step);
    self.limit = limit ? limit : SIZE_MAX;
    ADD_LIST(&self, "functions", summary->functions, add_function);
    ADD_LIST(&self, "lines", summary->lines, add_line);
    ADD_LIST(&self, "waits", summary->waits, add_wait);
    ADD_LIST(&self, "groups", summary->groups, add_share);
    ADD_LIST(&self, "labels", summary->labels, add_share);
    ADD_LIST(&self, "threads", summary->threads, add_thread);
    ADD_LIST(&self, "processes", summary->processes, add_process);
    add_memory(&self);
    close_with(&self, '}');
    vp_buffer_add_byte(json, '\n');
    json->failed |= summary->failed;
}
