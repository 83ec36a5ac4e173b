#include "formats/firefox/firefox.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/intern.h"
#include "base/progress.h"
#include "formats/export.h"
#include "formats/firefox/table.h"
#include "profile/filter.h"

/* The profiler counts a sample's whole weight at one moment, so a wait is cut into slices of about
 * this length. They are longer where there would be more than MOST_SLICES. */
#define SLICE_NS (5 * VP_MILLISECOND)
enum { MOST_SLICES = 500000 };

enum { OTHER, INTERPRETED, NATIVE, JIT, WAITING, LABEL };
static const char *const categories[][2] = {
    {"Other", "grey"}, {"Interpreted", "yellow"}, {"Native", "blue"},
    {"JIT", "green"},  {"Waiting", "lightblue"},  {"Label", "purple"},
};

enum { SAMPLES, MARKERS, STACKS, FRAMES, FUNCTIONS, RESOURCES, SYMBOLS, TABLES };
static const char *const layouts[TABLES][VP_FIREFOX_COLUMNS + 1] = {
    {"samples", "stack", "time", "weight", "threadCPUDelta"},
    {"markers", "name", "startTime", "endTime", "category", "phase=1", "data=null"},
    {"stackTable", "prefix", "frame", "category", "subcategory=0"},
    {"frameTable", "func", "line", "category", "subcategory=0", "address=-1", "inlineDepth=0",
     "nativeSymbol=null", "innerWindowID=0", "implementation=null", "column=null"},
    {"funcTable", "name", "fileName", "lineNumber", "isJS", "relevantForJS=false", "resource=-1",
     "columnNumber=null"},
    {"resourceTable", "lib", "name", "host", "type"},
    {"nativeSymbols", "libIndex", "address", "name", "functionSize"},
};

/* Each thread has tables of its own. A record's row is valid for one `track` only. */
typedef struct {
    uint32_t track, row;
} placement;

typedef struct {
    const vp_profile *profile;
    uint64_t start_ns;
    vp_json json;
    vp_buffer scratch;
    uint32_t track;
    vp_firefox_table tables[TABLES];
    vp_intern strings;
    placement *stacks, *frames, *functions;
    vp_id *path;
} writer;

static int64_t string(writer *self, const char *text) {
    uint32_t number = vp_intern_add(&self->strings, text, strlen(text));
    self->json.text.failed |= !number;
    return (int64_t)number - 1;
}

static int category_of(const vp_profile *profile, vp_id frame) {
    const vp_function *function = vp_frame_function(profile, frame);
    if (profile->frames.items[frame].flags & VP_FRAME_JIT || !strcmp(function->kind, VP_KIND_JIT))
        return JIT;
    if (vp_is_vm_function(function))
        return INTERPRETED;
    return strcmp(function->kind, VP_KIND_NATIVE) ? OTHER : NATIVE;
}

static uint32_t function_row(writer *self, vp_id id) {
    if (self->functions[id].track != self->track) {
        const vp_function *function = &self->profile->functions.items[id];
        const char *file = vp_export_file(self->profile, function);
        vp_firefox_table *table = &self->tables[FUNCTIONS];
        self->functions[id] = (placement){self->track, vp_firefox_row(table)};
        vp_firefox_number(table, string(self, id ? vp_export_name(function) : VP_NO_STACK));
        vp_firefox_number(table, *file ? string(self, file) : -1);
        vp_firefox_number(table, function->line ? (int64_t)function->line : -1);
        vp_json_bool(vp_firefox_cell(table), NULL, vp_is_vm_function(function));
    }
    return self->functions[id].row;
}

static uint32_t frame_row(writer *self, vp_id id) {
    if (self->frames[id].track != self->track) {
        uint32_t line = vp_export_line(self->profile, id);
        vp_firefox_table *table = &self->tables[FRAMES];
        self->frames[id] = (placement){self->track, vp_firefox_row(table)};
        vp_firefox_number(table, function_row(self, self->profile->frames.items[id].function));
        vp_firefox_number(table, line ? (int64_t)line : -1);
        vp_firefox_number(table, category_of(self->profile, id));
    }
    return self->frames[id].row;
}

static uint32_t stack_row(writer *self, vp_id leaf) {
    const vp_stack *stacks = self->profile->stacks.items;
    size_t missing = 0;
    for (vp_id id = leaf; self->stacks[id].track != self->track; id = stacks[id].parent) {
        self->path[missing++] = id;
        if (!stacks[id].parent)
            break;
    }
    while (missing--) {
        vp_stack stack = stacks[self->path[missing]];
        vp_firefox_table *table = &self->tables[STACKS];
        self->stacks[self->path[missing]] = (placement){self->track, vp_firefox_row(table)};
        vp_firefox_number(table, stack.parent ? (int64_t)self->stacks[stack.parent].row : -1);
        vp_firefox_number(table, frame_row(self, stack.frame));
        vp_firefox_number(table, category_of(self->profile, stack.frame));
    }
    return self->stacks[leaf].row;
}

static uint64_t since_start(const writer *self, uint64_t time_ns) {
    return time_ns - VP_MIN(time_ns, self->start_ns);
}

static uint64_t beginning(const writer *self, const vp_sample *sample) {
    uint64_t duration_ns = vp_sample_duration_ns(sample);
    return since_start(self, sample->time_ns - VP_MIN(sample->time_ns, duration_ns));
}

static void add_marker(writer *self, int category, const vp_sample *first, const vp_sample *last) {
    vp_firefox_table *table = &self->tables[MARKERS];
    vp_firefox_row(table);
    vp_firefox_number(table, string(self, vp_buffer_text(&self->scratch)));
    vp_firefox_milliseconds(table, beginning(self, first));
    vp_firefox_milliseconds(table, since_start(self, last->time_ns));
    vp_firefox_number(table, category);
}

/* A marker spans each run of samples with the same labels, and each in the same kind of wait. */
static void add_markers(writer *self, const vp_sample *samples, const vp_sample *end) {
    const vp_sample *labelled = samples, *waiting = samples;
    for (const vp_sample *last = samples; last < end; last++) {
        if (last + 1 == end || last[1].labels != last->labels) {
            vp_label_set set = self->profile->label_sets.items[last->labels];
            self->scratch.size = 0;
            for (uint32_t i = 0; i < set.count; i++)
                vp_buffer_printf(&self->scratch, "%s%s=%s", i ? ", " : "", set.labels[i].key,
                                 set.labels[i].value);
            if (set.count)
                add_marker(self, LABEL, labelled, last);
            labelled = last + 1;
        }
        if (last + 1 == end || last[1].state != last->state ||
            beginning(self, last + 1) > since_start(self, last->time_ns) + SLICE_NS) {
            self->scratch.size = 0;
            vp_buffer_add_text(&self->scratch, vp_state_name(last->state));
            if (last->state != VP_STATE_RUNNING)
                add_marker(self, WAITING, waiting, last);
            waiting = last + 1;
        }
    }
}

static void add_samples(writer *self, const vp_sample *samples, size_t count) {
    vp_firefox_table *table = &self->tables[SAMPLES];
    uint64_t untimed_ns = 0; /* samples without a time are laid end to end */
    for (const vp_sample *sample = samples; sample < samples + count; sample++) {
        untimed_ns += sample->weight_ns;
        vp_firefox_row(table);
        vp_firefox_number(table, stack_row(self, sample->stack));
        vp_firefox_milliseconds(table,
                                samples->time_ns ? since_start(self, sample->time_ns) : untimed_ns);
        vp_firefox_milliseconds(table, sample->weight_ns);
        vp_json_unsigned(vp_firefox_cell(table), NULL,
                         vp_in_view(sample, false) ? sample->weight_ns / VP_MICROSECOND : 0);
    }
}

static void add_empty_array(vp_json *json, const char *key) {
    vp_json_begin_array(json, key);
    vp_json_end_array(json);
}

static void describe_thread(vp_json *json, const vp_profile *profile, vp_id id) {
    const vp_thread *thread = &profile->threads.items[id];
    const vp_process *process = &profile->processes.items[thread->process];
    char pid[16], tid[48];
    snprintf(pid, sizeof pid, "%" PRIu32, process->pid);
    /* Thread IDs must be unique, which the system's are not across runs. */
    snprintf(tid, sizeof tid, "%" PRIu64 ".%" PRIu32, thread->tid, id);
    vp_json_string(json, "name", *thread->name ? thread->name : "Thread");
    vp_json_string(json, "processName", process->command);
    vp_json_string(json, "pid", pid);
    vp_json_string(json, "tid", tid);
    vp_json_bool(json, "isMainThread", thread->tid == process->pid);
    vp_json_string(json, "processType", "default");
    vp_json_unsigned(json, "processStartupTime", 0);
    vp_json_null(json, "processShutdownTime");
    vp_json_unsigned(json, "registerTime", 0);
    vp_json_null(json, "unregisterTime");
    add_empty_array(json, "pausedRanges");
}

static void add_thread(writer *self, vp_id id, const vp_sample *samples, size_t count) {
    vp_json *json = &self->json;
    self->track++;
    vp_json_begin_object(json, NULL);
    describe_thread(json, self->profile, id);
    add_samples(self, samples, count);
    add_markers(self, samples, samples + count);
    for (size_t i = 0; i < TABLES; i++) {
        vp_json_begin_object(json, layouts[i][0]);
        if (i == SAMPLES)
            vp_json_string(json, "weightType", "tracing-ms");
        vp_firefox_finish(&self->tables[i], json);
        vp_json_end_object(json);
    }
    vp_json_begin_array(json, "stringArray");
    for (uint32_t number = 1; number <= vp_intern_count(&self->strings); number++)
        vp_json_string(json, NULL, vp_intern_get(&self->strings, number)->bytes);
    vp_json_end_array(json);
    vp_json_end_object(json);
    vp_intern_free(&self->strings);
}

static void add_categories(vp_json *json) {
    vp_json_begin_array(json, "categories");
    for (size_t i = 0; i < VP_COUNT(categories); i++) {
        vp_json_begin_object(json, NULL);
        vp_json_string(json, "name", categories[i][0]);
        vp_json_string(json, "color", categories[i][1]);
        vp_json_begin_array(json, "subcategories");
        vp_json_string(json, NULL, "Other");
        vp_json_end_array(json);
        vp_json_end_object(json);
    }
    vp_json_end_array(json);
}

static void add_meta(writer *self, const vp_write_options *options) {
    const vp_profile *profile = self->profile;
    vp_json *json = &self->json;
    uint64_t period_ns = profile->processes.items[profile->processes.count - 1].period_ns;
    vp_json_begin_object(json, "meta");
    /* The Firefox Profiler upgrades a file from these versions of its two formats. */
    vp_json_unsigned(json, "version", 29);
    vp_json_unsigned(json, "preprocessedProfileVersion", 48);
    vp_json_fixed(json, "interval", period_ns ? period_ns : VP_MILLISECOND, 6);
    vp_json_fixed(json, "startTime", self->start_ns, 6);
    vp_json_unsigned(json, "processType", 0);
    vp_json_unsigned(json, "stackwalk", 1);
    vp_json_bool(json, "symbolicated", true);
    vp_json_bool(json, "sourceCodeIsNotOnSearchfox", true);
    add_empty_array(json, "markerSchema");
    vp_json_begin_object(json, "sampleUnits");
    vp_json_string(json, "time", "ms");
    vp_json_string(json, "eventDelay", "ms");
    vp_json_string(json, "threadCPUDelta", "µs");
    vp_json_end_object(json);
    vp_json_string(json, "product", options->title && *options->title ? options->title : "vmprof");
    add_categories(json);
    vp_json_end_object(json);
}

static bool is_timed_wait(const vp_sample *sample) {
    return sample->state != VP_STATE_RUNNING && sample->time_ns > vp_sample_duration_ns(sample);
}

/* Gives what vp_samples_by_thread() does, with the waits in slices. */
static bool slice_samples(const vp_profile *profile, bool wall, vp_samples *samples) {
    const vp_sample *all = profile->samples.items, *end = all + profile->samples.count;
    uint64_t even_ns = 0;
    for (const vp_sample *sample = all; sample < end; sample++)
        if (vp_in_view(sample, wall) && is_timed_wait(sample))
            even_ns += vp_sample_duration_ns(sample) / MOST_SLICES;
    vp_profile sliced = {.threads = profile->threads};
    bool ok = true;
    for (const vp_sample *sample = all; ok && sample < end; sample++) {
        vp_sample rest = *sample;
        uint64_t duration_ns = is_timed_wait(sample) ? vp_sample_duration_ns(sample) : 0;
        uint64_t count = duration_ns / VP_MAX(even_ns, SLICE_NS) + 1;
        for (; ok && count && vp_in_view(sample, wall); count--) {
            vp_sample slice = rest;
            duration_ns -= duration_ns / count;
            slice.time_ns -= duration_ns;
            slice.weight_ns /= count;
            rest.weight_ns -= slice.weight_ns;
            ok = vp_array_push(&sliced.samples, slice);
        }
    }
    ok = ok && vp_samples_by_thread(&sliced, wall, samples);
    vp_array_free(&sliced.samples);
    return ok;
}

bool vp_firefox_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                      vp_error *error) {
    writer self = {
        profile,
        .stacks = calloc(profile->stacks.count, sizeof(placement)),
        .frames = calloc(profile->frames.count, sizeof(placement)),
        .functions = calloc(profile->functions.count, sizeof(placement)),
        .path = malloc(VP_MAX_DEPTH * sizeof(vp_id)),
    };
    for (size_t i = 0; i < TABLES; i++)
        self.tables[i].names = layouts[i] + 1;
    uint64_t end_ns;
    vp_profile_span(profile, &self.start_ns, &end_ns);
    vp_json_begin_object(&self.json, NULL);
    add_meta(&self, options);
    add_empty_array(&self.json, "libs");
    vp_json_begin_array(&self.json, "threads");
    vp_samples samples = {0};
    bool ok = self.stacks && self.frames && self.functions && self.path &&
              slice_samples(profile, options->wall, &samples);
    if (!ok)
        vp_fail_memory(error);
    for (size_t first = 0, count; ok && (first < samples.count || !self.track); first += count) {
        count = vp_thread_run(&samples, first);
        vp_progress(first, samples.count);
        add_thread(&self, count ? samples.items[first].thread : 0, samples.items + first, count);
        ok = vp_drain(&self.json.text, false, output, error);
    }
    vp_json_end_array(&self.json);
    vp_json_end_object(&self.json);
    vp_buffer_add_byte(&self.json.text, '\n');
    ok = ok && vp_drain(&self.json.text, true, output, error);
    vp_array_free(&samples);
    vp_buffer_free(&self.json.text);
    vp_buffer_free(&self.scratch);
    free(self.stacks);
    free(self.frames);
    free(self.functions);
    free(self.path);
    return ok;
}
