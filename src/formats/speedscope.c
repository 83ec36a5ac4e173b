#include "formats/speedscope.h"

#include "base/map.h"
#include "base/progress.h"
#include "base/text.h"
#include "formats/export.h"

/* The format spells out every sample's stack. Past this many frames in all, a browser would take
 * minutes, so equal stacks are added up and their order in time is given up. */
#define MOST_FRAMES_IN_ORDER 10000000

typedef struct {
    const vp_profile *profile;
    vp_output *output;
    vp_buffer text, scratch;
    uint32_t *place_of; /* by frame: its index in the file's table, where 0 is VP_NO_STACK */
    vp_id *frames;
    bool in_order;
} writer;

/* Frames that differ only in their address are one place. */
static bool add_places(writer *self, vp_error *error) {
    const vp_profile *profile = self->profile;
    vp_buffer *text = &self->text;
    vp_map places = {0};
    bool ok = true;
    vp_buffer_add_text(text, "\"shared\":{\"frames\":[{\"name\":\"" VP_NO_STACK "\"}");
    for (vp_id id = 1; ok && id < profile->frames.count; id++) {
        uint32_t line = vp_export_line(profile, id);
        uint64_t key = vp_pair(profile->frames.items[id].function, line);
        self->place_of[id] = (uint32_t)vp_map_get(&places, key);
        if (self->place_of[id])
            continue;
        self->place_of[id] = (uint32_t)places.count + 1;
        text->failed |= !vp_map_put(&places, key, self->place_of[id]);
        const vp_function *function = vp_frame_function(profile, id);
        vp_buffer_add_text(text, ",\n{\"name\":");
        vp_add_json_string(text, vp_export_name(function));
        if (*vp_export_file(profile, function)) {
            vp_buffer_add_text(text, ",\"file\":");
            vp_add_json_string(text, vp_export_file(profile, function));
        }
        if (line) {
            vp_buffer_add_text(text, ",\"line\":");
            vp_add_decimal(text, line);
        }
        vp_buffer_add_byte(text, '}');
        ok = vp_drain(text, false, self->output, error);
    }
    vp_buffer_add_text(text, "]},\n");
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
    for (uint32_t i = 0; i < depth; i++) {
        vp_buffer_add_byte(&self->text, i ? ',' : '[');
        vp_add_decimal(&self->text, self->place_of[self->frames[i]]);
    }
    vp_buffer_add_text(&self->text, depth ? "]" : "[0]");
}

static bool add_thread(writer *self, vp_sample *samples, size_t count, vp_error *error) {
    vp_buffer *text = &self->text;
    vp_thread_title(self->profile, count ? samples->thread : 0, &self->scratch);
    if (!self->in_order) {
        vp_buffer_add_text(&self->scratch, ", not in time order");
        if (!vp_merge_samples(samples, &count, self->profile->stacks.count))
            return vp_fail_memory(error);
        count = join_neighbours(samples, count);
    }
    vp_buffer_add_text(text, "{\"type\":\"sampled\",\"unit\":\"nanoseconds\",\"name\":");
    vp_add_json_string(text, vp_buffer_text(&self->scratch));
    vp_buffer_add_text(text, ",\n\"samples\":[");
    for (size_t i = 0; i < count; i++) {
        vp_buffer_add(text, ",", i > 0);
        add_stack(self, samples[i].stack);
        if (!vp_drain(text, false, self->output, error))
            return false;
    }
    vp_buffer_add_text(text, "],\n\"weights\":[");
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        vp_buffer_add(text, ",", i > 0);
        vp_add_decimal(text, samples[i].weight_ns);
        total += samples[i].weight_ns;
    }
    vp_buffer_add_text(text, "],\n\"startValue\":0,\"endValue\":");
    vp_add_decimal(text, total);
    vp_buffer_add_byte(text, '}');
    return true;
}

static bool add_threads(writer *self, vp_samples *samples, vp_error *error) {
    samples->count = join_neighbours(samples->items, samples->count);
    uint64_t frames = 0, busiest_ns = 0;
    for (size_t i = 0; i < samples->count; i++)
        frames += vp_stack_depth(self->profile, samples->items[i].stack);
    self->in_order = frames <= MOST_FRAMES_IN_ORDER;
    vp_buffer_add_text(&self->text, "\"profiles\":[");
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
        vp_buffer_add_text(&self->text, index++ ? ",\n" : "\n");
        if (!add_thread(self, samples->items + first, count, error))
            return false;
        first += count;
    } while (first < samples->count);
    vp_buffer_printf(&self->text, "],\n\"activeProfileIndex\":%zu}\n", busiest);
    return true;
}

bool vp_speedscope_write(const vp_profile *profile, const vp_write_options *options,
                         vp_output *output, vp_error *error) {
    writer self = {profile, output, .place_of = calloc(profile->frames.count, sizeof(uint32_t)),
                   .frames = malloc(VP_MAX_DEPTH * sizeof(vp_id))};
    vp_samples samples = {0};
    vp_buffer_add_text(&self.text,
                       "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
                       "\"exporter\":\"vmprof@" VP_VERSION "\",\"name\":");
    vp_add_json_string(&self.text, options->title ? options->title : "");
    vp_buffer_add_text(&self.text, ",\n");
    bool ready =
        self.place_of && self.frames && vp_samples_by_thread(profile, options->wall, &samples);
    bool ok = ready ? add_places(&self, error) && add_threads(&self, &samples, error) &&
                          vp_drain(&self.text, true, output, error)
                    : vp_fail_memory(error);
    vp_array_free(&samples);
    vp_buffer_free(&self.text);
    vp_buffer_free(&self.scratch);
    free(self.place_of);
    free(self.frames);
    return ok;
}
