/* Runs the collector on a thread of the program's process, where it cannot run in another. The
 * thread runs the program's allocator and callbacks, so it has to share its descriptors. */
#include <stdio.h>
#include <string.h>

#include "collector/collector.h"
#include "collector/own_target.h"
#include "collector/relay.h"
#include "formats/formats.h"
#include "platform/system.h"
#include "recorder/api.h"
#include "recorder/hooks.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/session.h"
#include "recorder/vm/registry.h"

enum { STARTING, RUNNING, FAILED_TO_START, STOPPING };

static struct {
    vp_settings *settings;
    uint64_t starter_tid;
    uintptr_t starter_handle;
    atomic_uint phase;
    vp_collector *collector;
    vp_recording_file files[2], *file; /* one is free for the next of a rotation */
    vp_recording_file inherited[2];    /* by a fork, and not closed yet */
    uint32_t pid;                      /* whose collector and files these are */
    bool failed;
    vp_error error;
} thread;

bool vp_choose_format(vp_settings *settings, vp_error *error) {
    const vp_format *format = vp_format_for_path(settings->path);
    if (format && format == vp_format_named("classic"))
        settings->flags |= VMPROF_CLASSIC;
    else if (format && format != vp_formats && !(settings->flags & VMPROF_CLASSIC))
        return vp_fail(error,
                       "%s cannot be written while recording: record a .vmprof, and convert it",
                       format->ending);
    return vp_check_output(settings->path, NULL, error);
}

/* In a run that has a collector of its own, that one alone writes the file. */
static bool is_relayed(void) {
    return thread.settings->collector.name;
}

static bool open_output(vp_recording_file *file, vp_open_mode mode, vp_error *error) {
    vp_settings *settings = thread.settings;
    if (is_relayed())
        return vp_relay_open(&settings->collector, file, error);
    if (!vp_recording_file_open(file, mode, settings->path, settings->fd, error))
        return false;
    memcpy(settings->path, file->path, sizeof settings->path);
    return true;
}

static void close_output(vp_recording_file *file) {
    if (is_relayed())
        vp_relay_finish(file);
    vp_recording_file_close(file);
}

static void warn(vp_tracked_process *process, const char *sentence) {
    if (vp_stream_caveat(process, sentence))
        vp_tell_user(sentence);
}

static void tell_user(void *unused, const char *sentence) {
    (void)unused;
    vp_tell_user(sentence);
}

static void follow_rotation(vp_tracked_process *process) {
    vp_error ignored;
    vp_recording_file *next = &thread.files[thread.file == thread.files];
    if (!(thread.settings->flags & VP_FOLLOW_ROTATION) ||
        !(is_relayed() ? vp_relay_was_rotated(thread.file)
                       : vp_recording_file_was_replaced(thread.file)))
        return;
    if (!open_output(next, VP_OPEN_JOIN, &ignored)) {
        warn(process,
             "a process may not open the next file of the rotation, so it keeps to this one");
    } else if (vp_collector_rotate(thread.collector, &next->output)) {
        close_output(thread.file);
        thread.file = next;
    } else {
        close_output(next);
    }
}

static void check_clocks(vp_tracked_process *process) {
    if (vp_clocks_restore())
        return;
    warn(process, "the program took over SIGURG, so there are no samples from then on");
    for (vp_thread_slot *slot = NULL; (slot = vp_threads_next(slot));)
        vp_clock_stop(&slot->clock);
}

/* What remains is ours, and a first thread that has exited and awaits the rest. */
static bool has_no_threads_left(const vp_tracked_process *process) {
    for (size_t i = 0; i < process->threads.count; i++)
        if (!process->threads.items[i]->ended)
            return false;
    return !vp_thread_is_starting() && vp_threads_count() <= 2;
}

/* Returns once the program has asked for the end, or nothing more can be written. */
static void collect(vp_tracked_process *process) {
    vp_collector *collector = thread.collector;
    vp_shared_header *header = vp_recorder->shared.header;
    for (uint64_t due_ns = collector->due_ns; !collector->stream.sink->failed;) {
        uint64_t now = vp_monotonic_ns(), flushed_ns = collector->flushed_ns;
        vp_wait_on(&header->asked, atomic_load(&header->answered), due_ns - VP_MIN(now, due_ns));
        if (atomic_load(&thread.phase) == STOPPING)
            return;
        vp_own_target_refresh(process->target);
        vp_collector_answer(collector);
        if (vp_monotonic_ns() < due_ns)
            continue;
        vp_follow_loader();
        if (is_relayed())
            vp_relay_restore(thread.file);
        /* A sample that was under way may name code that has since been retired. */
        bool is_quiet = vp_read_sections_wait_while(&header->asked, atomic_load(&header->answered));
        due_ns = vp_collector_run(collector);
        if (is_quiet && process->passed_ns >= now)
            vp_vm_reclaim();
        if (collector->flushed_ns != flushed_ns) {
            check_clocks(process);
            follow_rotation(process);
        }
        if (has_no_threads_left(process))
            return;
    }
}

static vp_tracked_process *begin(vp_error *error) {
    thread.file = thread.files;
    if (!open_output(thread.file, thread.settings->mode, error))
        return NULL;
    if (vp_begin_sampling(thread.starter_tid, thread.starter_handle, error)) {
        thread.collector =
            vp_collector_new(thread.settings, &vp_recorder->clock, &thread.file->output);
        vp_target *target = thread.collector ? vp_own_target_new() : NULL;
        vp_tracked_process *process = target ? vp_collector_add(thread.collector, target) : NULL;
        if (process) {
            thread.collector->tell_user = tell_user;
            return process;
        }
        vp_end_sampling();
        if (thread.collector)
            vp_collector_close(thread.collector, error);
        vp_fail_memory(error);
    }
    thread.collector = NULL;
    close_output(thread.file);
    return NULL;
}

static void enter_phase(unsigned phase) {
    atomic_store(&thread.phase, phase);
    vp_wake_all(&thread.phase);
}

static void run(void) {
    vp_tracked_process *process = begin(&thread.error);
    enter_phase(process ? RUNNING : FAILED_TO_START);
    if (!process)
        return;
    collect(process);
    vp_end_sampling();
    atomic_store(&vp_recorder->shared.header->closed, VP_CLOSED);
    vp_own_target_refresh(process->target);
    vp_collector *collector = thread.collector;
    thread.collector = NULL;
    thread.failed = !vp_collector_close(collector, &thread.error);
    close_output(thread.file);
    bool was_asked = atomic_exchange(&thread.phase, STOPPING) == STOPPING;
    if (thread.failed) {
        char line[sizeof thread.error.message + 64];
        snprintf(line, sizeof line, "%s%s", thread.error.message,
                 was_asked ? "" : "; the program runs on unprofiled");
        vp_tell_user(line);
    }
}

static void *map(const vp_settings *settings, vp_shared_capacity capacity, vp_error *error) {
    (void)settings;
    void *memory = vp_pages_map(vp_shared_size(capacity));
    if (!memory)
        vp_fail_memory(error);
    return memory;
}

/* In the child of a fork, this abandons what the parent's collector was in the middle of. */
static void take_over(void) {
    if (thread.pid == vp_process_id())
        return;
    thread.pid = vp_process_id();
    vp_pages_unmap(thread.collector, sizeof *thread.collector);
    thread.collector = NULL;
    memcpy(thread.inherited, thread.files, sizeof thread.files);
    thread.files[0].fd = thread.files[1].fd = -1;
}

static bool start(vp_settings *settings, vp_error *error) {
    take_over();
    thread.settings = settings;
    thread.starter_tid = vp_thread_id();
    thread.starter_handle = vp_thread_handle();
    atomic_store(&thread.phase, STARTING);
    vp_vm_recording(true);
    if (vp_helper_start(run, error)) {
        while (atomic_load(&thread.phase) == STARTING)
            vp_wait_on(&thread.phase, STARTING, VP_SECOND);
        if (atomic_load(&thread.phase) != FAILED_TO_START)
            return true;
        vp_helper_join();
        *error = thread.error;
    }
    vp_vm_recording(false);
    return false;
}

static bool wake(void) {
    vp_wake_all(&vp_recorder->shared.header->asked);
    return atomic_load(&thread.phase) == RUNNING;
}

static bool stop(bool waits, vp_error *error) {
    (void)waits; /* its thread has to end */
    atomic_store(&thread.phase, STOPPING);
    atomic_fetch_add(&vp_recorder->shared.header->asked, 1);
    wake();
    vp_helper_join();
    vp_vm_recording(false);
    *error = thread.error;
    return !thread.failed;
}

static void flush(vp_ending ending) {
    if (ending != VP_ENDING_NONE && atomic_load(&thread.phase) == RUNNING)
        vp_ask_collector(VP_PATIENCE_NS);
}

/* Until now, the parent's relay has kept the run from ending before this process could join. */
static void close_inherited(void) {
    take_over();
    for (size_t i = 0; i < VP_COUNT(thread.inherited); i++)
        vp_recording_file_close(&thread.inherited[i]);
}

const vp_collection vp_thread_collection = {map, start, stop, wake, flush, close_inherited};
