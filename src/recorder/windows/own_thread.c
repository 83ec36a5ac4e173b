#include "recorder/windows/own_thread.h"

#include <stdlib.h>

#include "platform/threads.h"
#include "platform/worker.h"

DWORD WINAPI vp_own_thread_main(void *thread) {
    const vp_own_thread *self = thread;
    self->main(self->context);
    SetEvent(self->done);
    return 0;
}

bool vp_own_thread_start(vp_own_thread *thread, void (*main)(void *), void *context,
                         vp_error *error) {
    enum { STACK = 1 << 20 };
    *thread = (vp_own_thread){NULL, CreateEventW(NULL, TRUE, FALSE, NULL), main, context};
    if (thread->done && (thread->handle = CreateThread(NULL, STACK, vp_own_thread_main, thread,
                                                       STACK_SIZE_PARAM_IS_A_RESERVATION, NULL)))
        return true;
    vp_set_errno();
    if (thread->done)
        CloseHandle(thread->done);
    return vp_fail_system(error, "cannot start a thread");
}

/* A thread needs the loader's lock to end, and the caller may have that. One that the system has
 * ended, as it does at exit, is never done. */
void vp_own_thread_join(vp_own_thread *thread) {
    HANDLE either[] = {thread->done, thread->handle};
    WaitForMultipleObjects(VP_COUNT(either), either, FALSE, INFINITE);
    CloseHandle(thread->done);
    CloseHandle(thread->handle);
    thread->handle = NULL;
}

static vp_own_thread helper;
static void (*helper_main)(void);

static void run_helper(void *unused) {
    (void)unused;
    helper_main();
}

bool vp_helper_start(void (*main)(void), vp_error *error) {
    helper_main = main;
    return vp_own_thread_start(&helper, run_helper, NULL, error);
}

void vp_helper_join(void) {
    vp_own_thread_join(&helper);
}

struct vp_worker {
    vp_own_thread thread;
};

vp_worker *vp_worker_start(void (*main)(void *), void *context, vp_error *error) {
    vp_worker *worker = malloc(sizeof *worker);
    if (worker ? vp_own_thread_start(&worker->thread, main, context, error) : vp_fail_memory(error))
        return worker;
    free(worker);
    return NULL;
}

void vp_worker_join(vp_worker *worker) {
    vp_own_thread_join(&worker->thread);
    free(worker);
}
