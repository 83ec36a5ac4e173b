#include "recorder/session.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "collector/collector.h"
#include "formats/formats.h"
#include "platform/door.h"
#include "platform/system.h"
#include "recorder/hooks.h"
#include "recorder/labels.h"
#include "recorder/read_section.h"
#include "recorder/recording.h"
#include "recorder/result.h"
#include "recorder/vm/registry.h"
#include "recorder/vms.h"

/* How long a program that is ending waits for a collector that is stuck, as on a dead disk. */
#define PATIENCE_NS (3 * VP_SECOND)

vp_lock vp_session_lock;

static vp_settings settings;
static unsigned turns;
/* The program does not know that we have ended its recording, and may yet do so itself. */
static bool ended_unasked;

const char *vmprof_profile_path(void) {
    return vmprof_is_enabled() ? settings.path : NULL;
}

static size_t shared_size(void) {
    return sizeof *vp_shared + turns * sizeof *vp_shared->walks;
}

static void release_shared(void) {
    vp_pages_unmap(vp_shared, shared_size());
    vp_shared = NULL;
}

/* Undoes start(), once the collector is gone. */
static void leave_host(void) {
    atomic_store(&vp_recording_process, 0);
    release_shared();
    vp_vm_recording(false);
    vp_vms_end();
    vp_clocks_end();
}

static bool start(vp_error *error) {
    /* Beside one for each CPU, some for threads that are preempted inside the gate. */
    enum { SPARE_TURNS = 12 };
    if (!turns)
        turns = VP_MIN(vp_processor_count() + SPARE_TURNS, (unsigned)VP_MAX_TURNS);
    vp_hooks_watch_this_thread();
    vp_vms_begin();
    vp_vm_recording(true);
    vp_shared = vp_pages_map(shared_size());
    if (vp_shared ? vp_collector_start(&settings, turns, error) : vp_fail_memory(error)) {
        atomic_store(&vp_recording_process, vp_process_id());
        return true;
    }
    leave_host();
    return false;
}

/* The door's thread has to be hidden from the program for as long as it is there. */
static void unwatch_host(void) {
    if (!vmprof_is_enabled() && !vp_door_thread())
        vp_hooks_remove();
}

static bool stop(vp_error *error) {
    bool written = vp_collector_stop(error);
    leave_host();
    unwatch_host();
    return written;
}

static bool is_visited(void) {
    return vp_is_recording_process() && settings.flags & VP_FOR_VISITOR;
}

static bool start_afresh(vp_error *error) {
    ended_unasked = false;
    vp_note_standard_error();
    vp_hooks_install();
    vp_modules_refresh();
    if (start(error))
        return true;
    unwatch_host();
    return false;
}

static vmprof_result enable(const vp_settings *wanted) {
    vp_error error;
    if (!vp_check_period(wanted->period, &error))
        return vp_refuse_with(&error);
    if (wanted->flags & ~(unsigned)VP_PUBLIC_FLAGS)
        return vp_refuse(VMPROF_INVALID, "unknown flags 0x%x", wanted->flags);
    vmprof_result result = VMPROF_OK;
    vp_lock_take(&vp_session_lock);
    /* The program cannot know of a visitor, so its own recording must not fail for one. */
    if (is_visited())
        stop(&error);
    if (vmprof_is_enabled()) {
        result = vp_refuse(VMPROF_WRONG_STATE, "vmprof is already enabled");
    } else {
        settings = *wanted;
        if (!start_afresh(&error))
            result = vp_refuse_with(&error);
    }
    int cause = errno;
    vp_lock_release(&vp_session_lock);
    errno = cause;
    return result;
}

vmprof_result vmprof_enable(const char *path, double period, unsigned flags) {
    if (!path || strlen(path) >= VP_MAX_NAME)
        return vp_refuse(VMPROF_INVALID, "the profile's path is %s", path ? "too long" : "null");
    vp_settings wanted = {.period = period, .flags = flags, .mode = VP_OPEN_REPLACE, .fd = -1};
    snprintf(wanted.path, sizeof wanted.path, "%s", path);
    const vp_format *format = vp_format_for_path(path);
    if (format && format == vp_format_named("classic"))
        wanted.flags |= VMPROF_CLASSIC;
    else if (format && format != vp_formats && !(flags & VMPROF_CLASSIC))
        return vp_refuse(VMPROF_UNSUPPORTED,
                         "%s cannot be written while recording: record a .vmprof, and convert it",
                         format->ending);
    vp_error error;
    return vp_check_output(path, NULL, &error) ? enable(&wanted) : vp_refuse_with(&error);
}

vmprof_result vmprof_enable_fd(int fd, double period, unsigned flags) {
    if (fd < 0)
        return vp_refuse(VMPROF_INVALID, "file descriptor must be writeable, and %d is none", fd);
    return enable(
        &(vp_settings){.period = period, .flags = flags, .mode = VP_OPEN_DESCRIPTOR, .fd = fd});
}

vmprof_result vmprof_disable(void) {
    vp_lock_take(&vp_session_lock);
    if (!vp_is_recording_process()) {
        bool is_due = ended_unasked;
        ended_unasked = false;
        vp_lock_release(&vp_session_lock);
        return is_due ? VMPROF_OK : vp_refuse(VMPROF_WRONG_STATE, "vmprof is not enabled");
    }
    vp_error error;
    bool written = stop(&error);
    vp_lock_release(&vp_session_lock);
    return written ? VMPROF_OK : vp_refuse_with(&error);
}

void vmprof_stop_sampling(void) {
    atomic_fetch_add(&vp_pauses, 1);
    vp_read_sections_wait();
}

vmprof_result vmprof_start_sampling(void) {
    unsigned pauses = atomic_load(&vp_pauses);
    while (pauses && !atomic_compare_exchange_weak(&vp_pauses, &pauses, pauses - 1)) {
    }
    return pauses ? VMPROF_OK : vp_refuse(VMPROF_WRONG_STATE, "sampling was not stopped");
}

static vmprof_result open_door(bool lasting) {
    vp_error error = {0};
    vp_lock_take(&vp_session_lock);
    if (!vmprof_is_enabled())
        vp_hooks_install();
    bool opened = vp_door_open(lasting, &error);
    unwatch_host();
    vp_lock_release(&vp_session_lock);
    if (opened)
        return VMPROF_OK;
    return error.system_code ? vp_refuse_with(&error)
                             : vp_refuse(VMPROF_UNSUPPORTED, "%s", error.message);
}

vmprof_result vmprof_allow_attach(void) {
    return open_door(true);
}

vmprof_result vmprof_allow_attach_once(void) {
    return open_door(false);
}

static void answer_with(vp_visit_answer *answer, bool done, const vp_error *error) {
    answer->outcome = done ? VP_VISIT_DONE : VP_VISIT_FAILED;
    snprintf(answer->text, sizeof answer->text, "%s", done ? "" : error->message);
}

void vp_on_visit(const vp_visit *visit, int fd, vp_visit_answer *answer) {
    enum { CHOICES = VMPROF_NO_NATIVE | VMPROF_PLUMBING | VMPROF_NO_WAITS };
    vp_error error;
    vp_lock_take(&vp_session_lock);
    if (vmprof_is_enabled()) {
        answer->outcome = VP_VISIT_BUSY;
        snprintf(answer->text, sizeof answer->text, "%s", settings.path);
    } else {
        settings = (vp_settings){.period = visit->period,
                                 .flags = (visit->flags & CHOICES) | VP_FOR_VISITOR,
                                 .mode = VP_OPEN_DESCRIPTOR,
                                 .fd = fd};
        answer_with(answer, vp_check_period(visit->period, &error) && start_afresh(&error), &error);
    }
    vp_lock_release(&vp_session_lock);
}

void vp_on_visit_end(vp_visit_answer *answer) {
    vp_error error;
    vp_lock_take(&vp_session_lock);
    answer_with(answer, !is_visited() || stop(&error), &error);
    vp_lock_release(&vp_session_lock);
}

void vp_on_door_closed(void) {
    vp_lock_take(&vp_session_lock);
    unwatch_host();
    vp_lock_release(&vp_session_lock);
}

void vp_on_load(void) {
    vp_error error;
    /* The call reaches another copy, if the loader has put one before ours. */
    bool (*volatile is_enabled)(void) = vmprof_is_enabled;
    if (is_enabled())
        return;
    bool is_in_run = vp_settings_from_environment(&settings);
    bool wants_door = vp_environment_allows_attach();
    if (!(is_in_run || wants_door) || vp_executable_has_other_copy())
        return;
    /* If it cannot open, `vmprof attach` says so: the program's own streams are not the place. */
    if (wants_door)
        vmprof_allow_attach();
    vp_lock_take(&vp_session_lock);
    if (is_in_run && !start_afresh(&error) && vp_is_first_process(settings.root))
        vp_tell_user(error.message);
    vp_lock_release(&vp_session_lock);
}

void vmprof_join_run(void) {
    vp_on_load();
}

void vp_on_ending(vp_ending ending, int code) {
    int saved_errno = errno;
    if (vp_is_recording_process() && vp_lock_within(&vp_session_lock, PATIENCE_NS)) {
        if (vp_is_recording_process())
            vp_collector_flush(ending, code, PATIENCE_NS);
        vp_lock_release(&vp_session_lock);
    }
    errno = saved_errno;
}

/* Whether another collector can add to the output. */
static bool can_be_joined(void) {
    return !(settings.flags & VMPROF_CLASSIC) && settings.mode != VP_OPEN_DESCRIPTOR;
}

vp_absence vp_on_need_to_be_alone(void) {
    vp_absence absence = {.door = vp_door_close()};
    if (!vp_is_recording_process())
        return absence;
    vp_error ignored;
    vp_lock_take(&vp_session_lock);
    if (vp_is_recording_process()) {
        absence.recording = stop(&ignored);
        ended_unasked = true;
    }
    vp_lock_release(&vp_session_lock);
    return absence;
}

void vp_on_sandbox(void) {
    if (vp_is_recording_process())
        vmprof_add_caveat("A process set up a sandbox, which could forbid our system calls, so its "
                          "recording ended there.");
    vp_on_need_to_be_alone();
}

void vp_on_no_longer_alone(vp_absence absence) {
    int saved_errno = errno;
    if (absence.door)
        vmprof_allow_attach();
    if (absence.recording) {
        vp_error ignored;
        vp_lock_take(&vp_session_lock);
        if (!can_be_joined()) {
            vp_tell_user("the recording had to end for a call that needs a single thread");
        } else if (!vmprof_is_enabled()) {
            settings.mode = VP_OPEN_JOIN;
            start_afresh(&ignored);
        }
        vp_lock_release(&vp_session_lock);
    }
    errno = saved_errno;
}

void vp_before_fork(void) {
    vp_lock_take(&vp_session_lock);
    vp_collector_before_fork();
    vp_labels_before_fork();
}

void vp_after_fork_in_parent(void) {
    vp_labels_after_fork();
    vp_collector_after_fork(false);
    vp_lock_release(&vp_session_lock);
}

void vp_after_fork_in_child(void) {
    int saved_errno = errno;
    vp_labels_after_fork();
    vp_collector_after_fork(true);
    vp_read_sections_reset();
    vp_door_after_fork();
    if (vmprof_is_enabled()) {
        vp_error ignored;
        if (!can_be_joined()) {
            leave_host();
        } else {
            release_shared();
            vp_vm_recording(false);
            settings.mode = VP_OPEN_JOIN;
            start(&ignored);
        }
    }
    vp_lock_release(&vp_session_lock);
    errno = saved_errno;
}
