#include "formats/pprof.h"

#include <string.h>
#include <zlib.h>

#include "base/intern.h"
#include "base/progress.h"
#include "base/text.h"
#include "formats/export.h"
#include "profile/filter.h"

#define NANOSECONDS "nanoseconds"

/* Field numbers, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_DEFAULT_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_BUILD, MAPPING_HAS_FUNCTIONS };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_LINE };

typedef struct {
    vp_output plain; /* compresses what it is given into `packed` */
    vp_output *packed;
    z_stream stream;
    int flush;

    const vp_profile *profile;
    vp_buffer out, message, inner, text;
    vp_intern strings;
    bool *used_frames, *used_functions; /* the item past the last is VP_NO_STACK */
    /* Labels are encoded once, since most samples repeat them. */
    vp_intern encoded;
    vp_map encoded_by_key;
} writer;

static bool compress_block(vp_output *plain, const void *bytes, size_t size, vp_error *error) {
    writer *self = (writer *)plain;
    uint8_t block[1 << 16];
    self->stream.next_in = (Bytef *)bytes;
    self->stream.avail_in = (uInt)size;
    do {
        self->stream.next_out = block;
        self->stream.avail_out = sizeof block;
        deflate(&self->stream, self->flush);
        if (!self->packed->write(self->packed, block, sizeof block - self->stream.avail_out, error))
            return false;
    } while (!self->stream.avail_out);
    return true;
}

static void add_number(vp_buffer *into, unsigned field, uint64_t value) {
    if (value) {
        vp_buffer_add_varint(into, field << 3);
        vp_buffer_add_varint(into, value);
    }
}

/* Empties `content`. */
static void add_nested(vp_buffer *into, unsigned field, vp_buffer *content) {
    vp_buffer_add_varint(into, field << 3 | 2);
    vp_buffer_add_varint(into, content->size);
    vp_buffer_add(into, content->bytes, content->size);
    into->failed |= content->failed;
    content->size = 0;
}

/* A text's place in the string table, which grows as the messages are written. */
static uint64_t string(writer *self, const char *text) {
    uint32_t known = vp_intern_count(&self->strings);
    uint32_t number = vp_intern_add(&self->strings, text, strlen(text));
    self->out.failed |= !number;
    if (number > known) {
        vp_add_printable(&self->text, text); /* pprof prints names to a terminal as they are */
        add_nested(&self->out, PROFILE_STRING, &self->text);
    }
    return number - 1;
}

static void add_type(writer *self, unsigned field, const char *name, const char *unit) {
    add_number(&self->message, TYPE_NAME, string(self, name));
    add_number(&self->message, TYPE_UNIT, string(self, unit));
    add_nested(&self->out, field, &self->message);
}

/* How many values of time each entry has. */
static int count_times(const vp_pprof_content *content) {
    return content->only_heap ? 0 : 1 + content->both_views;
}

static void add_period(writer *self, const vp_pprof_content *content) {
    const vp_profile *profile = self->profile;
    const char *view = content->wall ? "wall" : "cpu";
    uint64_t period = profile->processes.items[profile->processes.count - 1].period_ns;
    if (content->only_heap) {
        add_type(self, PROFILE_PERIOD_TYPE, "space", "bytes");
        view = content->view == VP_VIEW_ALLOCATED ? "alloc_space" : "inuse_space";
        period = profile->statuses.items[profile->statuses.count - 1].heap.interval_bytes;
    } else {
        add_type(self, PROFILE_PERIOD_TYPE, view, NANOSECONDS);
    }
    add_number(&self->out, PROFILE_DEFAULT_TYPE, string(self, view));
    add_number(&self->out, PROFILE_PERIOD, period);
}

static void add_header(writer *self, const vp_pprof_content *content) {
    string(self, "");
    string(self, NANOSECONDS); /* by which we know our own files */
    if (count_times(content) && (content->both_views || !content->wall))
        add_type(self, PROFILE_SAMPLE_TYPE, "cpu", NANOSECONDS);
    if (count_times(content) && (content->both_views || content->wall))
        add_type(self, PROFILE_SAMPLE_TYPE, "wall", NANOSECONDS);
    if (content->heap) {
        add_type(self, PROFILE_SAMPLE_TYPE, "alloc_objects", "count");
        add_type(self, PROFILE_SAMPLE_TYPE, "alloc_space", "bytes");
        add_type(self, PROFILE_SAMPLE_TYPE, "inuse_objects", "count");
        add_type(self, PROFILE_SAMPLE_TYPE, "inuse_space", "bytes");
    }
    add_period(self, content);
    add_number(&self->out, PROFILE_TIME, content->start_ns);
    add_number(&self->out, PROFILE_DURATION, content->end_ns - content->start_ns);
}

static void add_label(writer *self, vp_buffer *into, const char *key, const char *value) {
    if (!*value)
        return;
    add_number(&self->inner, LABEL_KEY, string(self, key));
    add_number(&self->inner, LABEL_TEXT, string(self, value));
    add_nested(into, SAMPLE_LABEL, &self->inner);
}

static void add_id_label(writer *self, vp_buffer *into, const char *key, uint64_t id) {
    if (!id)
        return;
    add_number(&self->inner, LABEL_KEY, string(self, key));
    add_number(&self->inner, LABEL_NUMBER, id);
    add_nested(into, SAMPLE_LABEL, &self->inner);
}

typedef enum { OF_THREAD, OF_SET, OF_STATE } label_source;

static void encode_labels(writer *self, label_source source, vp_id id, vp_buffer *into) {
    const vp_profile *profile = self->profile;
    if (source == OF_THREAD) {
        const vp_thread *thread = &profile->threads.items[id];
        add_label(self, into, "thread_name", thread->name);
        add_id_label(self, into, "thread_id", thread->tid);
        add_id_label(self, into, "process_id", profile->processes.items[thread->process].pid);
    } else if (source == OF_STATE) {
        add_label(self, into, "thread_state", vp_state_name((vp_state)id));
    } else {
        vp_label_set set = profile->label_sets.items[id];
        for (uint32_t i = 0; i < set.count; i++)
            add_label(self, into, set.labels[i].key, set.labels[i].value);
    }
}

static void add_labels(writer *self, label_source source, vp_id id) {
    uint32_t number = (uint32_t)vp_map_get(&self->encoded_by_key, vp_pair(source, id));
    if (!number) {
        vp_buffer labels = {0};
        encode_labels(self, source, id, &labels);
        number = labels.failed ? 0 : vp_intern_add(&self->encoded, labels.bytes, labels.size);
        vp_buffer_free(&labels);
        if (!number || !vp_map_put(&self->encoded_by_key, vp_pair(source, id), number)) {
            self->out.failed = true;
            return;
        }
    }
    const vp_interned *encoded = vp_intern_get(&self->encoded, number);
    vp_buffer_add(&self->message, encoded->bytes, encoded->size);
}

static void add_frame(writer *self, size_t frame) {
    self->used_frames[frame] = true;
    vp_buffer_add_varint(&self->inner, frame);
}

static void encode_stack(writer *self, const vp_pprof_content *content, vp_id stack,
                         vp_buffer *into) {
    const vp_profile *profile = self->profile;
    uint32_t most = content->most_frames, depth = most ? vp_stack_depth(profile, stack) : 0;
    uint32_t cut_start = most / 2, cut_end = depth > most ? cut_start + depth - most + 1 : 0;
    if (!stack)
        add_frame(self, profile->frames.count);
    for (uint32_t i = 0; stack; stack = profile->stacks.items[stack].parent, i++)
        if (i < cut_start || i >= cut_end)
            add_frame(self, profile->stacks.items[stack].frame);
        else if (i == cut_start)
            add_frame(self, content->cut_frame);
    into->size = 0;
    add_nested(into, SAMPLE_LOCATIONS, &self->inner);
}

static void add_heap_values(writer *self, const vp_pprof_content *content,
                            const vp_heap_site *site) {
    vp_heap_amount amounts[] = {
        site->in[VP_VIEW_ALLOCATED],
        site->in[content->view == VP_VIEW_PEAK ? VP_VIEW_PEAK : VP_VIEW_LIVE]};
    for (size_t i = 0; content->heap && i < VP_COUNT(amounts); i++) {
        vp_buffer_add_varint(&self->inner, (uint64_t)VP_MAX(amounts[i].blocks, 0));
        vp_buffer_add_varint(&self->inner, (uint64_t)VP_MAX(amounts[i].bytes, 0));
    }
}

static bool add_sites(writer *self, const vp_pprof_content *content, vp_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < content->site_count; i++) {
        const vp_heap_site *site = &content->sites[i];
        encode_stack(self, content, site->stack, &self->message);
        for (int left = count_times(content); left; left--)
            vp_buffer_add_varint(&self->inner, 0);
        add_heap_values(self, content, site);
        add_nested(&self->message, SAMPLE_VALUES, &self->inner);
        add_labels(self, OF_THREAD, site->thread);
        add_labels(self, OF_SET, site->labels);
        add_nested(&self->out, PROFILE_SAMPLE, &self->message);
        ok = vp_drain(&self->out, false, &self->plain, error);
    }
    return ok;
}

static bool add_samples(writer *self, const vp_pprof_content *content, vp_error *error) {
    vp_buffer locations = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < content->count; i++) {
        const vp_sample *sample = &content->samples[i];
        if (i % 4096 == 0)
            vp_progress(i, content->count);
        if (!i || sample->stack != sample[-1].stack)
            encode_stack(self, content, sample->stack, &locations);
        vp_buffer_add(&self->message, locations.bytes, locations.size);
        if (content->both_views)
            vp_buffer_add_varint(&self->inner, vp_in_view(sample, false) ? sample->weight_ns : 0);
        vp_buffer_add_varint(&self->inner, sample->weight_ns);
        add_heap_values(self, content, &(vp_heap_site){0});
        add_nested(&self->message, SAMPLE_VALUES, &self->inner);
        add_labels(self, OF_THREAD, sample->thread);
        add_labels(self, OF_SET, sample->labels);
        if (content->both_views || content->wall)
            add_labels(self, OF_STATE, sample->state);
        add_nested(&self->out, PROFILE_SAMPLE, &self->message);
        self->out.failed |= locations.failed;
        ok = vp_drain(&self->out, false, &self->plain, error);
    }
    vp_buffer_free(&locations);
    return ok;
}

/* Mapping 1 is the program, which holds all that is in no module; pprof shows its name. */
static void add_mappings(writer *self) {
    const vp_profile *profile = self->profile;
    for (vp_id id = 0; id < profile->modules.count; id++) {
        const vp_module *module = &profile->modules.items[id];
        const vp_process *first = &profile->processes.items[profile->processes.count > 1];
        add_number(&self->message, MAPPING_ID, id + 1);
        add_number(&self->message, MAPPING_FILE, string(self, id ? module->path : first->vm));
        add_number(&self->message, MAPPING_BUILD, string(self, module->build_id));
        /* Functions, files, lines and inlined frames are all there: pprof need not look for them.
         */
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field < MAPPING_HAS_FUNCTIONS + 4; field++)
            add_number(&self->message, field, true);
        add_nested(&self->out, PROFILE_MAPPING, &self->message);
    }
}

static void add_location(writer *self, vp_id id) {
    const vp_profile *profile = self->profile;
    vp_id frame = id < profile->frames.count ? id : 0;
    size_t function = frame ? profile->frames.items[frame].function : profile->functions.count;
    const vp_function *known = vp_frame_function(profile, frame);
    add_number(&self->message, LOCATION_ID, id);
    add_number(&self->message, LOCATION_MAPPING, known->module + 1);
    add_number(&self->inner, LINE_FUNCTION, function + 1);
    add_number(&self->inner, LINE_NUMBER, vp_export_line(profile, frame));
    add_nested(&self->message, LOCATION_LINE, &self->inner);
    add_nested(&self->out, PROFILE_LOCATION, &self->message);
    if (self->used_functions[function])
        return;
    self->used_functions[function] = true;
    /* With no system name, pprof does not try to demangle "<module>" into nothing. */
    add_number(&self->message, FUNCTION_ID, function + 1);
    add_number(&self->message, FUNCTION_NAME,
               string(self, frame ? vp_export_name(known) : VP_NO_STACK));
    add_number(&self->message, FUNCTION_FILE, string(self, known->file));
    add_number(&self->message, FUNCTION_LINE, known->line);
    add_nested(&self->out, PROFILE_FUNCTION, &self->message);
}

static bool add_everything(writer *self, const vp_pprof_content *content, vp_error *error) {
    add_header(self, content);
    add_mappings(self);
    bool ok = add_samples(self, content, error) && add_sites(self, content, error);
    for (vp_id id = 1; ok && id <= self->profile->frames.count; id++)
        if (self->used_frames[id]) {
            add_location(self, id);
            ok = vp_drain(&self->out, false, &self->plain, error);
        }
    if (!ok || !vp_drain(&self->out, true, &self->plain, error))
        return false;
    self->flush = Z_FINISH;
    return compress_block(&self->plain, "", 0, error);
}

bool vp_pprof_write_content(const vp_profile *profile, const vp_pprof_content *content,
                            vp_output *output, vp_error *error) {
    /* Adding 16 asks zlib for a gzip header. The memory level is zlib's default. */
    enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
    writer self = {
        .plain = {compress_block},
        .packed = output,
        .profile = profile,
        .used_frames = calloc(profile->frames.count + 1, sizeof(bool)),
        .used_functions = calloc(profile->functions.count + 1, sizeof(bool)),
    };
    bool ready = self.used_frames && self.used_functions &&
                 deflateInit2(&self.stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY) == Z_OK;
    bool ok = ready ? add_everything(&self, content, error) : vp_fail_memory(error);
    deflateEnd(&self.stream);
    vp_buffer *buffers[] = {&self.out, &self.message, &self.inner, &self.text};
    for (size_t i = 0; i < VP_COUNT(buffers); i++)
        vp_buffer_free(buffers[i]);
    vp_intern_free(&self.strings);
    vp_intern_free(&self.encoded);
    vp_map_free(&self.encoded_by_key);
    free(self.used_frames);
    free(self.used_functions);
    return ok;
}

bool vp_pprof_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                    vp_error *error) {
    vp_samples samples = {0};
    vp_heap_sums heap = {0};
    bool ok = ((options->heap ||
                (vp_samples_by_thread(profile, true, &samples) &&
                 vp_merge_samples(samples.items, &samples.count, profile->stacks.count))) &&
               vp_sum_heap(profile, &heap)) ||
              vp_fail_memory(error);
    vp_pprof_content content = {samples.items,
                                samples.count,
                                .wall = options->wall,
                                .both_views = true,
                                .heap = vp_has_heap(profile),
                                .only_heap = options->heap,
                                .view = options->heap ? options->view : VP_VIEW_LIVE,
                                .sites = heap.sites.items,
                                .site_count = heap.sites.count};
    vp_profile_span(profile, &content.start_ns, &content.end_ns);
    ok = ok && vp_pprof_write_content(profile, &content, output, error);
    vp_array_free(&samples);
    vp_heap_sums_free(&heap);
    return ok;
}
