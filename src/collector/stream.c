#include "collector/stream.h"

#include <stdio.h>
#include <string.h>

#include "collector/command_name.h"
#include "collector/stacks.h"
#include "collector/tasks.h"
#include "formats/classic/classic.h"
#include "formats/vmprof/vmprof.h"
#include "platform/system.h"
#include "recorder/interpreters.h"
#include "recorder/labels.h"
#include "recorder/recording.h"
#include "recorder/vms.h"

enum { PROCESS = 1 };

/* What one sink has been told. Rotation starts it again. */
typedef struct {
    vp_sink *sink;
    bool introduced, told_of_problem, told_of_safe_points;
    uint64_t start_ns, start_cpu_ns, start_collector_ns;
    vp_stacks stacks;
    vp_map label_sets;
    vp_id thread_count, label_set_count;
    unsigned caveat_count;
    uint64_t resident_bytes, resident_read_ns;
} part;

static struct {
    const vp_settings *settings;
    uint64_t asked_period_ns, unix_offset_ns;
    vp_recording_file file;
    vp_codes codes;
    vp_symbols *symbols;
    vp_map warned;
    part now;
} stream;

static bool uses_safe_points(void) {
    vp_walker *vm;
    for (unsigned i = 0;
         (vm = vp_walker_at(&vp_own_walkers, i)) && !vm->methods->request_safe_point; i++) {
    }
    return vm != NULL;
}

static vp_sink *new_writer(unsigned flags) {
    if (!(flags & VMPROF_CLASSIC))
        return vp_vmprof_writer(&stream.file.output);
    return vp_classic_writer(&stream.file.output,
                             (flags & VMPROF_MEMORY ? VP_CLASSIC_MEMORY : 0) |
                                 (flags & VMPROF_LINES ? VP_CLASSIC_LINES : 0) |
                                 (flags & VMPROF_NO_NATIVE ? 0 : VP_CLASSIC_NATIVE) |
                                 (flags & VMPROF_REAL_TIME ? VP_CLASSIC_REAL_TIME : 0));
}

static uint64_t own_cpu_ns(void) {
    const vp_clock_kind *clock = &vp_shared->clock;
    return vp_thread_cpu_ns(vp_thread_id()) + (clock->own_cpu_ns ? clock->own_cpu_ns() : 0);
}

static void begin_part(vp_sink *sink) {
    stream.now = (part){.sink = sink,
                        .start_ns = vp_monotonic_ns(),
                        .start_collector_ns = own_cpu_ns(),
                        .start_cpu_ns = vp_process_cpu_ns()};
    stream.now.stacks.frames =
        (vp_frames){sink, &stream.codes, stream.symbols, stream.settings->flags & VMPROF_PLUMBING};
}

static bool end_part(vp_error *error) {
    vp_stacks_free(&stream.now.stacks);
    vp_map_free(&stream.now.label_sets);
    bool written = stream.now.sink->methods->close(stream.now.sink, error);
    vp_recording_file_close(&stream.file);
    return written;
}

bool vp_stream_open(vp_settings *settings, uint64_t asked_period_ns, vp_error *error) {
    /* In the child of a fork, this abandons what the parent's collector was in the middle of. */
    memset(&stream, 0, sizeof stream);
    stream.settings = settings;
    stream.asked_period_ns = asked_period_ns;
    stream.unix_offset_ns = vp_unix_ns() - vp_monotonic_ns();
    stream.symbols = vp_symbols_new();
    if (!stream.symbols)
        return vp_fail_memory(error);
    if (vp_recording_file_open(&stream.file, settings->mode, settings->path, settings->fd, error)) {
        vp_sink *sink = new_writer(settings->flags);
        if (sink) {
            memcpy(settings->path, stream.file.path, sizeof settings->path);
            begin_part(sink);
            return true;
        }
        vp_recording_file_close(&stream.file);
        vp_fail_memory(error);
    }
    vp_symbols_free(stream.symbols);
    return false;
}

bool vp_stream_failed(void) {
    return stream.now.sink->failed;
}

vp_codes *vp_stream_codes(void) {
    return &stream.codes;
}

/* Put off until there is something to say, by when the VM has registered. */
static vp_sink *introduced_sink(void) {
    vp_sink *sink = stream.now.sink;
    if (stream.now.introduced)
        return sink;
    stream.now.introduced = true;
    unsigned flags = stream.settings->flags;
    vp_buffer arguments = {0}, command = {0};
    vp_process_arguments(&arguments);
    vp_add_command_name(&command, (const char *)arguments.bytes, arguments.size);
    vp_process process = {.pid = vp_process_id(),
                          .parent_pid = vp_parent_process_id(),
                          .command = vp_buffer_text(&command),
                          .vm = "",
                          .clock = vp_shared->clock.name,
                          .start_ns = stream.now.start_ns + stream.unix_offset_ns,
                          .asked_period_ns = stream.asked_period_ns,
                          .period_ns = vp_shared->clock.period_ns,
                          .flags = (flags & VMPROF_NO_NATIVE ? 0 : VP_PROCESS_NATIVE) |
                                   (flags & VMPROF_NO_WAITS ? 0 : VP_PROCESS_WAITS)};
    vp_walker *vm;
    for (unsigned i = 0; (vm = vp_walker_at(&vp_own_walkers, i)); i++)
        if (vm->description && !process.vm[0])
            process.vm = vm->description;
    stream.now.told_of_safe_points = uses_safe_points();
    process.flags |= stream.now.told_of_safe_points ? VP_PROCESS_SAFE_POINTS : 0;
    sink->methods->process(sink, &process);
    vp_buffer_free(&arguments);
    vp_buffer_free(&command);
    return sink;
}

/* Returns whether it has changed. */
static bool read_name(vp_thread_slot *thread) {
    char name[VP_THREAD_NAME_SIZE] = "";
    if (thread->notes.named_by_vm)
        return false;
    if (atomic_load(&thread->ended))
        memcpy(name, thread->last_name, sizeof name);
    else if (!thread->notes.gone)
        vp_thread_name(thread->tid, name);
    if (!name[0] || !strcmp(name, thread->notes.name))
        return false;
    memcpy(thread->notes.name, name, sizeof name);
    return true;
}

vp_id vp_stream_thread(vp_thread_slot *thread) {
    if (!thread->notes.id) {
        vp_sink *sink = introduced_sink();
        read_name(thread);
        /* Readers know the main thread by its having the id of its process, as on Linux. */
        uint64_t tid = thread->tid == vp_main_thread_id() ? vp_process_id() : thread->tid;
        sink->methods->thread(sink, &(vp_thread){PROCESS, tid, thread->notes.name});
        thread->notes.id = ++stream.now.thread_count;
    }
    return thread->notes.id;
}

void vp_stream_rename(vp_thread_slot *thread) {
    vp_sink *sink = stream.now.sink;
    if (read_name(thread))
        sink->methods->rename_thread(sink, thread->notes.id, thread->notes.name);
}

void vp_stream_name(vp_thread_slot *thread, const char *name) {
    vp_thread_notes *notes = &thread->notes;
    notes->named_by_vm = true;
    if (!strcmp(name, notes->name))
        return;
    snprintf(notes->name, sizeof notes->name, "%s", name);
    if (notes->id)
        stream.now.sink->methods->rename_thread(stream.now.sink, notes->id, notes->name);
}

vp_id vp_stream_stack(const vp_raw_frame *frames, uint32_t depth) {
    introduced_sink();
    return vp_stacks_define(&stream.now.stacks, frames, depth);
}

vp_id vp_stream_labels(vmprof_labels labels) {
    vp_id id = labels ? (vp_id)vp_map_get(&stream.now.label_sets, labels) : 0;
    vp_label pairs[VP_MAX_LABELS];
    vp_label_set set = {pairs, labels && !id ? vp_labels_get(labels, pairs) : 0};
    if (set.count) {
        stream.now.sink->methods->label_set(stream.now.sink, &set);
        id = ++stream.now.label_set_count;
        vp_map_put(&stream.now.label_sets, labels, id);
    }
    return id;
}

void vp_stream_sample(vp_thread_slot *thread, vp_sample sample) {
    sample.thread = vp_stream_thread(thread);
    sample.time_ns += stream.unix_offset_ns;
    stream.now.sink->methods->sample(stream.now.sink, &sample);
}

void vp_stream_exit(vp_exit exit) {
    vp_sink *sink = introduced_sink();
    exit.time_ns += stream.unix_offset_ns;
    sink->methods->exit(sink, &exit);
}

void vp_stream_memory(bool due) {
    unsigned flags = stream.settings->flags;
    uint64_t now = vp_monotonic_ns();
    bool wanted = flags & VMPROF_CLASSIC
                      ? flags & VMPROF_MEMORY
                      : stream.now.introduced &&
                            (due || now >= stream.now.resident_read_ns + 40 * VP_MILLISECOND);
    if (!wanted)
        return;
    stream.now.resident_read_ns = now;
    uint64_t bytes = vp_resident_bytes();
    if (bytes && bytes != stream.now.resident_bytes) {
        vp_sink *sink = introduced_sink();
        sink->methods->memory(sink, &(vp_memory_use){PROCESS, now + stream.unix_offset_ns, bytes});
        stream.now.resident_bytes = bytes;
    }
}

static void add_caveat(const char *sentence) {
    vp_sink *sink = introduced_sink();
    sink->methods->note(sink, &(vp_note){PROCESS, VP_NOTE_CAVEAT, sentence});
}

void vp_stream_warn(const char *sentence) {
    if (vp_map_get(&stream.warned, (uintptr_t)sentence))
        return;
    vp_map_put(&stream.warned, (uintptr_t)sentence, true);
    vp_tell_user(sentence);
    add_caveat(sentence);
}

static void write_status(vp_ending ending, int code) {
    vp_sink *sink = introduced_sink();
    for (const char *caveat; (caveat = vp_caveat_at(stream.now.caveat_count));
         stream.now.caveat_count++)
        add_caveat(caveat);
    if (!stream.now.told_of_problem && vp_interpreter_problem()) {
        stream.now.told_of_problem = true;
        sink->methods->note(sink, &(vp_note){PROCESS, VP_NOTE_WARNING, vp_interpreter_problem()});
    }
    if (!stream.now.told_of_safe_points && uses_safe_points()) {
        stream.now.told_of_safe_points = true;
        add_caveat("A VM that was loaded later had its frames read at safe points.");
    }
    uint64_t collector_ns = own_cpu_ns() - stream.now.start_collector_ns;
    uint64_t all_ns = vp_process_cpu_ns() - stream.now.start_cpu_ns;
    uint64_t period_ns = vp_shared->clock.period_ns;
    vp_status status = {.process = PROCESS,
                        .time_ns = vp_monotonic_ns() + stream.unix_offset_ns,
                        .os_cpu_ns = all_ns - VP_MIN(collector_ns, all_ns),
                        .collector_cpu_ns = collector_ns,
                        .truncated = atomic_load(&vp_shared->truncated),
                        .ending = ending,
                        .code = code};
    for (int reason = 0; reason < VP_LOST_REASONS; reason++)
        status.lost[reason] =
            (atomic_load(&vp_shared->lost_ns[reason]) + period_ns / 2) / period_ns;
    sink->methods->status(sink, &status);
}

/* Goes on in the file that has taken the place of ours, as if the recording began there. */
static void rotate(void) {
    vp_recording_file next;
    vp_error error;
    if (!vp_recording_file_open(&next, VP_OPEN_JOIN, stream.file.path, -1, &error)) {
        vp_stream_warn(
            "a process may not open the next file of the rotation, so it keeps to this one");
        return;
    }
    vp_sink *sink = new_writer(stream.settings->flags);
    if (!sink) {
        vp_recording_file_close(&next);
        return;
    }
    write_status(VP_ENDING_STOPPED, 0);
    end_part(&error);
    stream.file = next;
    begin_part(sink);
    vp_suspended_reset(false);
    for (int reason = 0; reason < VP_LOST_REASONS; reason++)
        atomic_store(&vp_shared->lost_ns[reason], 0);
    atomic_store(&vp_shared->truncated, 0);
    for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));) {
        vp_thread_notes *notes = &thread->notes;
        notes->id = notes->stack = notes->labels = 0;
        notes->first = notes->wait = (vp_sample){0};
        notes->waiting = false;
    }
}

void vp_stream_write_out(void) {
    stream.now.sink->methods->flush(stream.now.sink);
}

void vp_stream_flush(vp_ending ending, int code) {
    /* A process that only leads on to another program is not worth a line in the report. */
    if (ending == VP_ENDING_EXEC && !stream.now.introduced)
        return;
    if (stream.settings->flags & VP_FOLLOW_ROTATION && ending == VP_ENDING_NONE &&
        vp_recording_file_was_replaced(&stream.file))
        rotate();
    write_status(ending, code);
    vp_stream_write_out();
}

bool vp_stream_close(vp_error *error) {
    bool written = end_part(error);
    vp_codes_free(&stream.codes);
    vp_symbols_free(stream.symbols);
    vp_map_free(&stream.warned);
    return written;
}
