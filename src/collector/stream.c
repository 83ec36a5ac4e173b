#include "collector/stream.h"

#include <stdio.h>
#include <string.h>

#include "collector/collector.h"
#include "collector/command_name.h"
#include "collector/heap.h"
#include "collector/tasks.h"
#include "formats/classic/classic.h"
#include "formats/vmprof/vmprof.h"
#include "platform/system.h"

bool vp_stream_open(vp_stream *stream, vp_output *output, unsigned flags) {
    unsigned classic = (flags & VMPROF_MEMORY ? VP_CLASSIC_MEMORY : 0) |
                       (flags & VMPROF_LINES ? VP_CLASSIC_LINES : 0) |
                       (flags & VMPROF_NO_NATIVE ? 0 : VP_CLASSIC_NATIVE) |
                       (flags & VMPROF_REAL_TIME ? VP_CLASSIC_REAL_TIME : 0);
    stream->sink =
        flags & VMPROF_CLASSIC ? vp_classic_writer(output, classic) : vp_vmprof_writer(output);
    stream->unix_offset_ns = vp_unix_ns() - vp_monotonic_ns();
    stream->stacks.frames.sink = stream->sink;
    stream->stacks.frames.keep_plumbing = flags & VMPROF_PLUMBING;
    return stream->sink;
}

/* The file stays empty until a process has been introduced, which is how a launcher can tell that
 * nothing was recorded. */
void vp_stream_write_out(vp_stream *stream) {
    if (stream->process_count)
        stream->sink->methods->flush(stream->sink);
}

bool vp_stream_close(vp_stream *stream, vp_error *error) {
    vp_stacks_free(&stream->stacks);
    vp_intern_free(&stream->label_sets);
    stream->sink->failed |= !stream->process_count;
    return stream->sink->methods->close(stream->sink, error) || !stream->process_count;
}

void vp_stream_exit(vp_stream *stream, vp_exit exit) {
    exit.time_ns += stream->unix_offset_ns;
    stream->sink->methods->exit(stream->sink, &exit);
}

/* A process is introduced only once there is something to say of it, by when its VM is known. */
static vp_sink *sink_for(vp_tracked_process *process) {
    vp_collector *collector = process->collector;
    vp_stream *stream = &collector->stream;
    vp_target *target = process->target;
    if (process->output.id)
        return stream->sink;
    vp_buffer arguments = {0}, command = {0};
    target->methods->arguments(target, &arguments);
    vp_add_command_name(&command, (const char *)arguments.bytes, arguments.size);
    unsigned flags = collector->flags;
    process->output.told_of_safe_points = target->uses_safe_points;
    vp_process record = {.pid = process->pid,
                         .parent_pid = process->parent_pid,
                         .command = vp_buffer_text(&command),
                         .vm = target->vm ? target->vm : "",
                         .clock = target->clock.name,
                         .start_ns = process->output.start_ns + stream->unix_offset_ns,
                         .asked_period_ns = collector->asked_period_ns,
                         .period_ns = collector->first_period_ns,
                         .flags = (flags & VMPROF_NO_NATIVE ? 0 : VP_PROCESS_NATIVE) |
                                  (flags & VMPROF_NO_WAITS ? 0 : VP_PROCESS_WAITS) |
                                  (flags & VMPROF_FALLING_RATE ? VP_PROCESS_FALLING_RATE : 0) |
                                  (target->uses_safe_points ? VP_PROCESS_SAFE_POINTS : 0)};
    stream->sink->methods->process(stream->sink, &record);
    process->output.id = ++stream->process_count;
    vp_buffer_free(&arguments);
    vp_buffer_free(&command);
    return stream->sink;
}

void vp_stream_name(vp_tracked_process *process, vp_tracked_thread *thread, const char *name) {
    vp_sink *sink = process->collector->stream.sink;
    if (!name[0] || !strncmp(name, thread->name, sizeof thread->name - 1))
        return;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    if (thread->id)
        sink->methods->rename_thread(sink, thread->id, thread->name);
}

void vp_stream_rename(vp_tracked_process *process, vp_tracked_thread *thread) {
    char name[VP_THREAD_NAME_SIZE] = "";
    if (!thread->named_by_vm && !thread->ended && !thread->gone)
        process->target->methods->thread_name(process->target, &thread->reach, name);
    vp_stream_name(process, thread, name);
}

vp_id vp_stream_thread(vp_tracked_process *process, vp_tracked_thread *thread) {
    if (thread->id)
        return thread->id;
    vp_sink *sink = sink_for(process);
    const vp_target *target = process->target;
    vp_stream_rename(process, thread);
    /* The ids in a profile are those that its user knows: the program's own, or else those that
     * `vmprof attach` was given. Readers know the main thread by its having its process's. */
    uint64_t tid = target->has_recorder ? thread->reach.tid : thread->reach.outer_id;
    if (!target->source && tid == vp_main_thread_id())
        tid = process->pid;
    sink->methods->thread(sink, &(vp_thread){process->output.id, tid, thread->name});
    return thread->id = ++process->collector->stream.thread_count;
}

vp_id vp_stream_stack(vp_tracked_process *process, const vp_raw_frame *frames, uint32_t depth) {
    sink_for(process);
    return vp_stacks_define(&process->collector->stream.stacks, process, frames, depth);
}

void vp_stream_sample(vp_tracked_process *process, vp_tracked_thread *thread, vp_sample sample) {
    vp_stream *stream = &process->collector->stream;
    sample.thread = vp_stream_thread(process, thread);
    sample.time_ns += stream->unix_offset_ns;
    process->output.sampled_ns += sample.state == VP_STATE_RUNNING ? sample.weight_ns : 0;
    stream->sink->methods->sample(stream->sink, &sample);
}

void vp_stream_request(vp_tracked_process *process, vp_request request) {
    vp_sink *sink = sink_for(process);
    request.process = process->output.id;
    request.time_ns += process->collector->stream.unix_offset_ns;
    sink->methods->request(sink, &request);
}

void vp_stream_memory(vp_tracked_process *process, bool due) {
    const uint64_t shortest_interval_ns = 40 * VP_MILLISECOND; /* finer than a timeline shows */
    vp_process_output *output = &process->output;
    unsigned flags = process->collector->flags;
    uint64_t now = vp_monotonic_ns();
    bool wanted =
        flags & VMPROF_CLASSIC
            ? flags & VMPROF_MEMORY
            : output->id && (due || now >= output->resident_read_ns + shortest_interval_ns);
    if (!wanted || vp_heap_is_frozen(process))
        return;
    output->resident_read_ns = now;
    uint64_t bytes = process->target->methods->resident_bytes(process->target);
    if (bytes && bytes != output->resident_bytes) {
        vp_sink *sink = sink_for(process);
        uint64_t time_ns = now + process->collector->stream.unix_offset_ns;
        sink->methods->memory(sink, &(vp_memory_use){output->id, time_ns, bytes});
        output->resident_bytes = bytes;
    }
}

bool vp_stream_caveat(vp_tracked_process *process, const char *sentence) {
    enum { MOST_CAVEATS = 64 }; /* a report shows only the first few */
    uint32_t count = vp_intern_count(&process->caveats);
    return count < MOST_CAVEATS &&
           vp_intern_add(&process->caveats, sentence, strnlen(sentence, VP_MAX_NAME - 1)) > count;
}

static void write_notes(vp_tracked_process *process, vp_sink *sink) {
    vp_process_output *output = &process->output;
    const vp_target *target = process->target;
    if (target->uses_safe_points && !output->told_of_safe_points)
        vp_stream_caveat(process, "A VM that was loaded later had its frames read at safe points.");
    while (output->told_caveats < vp_intern_count(&process->caveats)) {
        const char *sentence =
            vp_intern_get(&process->caveats, (uint32_t)++output->told_caveats)->bytes;
        sink->methods->note(sink, &(vp_note){output->id, VP_NOTE_CAVEAT, sentence});
    }
    if (target->problem && !output->told_of_problem)
        sink->methods->note(sink, &(vp_note){output->id, VP_NOTE_WARNING, target->problem});
    output->told_of_problem = target->problem;
    if (!output->told_of_cpus && process->threads.count > 1 && target->methods->cpu_count) {
        char count[16];
        snprintf(count, sizeof count, "%u", target->methods->cpu_count(process->target));
        sink->methods->note(sink, &(vp_note){output->id, VP_NOTE_CPU_COUNT, count});
        output->told_of_cpus = true;
    }
}

uint64_t vp_process_end_ns(const vp_tracked_process *process) {
    const vp_shared_header *header = process->target->shared.header;
    uint64_t now = vp_monotonic_ns();
    if (atomic_load(&header->ending) != VP_ENDING_NONE)
        return vp_plausible_time(process->collector, atomic_load(&header->end_ns), now);
    /* The launcher has just told us of its command's end. Any other came since the last pass. */
    return process->collector->command_has_ended ? now : (process->alive_ns + now) / 2;
}

/* The OS tells a process's CPU time only until it has been waited for. */
static uint64_t read_cpu_ns(vp_tracked_process *process, vp_ending ending) {
    const vp_shared_header *header = process->target->shared.header;
    bool has_told =
        ending != VP_ENDING_NONE && ending != VP_ENDING_GONE && process->target->has_recorder;
    uint64_t cpu_ns = has_told ? atomic_load(&header->end_cpu_ns)
                               : process->target->methods->cpu_ns(process->target);
    /* After an exec or a reuse of the id, it would be another program's. */
    if (cpu_ns && (has_told || !process->has_ended))
        process->cpu_ns = cpu_ns;
    return process->cpu_ns - VP_MIN(process->output.start_cpu_ns, process->cpu_ns);
}

static void count_losses(vp_tracked_process *process, vp_status *status) {
    const vp_process_output *output = &process->output;
    uint64_t lost_ns[VP_LOST_REASONS], known_ns = output->sampled_ns;
    for (int reason = 0; reason < VP_LOST_REASONS; reason++) {
        uint64_t ns = atomic_load(&process->target->shared.header->lost_ns[reason]) -
                      output->start_lost_ns[reason] +
                      (reason == VP_LOST_UNSAMPLED ? output->unsampled_ns : 0);
        /* A count that is larger than it can be has been written over. */
        lost_ns[reason] = ns <= status->os_cpu_ns + VP_SECOND ? ns : 0;
        known_ns += lost_ns[reason];
    }
    uint64_t period_ns = process->collector->first_period_ns;
    if (process->reader.is_damaged)
        lost_ns[VP_LOST_DAMAGED] =
            VP_MAX(status->os_cpu_ns - VP_MIN(known_ns, status->os_cpu_ns), period_ns);
    for (int reason = 0; reason < VP_LOST_REASONS; reason++)
        status->lost[reason] = (lost_ns[reason] + period_ns / 2) / period_ns;
}

void vp_stream_status(vp_tracked_process *process, vp_ending ending, int code) {
    /* A process that only leads on to another program is not worth a line in the report. */
    if (ending == VP_ENDING_EXEC && !process->output.id)
        return;
    vp_sink *sink = sink_for(process);
    vp_process_output *output = &process->output;
    write_notes(process, sink);
    output->collector_cpu_ns += vp_collector_take_own_cpu(process->collector);
    uint64_t time_ns = process->has_ended ? vp_process_end_ns(process) : vp_monotonic_ns();
    vp_status status = {.process = output->id,
                        .time_ns = time_ns + process->collector->stream.unix_offset_ns,
                        .os_cpu_ns = read_cpu_ns(process, ending),
                        .collector_cpu_ns = output->collector_cpu_ns,
                        .truncated = output->truncated,
                        .ending = ending,
                        .code = code,
                        .heap = vp_heap_status_of(process)};
    /* On a thread, the collector's time is part of the process's. */
    if (!process->target->source)
        status.os_cpu_ns -= VP_MIN(status.collector_cpu_ns, status.os_cpu_ns);
    count_losses(process, &status);
    sink->methods->status(sink, &status);
}

void vp_stream_restart(vp_tracked_process *process) {
    vp_map_free(&process->output.label_sets);
    vp_map_free(&process->output.causes);
    process->output =
        (vp_process_output){.start_ns = vp_monotonic_ns(), .start_cpu_ns = process->cpu_ns};
    process->reader.is_damaged = false;
    for (int reason = 0; reason < VP_LOST_REASONS; reason++)
        process->output.start_lost_ns[reason] =
            atomic_load(&process->target->shared.header->lost_ns[reason]);
    vp_tasks_reset(process);
    for (size_t i = 0; i < process->threads.count; i++) {
        vp_tracked_thread *thread = process->threads.items[i];
        thread->id = thread->stack = thread->labels = 0;
        vp_delays *delays = &thread->delays;
        delays->latest_wait = delays->latest_waking = delays->before_gap = delays->latest_run =
            (vp_sample){0};
        delays->gaps.count = 0;
        thread->first = thread->wait = (vp_sample){0};
        thread->waiting = false;
        memset(thread->timed.causes, 0, sizeof thread->timed.causes);
    }
}
