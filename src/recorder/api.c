/* The recording calls of vmprof.h, and what `vmprof attach` and loading the library set off. */
#include "recorder/api.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "platform/system.h"
#include "recorder/attach_listener.h"
#include "recorder/bindings.h"
#include "recorder/heap.h"
#include "recorder/hooks.h"
#include "recorder/interpreters.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/result.h"
#include "recorder/session.h"

/* Some VM has callbacks of its own, which only a collector in this process can call. */
static bool has_callbacks;

const char *vmprof_profile_path(void) {
    return vmprof_is_enabled() ? vp_session.settings.path : NULL;
}

static bool start(const vp_settings *settings, vp_error *error) {
    vp_session.settings = *settings;
    vp_session.collection = vp_choose_collection(&vp_session.settings, has_callbacks, error);
    return vp_session.collection && vp_session_start(error);
}

/* Unless the system was the cause. */
static vmprof_result refuse_as_unsupported(const vp_error *error) {
    return error->system_code ? vp_refuse_with(error)
                              : vp_refuse(VMPROF_UNSUPPORTED, "%s", error->message);
}

static bool is_attached(void) {
    return vp_is_recording_process() && vp_session.settings.flags & VP_ATTACHED;
}

static vmprof_result enable(const vp_settings *wanted) {
    vp_error error;
    if (!vp_check_period(wanted->period, &error))
        return vp_refuse_with(&error);
    if (wanted->flags & ~(unsigned)VP_PUBLIC_FLAGS)
        return vp_refuse(VMPROF_INVALID, "unknown flags 0x%x", wanted->flags);
    if (!vp_heap_check_flags(wanted->flags, &error))
        return vp_refuse(VMPROF_UNSUPPORTED, "%s", error.message);
    vmprof_result result = VMPROF_OK;
    vp_lock_take(&vp_session_lock);
    /* The program cannot know that it is attached to, so its own recording must not fail for that.
     */
    if (is_attached())
        vp_session_stop(VP_ENDING_STOPPED, true, &error);
    if (vmprof_is_enabled())
        result = vp_refuse(VMPROF_WRONG_STATE, "vmprof is already enabled");
    else if (!start(wanted, &error))
        result = vp_refuse_with(&error);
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
    vp_error error;
    if (!vp_choose_format(&wanted, &error))
        return refuse_as_unsupported(&error);
    return enable(&wanted);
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
        bool is_due = vp_session.ended_unasked;
        vp_session.ended_unasked = false;
        vp_lock_release(&vp_session_lock);
        return is_due ? VMPROF_OK : vp_refuse(VMPROF_WRONG_STATE, "vmprof is not enabled");
    }
    vp_error error;
    bool written = vp_session_stop(VP_ENDING_STOPPED, true, &error);
    vp_lock_release(&vp_session_lock);
    return written ? VMPROF_OK : vp_refuse_with(&error);
}

void vmprof_find_holders_(void) {
    vp_heap_freeze_with_holders();
}

void vp_collect_on_thread(void) {
    vp_error error;
    vp_lock_take(&vp_session_lock);
    has_callbacks = true;
    if (vp_is_recording_process() && vp_session.collection != &vp_thread_collection) {
        /* As at an exec, the collector waits for the process to return, and leaves it out of the
         * profile if it has had no sample so far. */
        vp_send_bytes(&vp_recorder->sender.ring, VP_MESSAGE_SPAWNED, vp_process_id(), "", 0);
        vp_session_stop(VP_ENDING_EXEC, false, &error);
        vp_session.collection = &vp_thread_collection;
        vp_session.settings.mode = VP_OPEN_JOIN;
        vp_session.ended_unasked = !vp_session_start(&error);
    }
    vp_lock_release(&vp_session_lock);
}

static void tell_collector_of_pauses(void) {
    vp_read_section section;
    if (!vp_read_section_enter(&section))
        return;
    /* Another thread may be doing the same, with an older count. */
    atomic_uint *paused = &vp_recorder->shared.header->paused;
    while (atomic_load(paused) != (atomic_load(&vp_pauses) != 0))
        atomic_store(paused, atomic_load(&vp_pauses) != 0);
    vp_read_section_leave(&section);
}

void vmprof_stop_sampling(void) {
    atomic_fetch_add(&vp_pauses, 1);
    tell_collector_of_pauses();
    vp_read_sections_wait();
}

vmprof_result vmprof_start_sampling(void) {
    unsigned pauses = atomic_load(&vp_pauses);
    while (pauses && !atomic_compare_exchange_weak(&vp_pauses, &pauses, pauses - 1)) {
    }
    tell_collector_of_pauses();
    return pauses ? VMPROF_OK : vp_refuse(VMPROF_WRONG_STATE, "sampling was not stopped");
}

static vmprof_result open_listener(bool lasting) {
    vp_error error = {0};
    vp_lock_take(&vp_session_lock);
    bool opened = vp_listener_open(lasting, &error);
    vp_lock_release(&vp_session_lock);
    return opened ? VMPROF_OK : refuse_as_unsupported(&error);
}

vmprof_result vmprof_allow_attach(void) {
    return open_listener(true);
}

vmprof_result vmprof_allow_attach_once(void) {
    return open_listener(false);
}

static void answer_with(vp_attach_answer *answer, bool done, const vp_error *error) {
    answer->outcome = done ? VP_ATTACH_DONE : VP_ATTACH_FAILED;
    snprintf(answer->text, sizeof answer->text, "%s", done ? "" : error->message);
}

void vp_on_attach(const vp_attach_request *request, int fd, vp_attach_answer *answer) {
    enum { CHOICES = VMPROF_NO_NATIVE | VMPROF_PLUMBING | VMPROF_NO_WAITS | VMPROF_HEAP };
    vp_error error;
    vp_settings settings = {.period = request->period,
                            .flags = (request->flags & CHOICES) | VP_ATTACHED,
                            .mode = VP_OPEN_DESCRIPTOR,
                            .fd = fd};
    vp_find_interpreters();
    vp_lock_take(&vp_session_lock);
    if (vmprof_is_enabled()) {
        answer->outcome = VP_ATTACH_BUSY;
        snprintf(answer->text, sizeof answer->text, "%s", vp_session.settings.path);
    } else {
        answer_with(answer, vp_check_period(settings.period, &error) && start(&settings, &error),
                    &error);
    }
    vp_lock_release(&vp_session_lock);
}

void vp_on_detach(vp_attach_answer *answer) {
    vp_error error;
    if (is_attached())
        vp_heap_ask_for_holders();
    vp_lock_take(&vp_session_lock);
    answer_with(answer, !is_attached() || vp_session_stop(VP_ENDING_STOPPED, true, &error), &error);
    vp_lock_release(&vp_session_lock);
}

void vp_on_load(void) {
    vp_error error;
    vp_settings settings;
    /* The call reaches another copy, if the loader has put one before ours. */
    bool (*volatile is_enabled)(void) = vmprof_is_enabled;
    if (is_enabled())
        return;
    bool is_in_run = vp_settings_from_environment(&settings);
    bool allows_attach = vp_environment_allows_attach();
    if (!(is_in_run || allows_attach) || !vp_is_leading_copy())
        return;
    vp_find_interpreters();
    /* If it cannot open, `vmprof attach` says so: the program's own streams are not the place. */
    if (allows_attach)
        vmprof_allow_attach();
    vp_lock_take(&vp_session_lock);
    if (is_in_run && !vmprof_is_enabled() && !start(&settings, &error) &&
        vp_is_first_process(settings.root))
        vp_tell_user(error.message);
    vp_lock_release(&vp_session_lock);
}

void vmprof_join_run(void) {
    vp_on_load();
}

/* A process ends with its last thread, which must not be the collector. */
void vp_on_last_thread_end(void) {
    vp_suspend_own_threads();
}

vp_suspension vp_suspend_own_threads(void) {
    vp_suspension suspension = {.listener = vp_listener_close()};
    if (!vp_is_recording_process())
        return suspension;
    vp_error ignored;
    vp_lock_take(&vp_session_lock);
    suspension.collector =
        vp_is_recording_process() && vp_session.collection == &vp_thread_collection;
    if (suspension.collector) {
        vp_session_stop(VP_ENDING_STOPPED, true, &ignored);
        vp_session.ended_unasked = true;
    }
    vp_lock_release(&vp_session_lock);
    return suspension;
}

void vp_resume_own_threads(vp_suspension suspension) {
    int saved_errno = errno;
    if (suspension.listener)
        vmprof_allow_attach();
    if (suspension.collector) {
        vp_error ignored;
        vp_lock_take(&vp_session_lock);
        if (!vp_can_be_joined(&vp_session.settings)) {
            vp_tell_user("the recording had to end for a call that needs a single thread");
        } else if (!vmprof_is_enabled()) {
            vp_session.settings.mode = VP_OPEN_JOIN;
            vp_session.ended_unasked = !vp_session_start(&ignored);
        }
        vp_lock_release(&vp_session_lock);
    }
    errno = saved_errno;
}
