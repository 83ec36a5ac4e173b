/* Turns a parsed classic file into records. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/classic/file.h"

/* Files of 2015 hold raw return addresses, in which ids stand out by their top digit, and bracket
 * the ids of a JIT frame with two small numbers. */
enum { RAW_ID_DIGIT = 7, RAW_JIT_OPEN = 3, RAW_JIT_CLOSE = 2 };

typedef struct {
    const vp_classic_file *file;
    vp_sink *sink;
    bool raw, out_of_memory;
    uint64_t start_ns, period_ns;
    vp_map names;                     /* id to text */
    vp_map functions, frames, stacks; /* each to its record's number */
    vp_map threads, trace_stacks;
    vp_buffer name, path;
    VP_ARRAY(vp_frame) trace;
    vp_classic_entry *entries;
} classic_reader;

static vp_id remember(classic_reader *reader, vp_map *map, uint64_t key) {
    vp_id number = (vp_id)map->count + 1;
    reader->out_of_memory |= !vp_map_put(map, key, number);
    return number;
}

static const char *meta_value(const vp_classic_file *file, const char *key, const char *absent) {
    for (size_t i = 0; i < file->meta.count; i++)
        if (!strcmp(vp_classic_text(file, file->meta.items[i].key), key))
            return vp_classic_text(file, file->meta.items[i].value);
    return absent;
}

static uint64_t meta_number(const vp_classic_file *file, const char *key) {
    return strtoull(meta_value(file, key, "0"), NULL, 10);
}

/* If an id has several names, the last in sorted order wins. That prefers "py:" to the original's
 * placeholders. */
static void index_names(classic_reader *reader) {
    const vp_classic_file *file = reader->file;
    reader->raw = file->version == 0 || (file->version == 1 && file->bytes_after_trailer);
    for (size_t i = 0; i < file->names.count; i++) {
        vp_classic_name name = file->names.items[i];
        uint32_t known = (uint32_t)vp_map_get(&reader->names, (uint64_t)name.id);
        if (!known || strcmp(vp_classic_text(file, name.text), vp_classic_text(file, known)) > 0)
            reader->out_of_memory |= !vp_map_put(&reader->names, (uint64_t)name.id, name.text);
        reader->raw |= file->version == 1 && (uint64_t)name.id >> 60 == RAW_ID_DIGIT;
    }
}

static const char *copy_part(vp_buffer *buffer, vp_classic_part part) {
    buffer->size = 0;
    vp_buffer_add(buffer, part.start, VP_MIN(part.size, VP_MAX_NAME));
    return vp_buffer_text(buffer);
}

static vp_id function_of(classic_reader *reader, vp_classic_entry entry) {
    uint64_t id = (uint64_t)entry.value;
    vp_id known = (vp_id)vp_map_get(&reader->functions, id);
    if (known)
        return known;
    bool native = entry.tag == VP_TAG_NATIVE;
    const char *text = vp_classic_text(reader->file, (uint32_t)vp_map_get(&reader->names, id));
    char placeholder[64];
    if (!*text || (!native && vp_starts_with(text, "n:<native symbol "))) {
        snprintf(placeholder, sizeof placeholder,
                 native ? "n:0x%" PRIx64 : "py:<unknown code 0x%" PRIx64 ">", id & ~(uint64_t)1);
        text = placeholder;
    }
    vp_classic_parts parts = vp_classic_split(text);
    vp_function function = {
        .kind = vp_starts_with(text, "n:")     ? VP_KIND_NATIVE
                : vp_starts_with(text, "jit:") ? VP_KIND_JIT
                                               : VP_KIND_PYTHON,
        .name = copy_part(&reader->name, parts.name),
        .file = strcmp(parts.file.start, "-") != 0 ? copy_part(&reader->path, parts.file) : "",
        .line = (uint32_t)strtoul(parts.line.start, NULL, 10),
    };
    if (vp_starts_with(text, "n:["))
        function.kind = VP_KIND_MARKER;
    reader->sink->methods->function(reader->sink, &function);
    return remember(reader, &reader->functions, id);
}

/* Fills `reader->trace` with the frames that the program had, outermost first. */
static void find_frames(classic_reader *reader, uint32_t trace) {
    size_t count = vp_classic_trace(reader->file, trace, reader->entries);
    size_t step = reader->file->mode & VP_CLASSIC_LINES ? 2 : 1;
    bool raw_jit = false, in_jit_frame = false;
    reader->trace.count = 0;
    for (size_t i = 0; i < count; i += step) {
        vp_classic_entry entry = reader->entries[i];
        if (reader->raw) {
            raw_jit = entry.value == RAW_JIT_OPEN || (raw_jit && entry.value != RAW_JIT_CLOSE);
            bool named = vp_map_get(&reader->names, (uint64_t)entry.value);
            entry.tag = !named ? VP_TAG_ASSEMBLER : raw_jit ? VP_TAG_JITTED : VP_TAG_CODE;
        }
        if (entry.tag == VP_TAG_ASSEMBLER) {
            in_jit_frame = false;
            continue;
        }
        vp_frame frame = {.function = function_of(reader, entry)};
        if (step == 2 && -reader->entries[i + 1].value <= UINT32_MAX)
            frame.line = (uint32_t)-reader->entries[i + 1].value;
        if (entry.tag == VP_TAG_JITTED)
            frame.flags = VP_FRAME_JIT | (in_jit_frame ? VP_FRAME_INLINED : 0);
        in_jit_frame = entry.tag == VP_TAG_JITTED;
        /* The interpreter's frame that entered machine code is the same call. */
        if (frame.flags == VP_FRAME_JIT && reader->trace.count) {
            const vp_frame *last = &reader->trace.items[reader->trace.count - 1];
            reader->trace.count -= last->function == frame.function && !last->flags;
        }
        reader->out_of_memory |= !vp_array_push(&reader->trace, frame);
    }
}

static vp_id stack_of(classic_reader *reader, uint32_t trace) {
    vp_sink *sink = reader->sink;
    uint64_t known = vp_map_get(&reader->trace_stacks, trace);
    if (known)
        return (vp_id)(known - 1);
    find_frames(reader, trace);
    vp_id stack = 0;
    for (size_t i = 0; i < reader->trace.count && !reader->out_of_memory; i++) {
        const vp_frame *frame = &reader->trace.items[i];
        uint64_t key = vp_pair(frame->function, frame->line | frame->flags); /* never both */
        vp_stack next = {stack, (vp_id)vp_map_get(&reader->frames, key)};
        if (!next.frame) {
            sink->methods->frame(sink, frame);
            next.frame = remember(reader, &reader->frames, key);
        }
        key = vp_pair(next.parent, next.frame);
        stack = (vp_id)vp_map_get(&reader->stacks, key);
        if (!stack) {
            sink->methods->stack(sink, &next);
            stack = remember(reader, &reader->stacks, key);
        }
    }
    reader->out_of_memory |= !vp_map_put(&reader->trace_stacks, trace, (uint64_t)stack + 1);
    return stack;
}

static vp_id thread_of(classic_reader *reader, int64_t id) {
    vp_id known = (vp_id)vp_map_get(&reader->threads, (uint64_t)id);
    if (known)
        return known;
    reader->sink->methods->thread(reader->sink, &(vp_thread){1, (uint64_t)id, ""});
    return remember(reader, &reader->threads, (uint64_t)id);
}

static void send_note(classic_reader *reader, const char *key, const char *value) {
    reader->sink->methods->note(reader->sink, &(vp_note){1, key, value});
}

static void send_caveats(classic_reader *reader) {
    const vp_classic_file *file = reader->file;
    if (!strcmp(vp_classic_text(file, file->interpreter), "pypy"))
        send_note(reader, VP_NOTE_CAVEAT,
                  "PyPy's own sampler took these samples. It sees no lines, threads, waiting or "
                  "forked children, does not count the samples that it drops, charges JIT code to "
                  "its latest call site, and takes over SIGPROF.");
    if (!meta_value(file, VP_META_VM, NULL) && !vp_classic_is_weighted(file))
        send_note(reader, VP_NOTE_CAVEAT,
                  "A classic file counts samples, not time. Seconds are samples times the period "
                  "asked for, and too low if the timer was slower; shares are not affected.");
    if (file->mode & VP_CLASSIC_REAL_TIME)
        send_note(reader, VP_NOTE_CAVEAT,
                  "Wall time was sampled, and a classic file does not tell running from waiting.");
    if (reader->raw)
        send_note(reader, VP_NOTE_CAVEAT, "Raw machine addresses in its stacks are left out.");
    if (file->allocations)
        send_note(reader, VP_NOTE_CAVEAT, "Its allocation samples are left out.");
}

static void send_process(classic_reader *reader) {
    const vp_classic_file *file = reader->file;
    uint64_t asked_ns = meta_number(file, VP_META_ASKED_PERIOD);
    vp_process process = {
        .pid = (uint32_t)meta_number(file, VP_META_PID),
        .command = meta_value(file, "argv", ""),
        .vm = meta_value(file, VP_META_VM, vp_classic_text(file, file->interpreter)),
        .clock = meta_value(file, VP_META_CLOCK,
                            file->mode & VP_CLASSIC_REAL_TIME ? VP_CLOCK_WALL : "cpu-timer"),
        .start_ns = reader->start_ns,
        .asked_period_ns = asked_ns ? asked_ns : reader->period_ns,
        .period_ns = reader->period_ns,
        .flags = file->mode & VP_CLASSIC_NATIVE ? VP_PROCESS_NATIVE : 0,
    };
    reader->sink->methods->process(reader->sink, &process);
    for (size_t i = 0; i < file->meta.count; i++) {
        const char *key = vp_classic_text(file, file->meta.items[i].key);
        const char *value = vp_classic_text(file, file->meta.items[i].value);
        if (vp_starts_with(key, VP_META_CAVEAT))
            send_note(reader, VP_NOTE_CAVEAT, value);
        else if (!vp_starts_with(key, VP_META_OURS))
            send_note(reader, key, value);
    }
    send_caveats(reader);
}

/* Samples without a wall-clock stamp are spread evenly over the run. Returns when it ended. */
static uint64_t send_samples(classic_reader *reader) {
    const vp_classic_file *file = reader->file;
    const vp_classic_sample *samples = file->samples.items;
    double total_ns = 0, so_far_ns = 0, longest_ns = 1e18;
    for (size_t i = 0; i < file->samples.count; i++)
        total_ns += samples[i].weight * (double)reader->period_ns;
    bool timed = file->start_us >= 0 && file->end_us >= file->start_us;
    double run_ns = timed ? (double)(file->end_us - file->start_us) * 1e3 : total_ns;
    bool stamped = file->fork || (file->version == 7 && file->mode & VP_CLASSIC_REAL_TIME);

    for (size_t i = 0; i < file->samples.count; i++) {
        double weight_ns = samples[i].weight * (double)reader->period_ns;
        so_far_ns += weight_ns;
        double offset_ns = stamped ? (double)samples[i].stamp_ns - (double)samples[0].stamp_ns +
                                         (double)reader->period_ns
                                   : so_far_ns / total_ns * run_ns;
        vp_sample sample = {
            .time_ns = reader->start_ns + (uint64_t)VP_MIN(VP_MAX(offset_ns, 0), longest_ns),
            .weight_ns = (uint64_t)(weight_ns + 0.5),
            .thread = thread_of(reader, samples[i].thread),
            .stack = stack_of(reader, samples[i].trace),
        };
        if (reader->out_of_memory || reader->sink->failed)
            break;
        if (samples[i].resident_kib > 0 &&
            (!i || samples[i].resident_kib != samples[i - 1].resident_kib))
            reader->sink->methods->memory(
                reader->sink,
                &(vp_memory_use){1, sample.time_ns, (uint64_t)samples[i].resident_kib * 1024});
        reader->sink->methods->sample(reader->sink, &sample);
    }
    return reader->start_ns + (uint64_t)VP_MIN(run_ns, longest_ns);
}

static void send_status(classic_reader *reader, uint64_t end_ns) {
    const vp_classic_file *file = reader->file;
    vp_status status = {
        .process = 1,
        .time_ns = end_ns,
        .os_cpu_ns = meta_number(file, VP_META_OS_CPU),
        .ending = file->has_trailer && !meta_number(file, VP_META_CUT_OFF) ? VP_ENDING_STOPPED
                                                                           : VP_ENDING_NONE,
    };
    for (int reason = 0; reason < VP_LOST_REASONS; reason++) {
        char key[sizeof VP_META_LOST + 16];
        snprintf(key, sizeof key, VP_META_LOST "%d", reason);
        status.lost[reason] = meta_number(file, key);
    }
    reader->sink->methods->status(reader->sink, &status);
    if (file->damaged)
        send_note(reader, VP_NOTE_INCOMPLETE, file->problem.message);
}

static bool send_file(const vp_classic_file *file, vp_sink *sink, vp_error *error) {
    classic_reader reader = {
        .file = file,
        .sink = sink,
        .start_ns = (uint64_t)VP_MAX(file->start_us, 0) * VP_MICROSECOND,
        .period_ns = file->period_us ? (uint64_t)file->period_us * VP_MICROSECOND : VP_MILLISECOND,
        .entries = malloc(VP_CLASSIC_MAX_SLOTS * sizeof(vp_classic_entry)),
    };
    if (!reader.entries)
        return vp_fail_memory(error);
    index_names(&reader);
    send_process(&reader);
    send_status(&reader, send_samples(&reader));
    bool enough_memory = !reader.out_of_memory && !reader.name.failed && !reader.path.failed;

    vp_map *maps[] = {&reader.names,  &reader.functions, &reader.frames,
                      &reader.stacks, &reader.threads,   &reader.trace_stacks};
    for (size_t i = 0; i < VP_COUNT(maps); i++)
        vp_map_free(maps[i]);
    vp_buffer_free(&reader.name);
    vp_buffer_free(&reader.path);
    vp_array_free(&reader.trace);
    free(reader.entries);
    return enough_memory || vp_fail_memory(error);
}

bool vp_classic_read(const uint8_t *bytes, size_t size, vp_sink *sink, vp_error *error) {
    vp_classic_file file;
    vp_classic_init(&file);
    vp_classic_feed(&file, bytes, size);
    bool read = vp_classic_finish(&file);
    if (read)
        read = send_file(&file, sink, error);
    else
        *error = file.problem;
    vp_classic_free(&file);
    return read;
}
