#include "recorder/linux/own_thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "platform/linux/kernel.h"
#include "platform/threads.h"
#include "recorder/hooks/imports.h"
#include "recorder/hooks/own_threads.h"

static struct {
    pthread_t thread;
    void (*main)(void);
} helper;

static void *run(void *unused) {
    atomic_store(&vp_helper_tid, vp_thread_id());
    prctl(PR_SET_NAME, "vmprof");
    helper.main();
    return unused;
}

bool vp_start_own_thread(pthread_t *thread, void *(*main)(void *)) {
    vp_hide_own_threads();
    sigset_t all, before;
    sigfillset(&all);
    vp_libc.pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = vp_libc.pthread_create(thread, NULL, main, NULL);
    vp_libc.pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return !failure;
}

bool vp_helper_start(void (*main)(void), vp_error *error) {
    helper.main = main;
    return vp_start_own_thread(&helper.thread, run) ||
           vp_fail_system(error, "cannot start the collector's thread");
}

void vp_helper_join(void) {
    pthread_join(helper.thread, NULL);
    while (vp_thread_cpu_ns(atomic_load(&vp_helper_tid)))
        sched_yield();
    atomic_store(&vp_helper_tid, 0);
}
