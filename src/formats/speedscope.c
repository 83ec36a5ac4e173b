#include "formats/speedscope.h"

#include "base/json.h"
#include "base/map.h"
#include "base/progress.h"
#include "formats/export.h"

/* The format spells out every sample's stack. Past this many frames in all, a browser would take
 * minutes, so equal stacks are added up and their order in time is given up. */
#define MOST_FRAMES_IN_ORDER 10000000

typedef struct {
    const vp_profile *profile;
    vp_output *output;
    vp_json json;
    vp_buffer scratch;
    uint32_t *place_of; /* by frame: its index in the file's table, where 0 is VP_NO_STACK */
    vp_id *frames;
    bool in_order;
} writer;

static void add_place(vp_json *json, const char *name, const char *file, uint32_t line) {
    vp_json_begin_object(json, NULL);
    vp_json_string(json, "name", name);
    if (*file)
        vp_json_string(json, "file", file);
    if (line)
        vp_json_unsigned(json, "line", line);
    vp_json_end_object(json);
}

/* Frames that differ only in their address are one place. */
static bool add_places(writer *self, vp_error *error) {
    const vp_profile *profile = self->profile;
    vp_json *json = &self->json;
    vp_map places = {0};
    bool ok = true;
    vp_json_begin_object(json, "shared");
    vp_json_begin_array(json, "frames");
    add_place(json, VP_NO_STACK, "", 0);
    for (vp_id id = 1; ok && id < profile->frames.count; id++) {
        uint32_t line = vp_export_line(profile, id);
        uint64_t key = vp_pair(profile->frames.items[id].function, line);
        self->place_of[id] = (uint32_t)vp_map_get(&places, key);
        if (self->place_of[id])
            continue;
        self->place_of[id] = (uint32_t)places.count + 1;
        json->text.failed |= !vp_map_put(&places, key, self->place_of[id]);
        const vp_function *function = vp_frame_function(profile, id);
        add_place(json, vp_export_name(function), vp_export_file(profile, function), line);
        ok = vp_drain(&json->text, false, self->output, error);
    }
    vp_json_end_array(json);
    vp_json_end_object(json);
    vp_map_free(&places);
    return ok;
}

/* Joins neighbours that have one stack, and gives how many samples are left. */
static size_t join_neighbours(vp_sample *samples, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept && samples[kept - 1].stack == samples[i].stack &&
            samples[kept - 1].thread == samples[i].thread)
            samples[kept - 1].weight_ns += samples[i].weight_ns;
        else
            samples[kept++] = samples[i];
    return kept;
}

static void add_stack(writer *self, vp_id stack) {
    uint32_t depth = vp_stack_frames(self->profile, stack, self->frames);
    vp_json_begin_array(&self->json, NULL);
    for (uint32_t i = 0; i < depth; i++)
        vp_json_unsigned(&self->json, NULL, self->place_of[self->frames[i]]);
    if (!depth)
        vp_json_unsigned(&self->json, NULL, 0);
    vp_json_end_array(&self->json);
}

static bool add_thread(writer *self, vp_sample *samples, size_t count, vp_error *error) {
    vp_json *json = &self->json;
    vp_thread_title(self->profile, count ? samples->thread : 0, &self->scratch);
    if (!self->in_order) {
        vp_buffer_add_text(&self->scratch, ", not in time order");
        if (!vp_merge_samples(samples, &count, self->profile->stacks.count))
            return vp_fail_memory(error);
        count = join_neighbours(samples, count);
    }
    vp_json_begin_object(json, NULL);
    vp_json_string(json, "type", "sampled");
    vp_json_string(json, "unit", self->profile->metric.is_bytes ? "bytes" : "nanoseconds");
    vp_json_string(json, "name", vp_buffer_text(&self->scratch));
    vp_json_begin_array(json, "samples");
    for (size_t i = 0; i < count; i++) {
        add_stack(self, samples[i].stack);
        if (!vp_drain(&json->text, false, self->output, error))
            return false;
    }
    vp_json_end_array(json);
    vp_json_begin_array(json, "weights");
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        vp_json_unsigned(json, NULL, samples[i].weight_ns);
        total += samples[i].weight_ns;
    }
    vp_json_end_array(json);
    vp_json_unsigned(json, "startValue", 0);
    vp_json_unsigned(json, "endValue", total);
    vp_json_end_object(json);
    return true;
}

static bool add_threads(writer *self, vp_samples *samples, vp_error *error) {
    /* The format lays samples end to end, so it cannot show tasks that awaited side by side. */
    bool has_tasks = false;
    for (size_t i = 0; i < samples->count; i++)
        has_tasks |= samples->items[i].tasks > 0;
    samples->count = join_neighbours(samples->items, samples->count);
    uint64_t frames = 0, busiest_ns = 0;
    for (size_t i = 0; i < samples->count; i++)
        frames += vp_stack_depth(self->profile, samples->items[i].stack);
    self->in_order = !has_tasks && frames <= MOST_FRAMES_IN_ORDER;
    vp_json_begin_array(&self->json, "profiles");
    size_t first = 0, index = 0, busiest = 0;
    do { /* speedscope refuses a file without a thread */
        size_t count = vp_thread_run(samples, first);
        uint64_t weight_ns = 0;
        for (size_t i = first; i < first + count; i++)
            weight_ns += samples->items[i].weight_ns;
        if (weight_ns > busiest_ns) {
            busiest_ns = weight_ns;
            busiest = index;
        }
        vp_progress(first, samples->count);
        index++;
        if (!add_thread(self, samples->items + first, count, error))
            return false;
        first += count;
    } while (first < samples->count);
    vp_json_end_array(&self->json);
    vp_json_unsigned(&self->json, "activeProfileIndex", busiest);
    vp_json_end_object(&self->json);
    vp_buffer_add_byte(&self->json.text, '\n');
    return true;
}

bool vp_speedscope_write(const vp_profile *profile, const vp_write_options *options,
                         vp_output *output, vp_error *error) {
    writer self = {profile, output, .place_of = calloc(profile->frames.count, sizeof(uint32_t)),
                   .frames = malloc(VP_MAX_DEPTH * sizeof(vp_id))};
    vp_samples samples = {0};
    vp_json_begin_object(&self.json, NULL);
    vp_json_string(&self.json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    vp_json_string(&self.json, "exporter", "vmprof@" VP_VERSION);
    vp_json_string(&self.json, "name", options->title ? options->title : "");
    bool ready =
        self.place_of && self.frames && vp_samples_by_thread(profile, options->wall, &samples);
    bool ok = ready ? add_places(&self, error) && add_threads(&self, &samples, error) &&
                          vp_drain(&self.json.text, true, output, error)
                    : vp_fail_memory(error);
    vp_array_free(&samples);
    vp_buffer_free(&self.json.text);
    vp_buffer_free(&self.scratch);
    free(self.place_of);
    free(self.frames);
    return ok;
}
