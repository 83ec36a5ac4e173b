#include "report/wait_reason.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "profile/origin.h"
#include "report/function_names.h"
#include "report/parts.h"

/* A library waits within a few calls of its entry point, and deep stacks must stay cheap. */
enum { FRAMES_TO_SEARCH = 32 };

typedef struct {
    const char *file;
    const char *function; /* without its class; NULL for any */
    vp_wait_reason reason;
} known_wait;

/* Places to wait whose purpose is known. Where several call one another, the outermost says why.
 * Any other wait is judged by what happens meanwhile, in idle.c. */
static const known_wait known_waits[] = {
    {"concurrent/futures/thread.py", "_worker", VP_WAIT_NO_WORK},
    {"concurrent/futures/process.py", "_process_worker", VP_WAIT_NO_WORK},
    {"concurrent/futures/process.py", "wait_result_broken_or_wakeup", VP_WAIT_NO_WORK},
    {"multiprocessing/pool.py", "worker", VP_WAIT_NO_WORK},
    {"multiprocessing/pool.py", "_handle_workers", VP_WAIT_NO_WORK},
    {"multiprocessing/pool.py", "_handle_tasks", VP_WAIT_NO_WORK},
    {"multiprocessing/pool.py", "_handle_results", VP_WAIT_NO_WORK},
    {"multiprocessing/queues.py", "_feed", VP_WAIT_NO_WORK},
    {"multiprocessing/resource_tracker.py", "main", VP_WAIT_NO_WORK},
    {"multiprocessing/forkserver.py", "main", VP_WAIT_NO_WORK},
    {"asyncio/base_events.py", "_run_once", VP_WAIT_NO_WORK},
    {"asyncio/runners.py", "run", VP_WAIT_NO_WORK}, /* uvloop's own loop is native */
    {"uvloop/__init__.py", "run", VP_WAIT_NO_WORK},
    {"socket.py", "accept", VP_WAIT_NO_WORK},
    {"socketserver.py", "serve_forever", VP_WAIT_NO_WORK},
    {"anyio/_backends/_asyncio.py", "run", VP_WAIT_NO_WORK},
    {"execnet/gateway_base.py", "read", VP_WAIT_NO_WORK}, /* pytest-xdist's messages */
    {"gevent/hub.py", "run", VP_WAIT_NO_WORK},
    {"gunicorn/arbiter.py", "sleep", VP_WAIT_NO_WORK},
    {"gunicorn/arbiter.py", "wait_for_signals", VP_WAIT_NO_WORK},
    {"gunicorn/workers/sync.py", "wait", VP_WAIT_NO_WORK},
    {"gunicorn/workers/gthread.py", "run", VP_WAIT_NO_WORK},
    {"gunicorn/workers/gthread.py", "wait_for_and_dispatch_events", VP_WAIT_NO_WORK},
    {"threading.py", "acquire", VP_WAIT_CONTENDED},
    {"threading.py", "__enter__", VP_WAIT_CONTENDED},
    {"queue.py", "put", VP_WAIT_CONTENDED},
    {"multiprocessing/synchronize.py", "__enter__", VP_WAIT_CONTENDED},
    {"threading.py", "wait", VP_WAIT_JOINING},
    {"threading.py", "join", VP_WAIT_JOINING},
    {"threading.py", "_shutdown", VP_WAIT_JOINING},
    {"queue.py", NULL, VP_WAIT_JOINING},
    {"subprocess.py", NULL, VP_WAIT_JOINING},
    {"multiprocessing/connection.py", NULL, VP_WAIT_JOINING},
    {"multiprocessing/popen_fork.py", NULL, VP_WAIT_JOINING},
    {"multiprocessing/queues.py", NULL, VP_WAIT_JOINING},
};

/* Gives the short path of the function's file, with forward slashes. No known path is longer. */
enum { LONGEST_KNOWN = 64 };
static const char *file_of(const vp_function *function, char file[LONGEST_KNOWN]) {
    snprintf(file, LONGEST_KNOWN, "%s", vp_short_path(function->file));
    for (char *slash = file; (slash = strchr(slash, '\\'));)
        *slash = '/';
    return file;
}

static const known_wait *find_known(const vp_function *function) {
    char room[LONGEST_KNOWN];
    const char *file = file_of(function, room);
    for (const known_wait *known = known_waits; known < known_waits + VP_COUNT(known_waits);
         known++)
        if (!strcmp(file, known->file) &&
            (!known->function || !strcmp(vp_unqualified(function->name), known->function)))
            return known;
    return NULL;
}

static bool waits_for_child_or_queue(const char *name) {
    return vp_ends_with(name, "wait4") || vp_ends_with(name, "waitpid") ||
           vp_ends_with(name, "waitid") || strstr(name, "SimpleQueue");
}

static bool only_passes_on(const vp_function *function) {
    char room[LONGEST_KNOWN];
    const char *file = file_of(function, room);
    return !strcmp(file, "threading.py") || !strcmp(file, "selectors.py") ||
           !strcmp(file, "queue.py") || !strcmp(file, "concurrent/futures/_base.py") ||
           !strcmp(function->name, "Pool._wait_for_updates") ||
           !strcmp(function->name, "_wait_for_updates") ||
           (vp_starts_with(file, "multiprocessing/") && !vp_ends_with(file, "process.py") &&
            !vp_ends_with(file, "pool.py"));
}

/* A hint is what one function says about the waits under it: a reason, and these flags. */
enum {
    REASON_BITS = 3,
    HAS_REASON = 4,
    IS_PUT = 8,
    ENDS_SEARCH = 16, /* its callers say nothing more */
    IS_CACHED = 32,
};

static uint8_t find_hint(const vp_function *function) {
    vp_origin origin = vp_origin_of(function);
    if (origin == VP_ORIGIN_OTHER) {
        if (waits_for_child_or_queue(function->name))
            return HAS_REASON | VP_WAIT_JOINING;
        bool accepts =
            vp_ends_with(function->name, "accept") || vp_ends_with(function->name, "accept4");
        return accepts ? HAS_REASON | VP_WAIT_NO_WORK : 0;
    }
    const known_wait *known = origin == VP_ORIGIN_USER ? NULL : find_known(function);
    return (known ? HAS_REASON | known->reason : 0) |
           (strcmp(vp_unqualified(function->name), "put") ? 0 : IS_PUT) |
           (origin == VP_ORIGIN_STANDARD && only_passes_on(function) ? 0 : ENDS_SEARCH);
}

static uint8_t hint_of(vp_summary *summary, vp_id function) {
    uint8_t *hint = &summary->wait_hints[function];
    if (!*hint)
        *hint = find_hint(&summary->profile->functions.items[function]) | IS_CACHED;
    return *hint;
}

vp_wait_reason vp_reason_for_wait(vp_summary *summary, vp_id stack, vp_state state) {
    if (!vp_is_asleep(state))
        return state == VP_STATE_AWAITING ? VP_WAIT_EXTERNAL : VP_WAIT_CONTENDED;
    vp_wait_reason reason = state == VP_STATE_LOCK ? VP_WAIT_CONTENDED : VP_WAIT_EXTERNAL;
    for (int left = FRAMES_TO_SEARCH; stack && left;
         stack = summary->profile->stacks.items[stack].parent, left--) {
        vp_id function = vp_function_of_stack(summary, stack);
        uint8_t hint = hint_of(summary, function);
        /* A put() that is past the queue's lock waits for a consumer to make room. */
        bool is_full = reason == VP_WAIT_JOINING && hint & IS_PUT;
        if (hint & HAS_REASON && !is_full)
            reason = hint & REASON_BITS;
        if (hint & ENDS_SEARCH ||
            (reason == VP_WAIT_NO_WORK && summary->origins[function] != VP_ORIGIN_OTHER))
            break;
    }
    return reason;
}

bool vp_waits_for_events(const vp_summary *summary, vp_id stack) {
    const vp_profile *profile = summary->profile;
    for (int left = FRAMES_TO_SEARCH; stack && left;
         stack = profile->stacks.items[stack].parent, left--) {
        const vp_function *function =
            vp_frame_function(profile, profile->stacks.items[stack].frame);
        if (vp_is_vm_function(function))
            return !strcmp(vp_short_path(function->file), "selectors.py");
        if (strstr(function->name, "select") || strstr(function->name, "epoll_") ||
            strstr(function->name, "kevent"))
            return true;
    }
    return false;
}
