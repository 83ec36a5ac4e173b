/* The library that `vmprof record` preloads on Linux: the recorder and little else. It needs only
 * the C library, and always has its collector in another process. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "platform/system.h"
#include "recorder/cpython.h"
#include "recorder/hooks.h"
#include "recorder/hooks/exec.h"
#include "recorder/hooks/imports.h"
#include "recorder/interpreters.h"
#include "recorder/linux/outside.h"
#include "recorder/recorder.h"

static const char *own_path;

/* It takes the whole library to listen for `vmprof attach`, or to make the labels of requests. */
static void load_library(void) {
    char path[VP_MAX_NAME];
    snprintf(path, sizeof path, "%.*slibvmprof.so.1", (int)(vp_base_name(own_path) - own_path),
             own_path);
    if (!dlopen(path, RTLD_NOW))
        dlerror(); /* the program must not find our failure there */
}

static bool has_handed_over;

static void join_run(void) {
    vp_error error;
    vp_note_preloaded_library(own_path);
    vp_find_interpreters();
    vp_lock_take(&vp_session_lock);
    vp_session.collection = &vp_outside_collection;
    if (!vp_session_start(&error) && vp_is_first_process(vp_session.settings.root))
        vp_tell_user(error.message);
    vp_lock_release(&vp_session_lock);
}

void vp_on_load(void) {
    Dl_info own;
    if (!dladdr((void *)vp_on_load, &own))
        return;
    own_path = own.dli_fname;
    bool is_in_run = vp_settings_from_environment(&vp_session.settings);
    if (is_in_run && vp_session.settings.flags & VP_REQUESTS)
        load_library();
    if (!has_handed_over && is_in_run && vp_session.settings.collector.name)
        join_run();
    if (vp_environment_allows_attach())
        load_library();
}

/* libvmprof's constructor may run before ours, and then joins the run by itself. */
VMPROF_API int vmprof_preload_hand_over(const char *version, vp_preloaded *preloaded) {
    Dl_info own;
    bool is_same = !strcmp(version, VP_HAND_OVER_VERSION);
    if (!is_same || has_handed_over || !dladdr((void *)vp_on_load, &own))
        return -1;
    has_handed_over = true;
    preloaded->library = own.dli_fname;
    vp_lock_take(&vp_session_lock);
    bool records = vp_is_recording_process();
    if (records) {
        preloaded->recording = vp_session_hand_over();
        preloaded->settings = vp_session.settings;
    }
    preloaded->cannot_join = atomic_load(&vp_session.cannot_join);
    vp_lock_release(&vp_session_lock);
    return records;
}

/* This library has no threads to hide or to end, and times no requests. */

size_t vp_own_thread_count(void) {
    return 0;
}

bool vp_thread_is_ours(uint64_t tid) {
    (void)tid;
    return false;
}

void vp_on_cpython_start(const vp_cpython *python) {
    (void)python;
}

void vp_on_last_thread_end(void) {}

void vp_before_thread_end(void) {}

void vp_before_fork_handlers(void) {}

long vp_make_system_call(long number, const long *words) {
    return vp_libc.syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
