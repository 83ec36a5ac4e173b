/* Classic samples have no weights, so each is repeated once for every period that it stands for. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/text.h"
#include "formats/classic/classic.h"
#include "formats/classic/layout.h"
#include "symbols/names.h"
#include "symbols/source_names.h"

enum {
    VERSION = 6,
    WORD = 8,
    WRITE_SIZE = 256 * 1024,
    MAX_REPEATS = 100 * 1000 * 1000, /* a wait of more than a day at 1 kHz */
    ID_STEP = 8,
    MACHINE_CODE_ADDRESS = 4, /* opens each JIT frame; no id is the same */
};

typedef struct {
    vp_status status;
    VP_ARRAY(vp_memory_use) memory;
} classic_process;

typedef struct {
    vp_id process;
    uint64_t tid;
    uint64_t carried_ns; /* less than a period, not yet written */
} classic_thread;

/* Record number n is item n - 1 of its array. */
typedef struct {
    vp_sink sink;
    vp_output *output;
    unsigned mode;
    uint64_t period_ns; /* 0 until the header is written */
    uint64_t end_ns;
    bool ended; /* nothing may follow the trailer */
    vp_buffer out, text, record;
    vp_intern names, meta_keys, caveats;
    vp_map written_names;
    VP_ARRAY(classic_process) processes;
    VP_ARRAY(classic_thread) threads;
    VP_ARRAY(uint32_t) functions; /* numbers in `names` */
    VP_ARRAY(vp_frame) frames;
    VP_ARRAY(vp_stack) stacks;
    VP_ARRAY(vp_id) path;
} classic_writer;

static void check_memory(classic_writer *writer, bool enough) {
    if (!enough && !writer->sink.failed)
        writer->sink.failed = !vp_fail_memory(&writer->sink.error);
}

static void write_out(classic_writer *writer) {
    vp_sink *sink = &writer->sink;
    check_memory(writer, !writer->out.failed && !writer->text.failed && !writer->record.failed);
    if (!sink->failed && !writer->ended && writer->out.size)
        sink->failed = !writer->output->write(writer->output, writer->out.bytes, writer->out.size,
                                              &sink->error);
    writer->out.size = 0;
}

static void add_word(vp_buffer *out, uint64_t word) {
    uint8_t *room = vp_buffer_room(out, WORD);
    if (!room)
        return;
    for (int i = 0; i < WORD; i++)
        room[i] = (uint8_t)(word >> (8 * i));
    out->size += WORD;
}

static void add_time(vp_buffer *out, uint8_t marker, uint64_t time_ns) {
    vp_buffer_add_byte(out, marker);
    add_word(out, time_ns / VP_SECOND);
    add_word(out, time_ns % VP_SECOND / VP_MICROSECOND);
    add_word(out, 0);
}

/* The original's reader stops at bytes that are not UTF-8. */
static void add_string(classic_writer *writer, const char *text) {
    writer->text.size = 0;
    vp_add_utf8(&writer->text, text);
    add_word(&writer->out, writer->text.size);
    vp_buffer_add(&writer->out, writer->text.bytes, writer->text.size);
}

/* The original's reader stops at a key that comes twice, so a repeat is left out. */
static void add_meta(classic_writer *writer, const char *key, const char *value) {
    writer->text.size = 0;
    vp_add_utf8(&writer->text, key);
    uint32_t known = vp_intern_count(&writer->meta_keys);
    uint32_t number = vp_intern_add(&writer->meta_keys, writer->text.bytes, writer->text.size);
    check_memory(writer, number);
    if (number <= known)
        return;
    vp_buffer_add_byte(&writer->out, VP_MARKER_META);
    add_string(writer, key);
    add_string(writer, value);
}

static void add_meta_number(classic_writer *writer, const char *key, uint64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    if (value)
        add_meta(writer, key, digits);
}

static void add_header(classic_writer *writer, const vp_process *process) {
    bool pypy = vp_starts_with(process->vm, "pypy");
    const char *interpreter = pypy ? "pypy" : "cpython";
    if (pypy)
        writer->mode = (writer->mode | VP_CLASSIC_RPYTHON) & ~(unsigned)VP_CLASSIC_LINES;
    uint64_t period_us = process->period_ns ? VP_MAX(process->period_ns / VP_MICROSECOND, 1) : 1000;
    writer->period_ns = period_us * VP_MICROSECOND;

    const uint64_t words[] = {0, 3, 0, period_us, 0};
    for (size_t i = 0; i < VP_COUNT(words); i++)
        add_word(&writer->out, words[i]);
    const uint8_t header[] = {VP_MARKER_HEADER, 0, VERSION, (uint8_t)writer->mode,
                              (uint8_t)strlen(interpreter)};
    vp_buffer_add(&writer->out, header, sizeof header);
    vp_buffer_add_text(&writer->out, interpreter);
    add_time(&writer->out, VP_MARKER_START_TIME, process->start_ns);
    add_meta(writer, "bits", "64");
    add_meta(writer, "argv", process->command);
    add_meta(writer, VP_META_VM, process->vm);
    add_meta(writer, VP_META_CLOCK, process->clock);
    add_meta_number(writer, VP_META_PID, process->pid);
    add_meta_number(writer, VP_META_ASKED_PERIOD, process->asked_period_ns);
}

static void on_process(vp_sink *sink, const vp_process *process) {
    classic_writer *writer = (classic_writer *)sink;
    if (!writer->period_ns)
        add_header(writer, process);
    writer->end_ns = VP_MAX(writer->end_ns, process->start_ns);
    check_memory(writer, vp_array_push(&writer->processes, (classic_process){0}));
}

static void on_thread(vp_sink *sink, const vp_thread *thread) {
    classic_writer *writer = (classic_writer *)sink;
    /* Threads start at evenly spread points of a period, so that many short ones add up rightly. */
    uint64_t phase = (128 + writer->threads.count * 159) % 256;
    classic_thread added = {thread->process, thread->tid, writer->period_ns / 256 * phase};
    check_memory(writer, vp_array_push(&writer->threads, added));
}

static void on_function(vp_sink *sink, const vp_function *function) {
    classic_writer *writer = (classic_writer *)sink;
    bool native = !vp_is_vm_function(function);
    const char *name = function->name, *last_dot = strrchr(name, '.');
    if (last_dot && last_dot[1] && !strcmp(function->kind, VP_KIND_PYTHON))
        name = last_dot + 1; /* the format's readers look functions up by their bare name */
    vp_buffer demangled = {0};
    /* A wrapper is not folded here, and under its function's name it would read as recursion. */
    if (!strcmp(function->kind, VP_KIND_JIT) && vp_add_generated_name(&demangled, name))
        demangled.size = 0;
    if (demangled.size || (native && vp_demangle_in_process(name, &demangled)))
        name = vp_buffer_text(&demangled);

    vp_buffer *text = &writer->text;
    text->size = 0;
    vp_buffer_add_text(text, native ? "n:" : "py:");
    for (; *name; name++) {
        if (name[0] == ':' && name[1] == ':')
            name++;
        vp_buffer_add_byte(text, *name == ':' ? '.' : (uint8_t)*name); /* colons part the fields */
    }
    vp_buffer_free(&demangled);
    vp_buffer_printf(text, ":%" PRIu32 ":%s", function->line,
                     *function->file ? function->file : "-");
    uint32_t number = vp_intern_add(&writer->names, text->bytes, text->size);
    check_memory(writer, number && vp_array_push(&writer->functions, number));
}

static void on_frame(vp_sink *sink, const vp_frame *frame) {
    classic_writer *writer = (classic_writer *)sink;
    check_memory(writer, vp_array_push(&writer->frames, *frame));
}

static void on_stack(vp_sink *sink, const vp_stack *stack) {
    classic_writer *writer = (classic_writer *)sink;
    check_memory(writer, vp_array_push(&writer->stacks, *stack));
}

/* Adds a frame's slots to the sample, and its name to the file if this is its first use. */
static void add_frame(classic_writer *writer, const vp_frame *frame) {
    uint32_t number = writer->functions.items[frame->function - 1];
    const char *name = vp_intern_get(&writer->names, number)->bytes;
    bool native = name[0] == 'n';
    uint64_t id = (uint64_t)number * ID_STEP + native;
    if (!vp_map_get(&writer->written_names, id)) {
        check_memory(writer, vp_map_put(&writer->written_names, id, 1));
        vp_buffer_add_byte(&writer->out, native ? VP_MARKER_NATIVE_NAME : VP_MARKER_CODE_NAME);
        add_word(&writer->out, id);
        add_string(writer, name);
    }
    if (writer->mode & VP_CLASSIC_RPYTHON) {
        uint64_t code_tag = frame->flags & VP_FRAME_JIT ? VP_TAG_JITTED : VP_TAG_CODE;
        add_word(&writer->record, native ? VP_TAG_NATIVE : code_tag);
    } else if (writer->mode & VP_CLASSIC_LINES) {
        add_word(&writer->record, native ? 0 : frame->line);
    }
    add_word(&writer->record, id);
}

/* The latest reading that is not after `time_ns`, or else the first. */
static uint64_t resident_kib(const classic_process *process, uint64_t time_ns) {
    size_t low = 0, high = process->memory.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(process->memory.items[middle].time_ns <= time_ns ? &low : &high) = middle;
    }
    return high ? process->memory.items[low].resident_bytes / 1024 : 0;
}

/* Puts the slots and what follows them in `record`. Returns how many slots there are. */
static size_t build_sample(classic_writer *writer, const vp_sample *sample) {
    writer->path.count = 0;
    for (vp_id at = sample->stack; at; at = writer->stacks.items[at - 1].parent)
        check_memory(writer, vp_array_push(&writer->path, writer->stacks.items[at - 1].frame));
    bool tagged = writer->mode & VP_CLASSIC_RPYTHON, inlined_callee = false;
    size_t most_slots = tagged ? 4 : writer->mode & VP_CLASSIC_LINES ? 2 : 1;
    size_t kept = VP_MIN(writer->path.count, VP_CLASSIC_MAX_SLOTS / most_slots);

    writer->record.size = 0;
    for (size_t i = 0; i < kept; i++) { /* a stack that is too deep loses its middle */
        size_t at = i < kept / 2 ? i : i + writer->path.count - kept;
        const vp_frame *frame = &writer->frames.items[writer->path.items[at] - 1];
        if (tagged && frame->flags & VP_FRAME_JIT && !inlined_callee) {
            add_word(&writer->record, VP_TAG_ASSEMBLER);
            add_word(&writer->record, MACHINE_CODE_ADDRESS);
        }
        add_frame(writer, frame);
        inlined_callee = frame->flags & VP_FRAME_INLINED;
    }
    size_t depth = writer->record.size / WORD;
    const classic_thread *thread = &writer->threads.items[sample->thread - 1];
    add_word(&writer->record, thread->tid);
    if (writer->mode & VP_CLASSIC_MEMORY)
        add_word(&writer->record,
                 resident_kib(&writer->processes.items[thread->process - 1], sample->time_ns));
    return depth;
}

static void on_sample(vp_sink *sink, const vp_sample *sample) {
    classic_writer *writer = (classic_writer *)sink;
    bool counts = sample->state == VP_STATE_RUNNING ||
                  (writer->mode & VP_CLASSIC_REAL_TIME && sample->state != VP_STATE_AWAITING);
    writer->end_ns = VP_MAX(writer->end_ns, sample->time_ns);
    if (sink->failed || !counts || !sample->stack)
        return;
    if (sample->weight_ns / writer->period_ns > MAX_REPEATS) {
        sink->failed = !vp_fail(&sink->error, "a sample is too long for the classic format");
        return;
    }
    classic_thread *thread = &writer->threads.items[sample->thread - 1];
    uint64_t owed_ns = thread->carried_ns + sample->weight_ns;
    uint64_t repeats = owed_ns / writer->period_ns;
    thread->carried_ns = owed_ns % writer->period_ns;
    size_t depth = repeats ? build_sample(writer, sample) : 0;
    for (; repeats && !sink->failed; repeats--) {
        vp_buffer_add_byte(&writer->out, VP_MARKER_SAMPLE);
        add_word(&writer->out, 1);
        add_word(&writer->out, depth);
        vp_buffer_add(&writer->out, writer->record.bytes, writer->record.size);
        if (writer->out.size >= WRITE_SIZE)
            write_out(writer);
    }
}

static void on_status(vp_sink *sink, const vp_status *status) {
    classic_writer *writer = (classic_writer *)sink;
    writer->end_ns = VP_MAX(writer->end_ns, status->time_ns);
    if (!sink->failed)
        writer->processes.items[status->process - 1].status = *status;
}

static void on_memory(vp_sink *sink, const vp_memory_use *use) {
    classic_writer *writer = (classic_writer *)sink;
    if (!sink->failed && writer->mode & VP_CLASSIC_MEMORY)
        check_memory(writer,
                     vp_array_push(&writer->processes.items[use->process - 1].memory, *use));
}

static void on_note(vp_sink *sink, const vp_note *note) {
    classic_writer *writer = (classic_writer *)sink;
    if (!writer->period_ns || !strcmp(note->key, VP_META_FORK))
        return;
    if (!strcmp(note->key, VP_NOTE_INCOMPLETE)) {
        add_meta_number(writer, VP_META_CUT_OFF, 1);
        return;
    }
    if (strcmp(note->key, VP_NOTE_CAVEAT) != 0 && strcmp(note->key, VP_NOTE_WARNING) != 0) {
        add_meta(writer, note->key, note->value);
        return;
    }
    char key[sizeof VP_META_CAVEAT + 16];
    snprintf(key, sizeof key, VP_META_CAVEAT "%" PRIu32,
             vp_intern_add(&writer->caveats, note->value, strlen(note->value)));
    add_meta(writer, key, note->value);
}

/* This comes after the first notes, so that a converted file keeps the system that it named. */
static void add_system(classic_writer *writer) {
    if (writer->period_ns)
        add_meta(writer, "os", VP_CLASSIC_OS);
}

static void write_trailer(classic_writer *writer) {
    vp_status total = {0};
    bool cut_off = false;
    for (size_t i = 0; i < writer->processes.count; i++) {
        const vp_status *status = &writer->processes.items[i].status;
        cut_off |= status->ending == VP_ENDING_NONE || status->cut_off;
        total.os_cpu_ns += status->os_cpu_ns;
        for (int reason = 0; reason < VP_LOST_REASONS; reason++)
            total.lost[reason] += status->lost[reason];
    }
    add_system(writer);
    add_meta_number(writer, VP_META_OS_CPU, total.os_cpu_ns);
    add_meta_number(writer, VP_META_CUT_OFF, cut_off);
    for (int reason = 0; reason < VP_LOST_REASONS; reason++) {
        char key[sizeof VP_META_LOST + 16];
        snprintf(key, sizeof key, VP_META_LOST "%d", reason);
        add_meta_number(writer, key, total.lost[reason]);
    }
    add_time(&writer->out, VP_MARKER_TRAILER, writer->end_ns);
    write_out(writer);
    writer->ended = true;
}

static void on_flush(vp_sink *sink) {
    classic_writer *writer = (classic_writer *)sink;
    add_system(writer);
    /* A program that exits never closes the sink, so its last flush must write the trailer. */
    vp_ending ending =
        writer->processes.count == 1 ? writer->processes.items[0].status.ending : VP_ENDING_NONE;
    if (ending == VP_ENDING_EXITED || ending == VP_ENDING_STOPPED || ending == VP_ENDING_GONE)
        write_trailer(writer);
    write_out(writer);
    /* Only the last reading can concern what follows, so a recording's memory stays flat. */
    for (size_t i = 0; i < writer->processes.count; i++) {
        classic_process *process = &writer->processes.items[i];
        if (process->memory.count) {
            process->memory.items[0] = process->memory.items[process->memory.count - 1];
            process->memory.count = 1;
        }
    }
}

static bool on_close(vp_sink *sink, vp_error *error) {
    classic_writer *writer = (classic_writer *)sink;
    if (!writer->period_ns)
        add_header(writer, &(vp_process){.command = "", .vm = "", .clock = ""});
    write_trailer(writer);
    bool written = !sink->failed;
    if (!written)
        *error = sink->error;

    for (size_t i = 0; i < writer->processes.count; i++)
        vp_array_free(&writer->processes.items[i].memory);
    vp_array_free(&writer->processes);
    vp_array_free(&writer->threads);
    vp_array_free(&writer->functions);
    vp_array_free(&writer->frames);
    vp_array_free(&writer->stacks);
    vp_array_free(&writer->path);
    vp_buffer_free(&writer->out);
    vp_buffer_free(&writer->text);
    vp_buffer_free(&writer->record);
    vp_intern_free(&writer->names);
    vp_intern_free(&writer->meta_keys);
    vp_intern_free(&writer->caveats);
    vp_map_free(&writer->written_names);
    free(writer);
    return written;
}

/* The format has no place for these. */
static void on_module(vp_sink *sink, const vp_module *module) {
    (void)sink, (void)module;
}
static void on_label_set(vp_sink *sink, const vp_label_set *labels) {
    (void)sink, (void)labels;
}
static void on_rename_thread(vp_sink *sink, vp_id thread, const char *name) {
    (void)sink, (void)thread, (void)name;
}
static void on_request(vp_sink *sink, const vp_request *request) {
    (void)sink, (void)request;
}
static void on_exit_seen(vp_sink *sink, const vp_exit *seen) {
    (void)sink, (void)seen;
}
static void on_heap_change(vp_sink *sink, const vp_heap_change *change) {
    (void)sink, (void)change;
}
static void on_heap_holder(vp_sink *sink, const vp_heap_holder *holder) {
    (void)sink, (void)holder;
}

vp_sink *vp_classic_writer(vp_output *output, unsigned mode) {
    static const vp_sink_methods methods = {
        .process = on_process,
        .thread = on_thread,
        .module = on_module,
        .function = on_function,
        .frame = on_frame,
        .stack = on_stack,
        .label_set = on_label_set,
        .sample = on_sample,
        .rename_thread = on_rename_thread,
        .status = on_status,
        .heap_change = on_heap_change,
        .heap_holder = on_heap_holder,
        .request = on_request,
        .exit = on_exit_seen,
        .memory = on_memory,
        .note = on_note,
        .flush = on_flush,
        .close = on_close,
    };
    classic_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->sink.methods = &methods;
    writer->output = output;
    writer->mode = mode;
    return &writer->sink;
}

bool vp_classic_write(const vp_profile *profile, const vp_write_options *options, vp_output *output,
                      vp_error *error) {
    unsigned mode = (options->wall ? VP_CLASSIC_REAL_TIME : 0) |
                    (profile->memory.count ? VP_CLASSIC_MEMORY : 0);
    for (vp_id frame = 1; frame < profile->frames.count; frame++) {
        if (!vp_is_vm_function(vp_frame_function(profile, frame)))
            mode |= VP_CLASSIC_NATIVE;
        else if (profile->frames.items[frame].line)
            mode |= VP_CLASSIC_LINES;
    }
    return vp_profile_write(profile, vp_classic_writer(output, mode), error);
}
