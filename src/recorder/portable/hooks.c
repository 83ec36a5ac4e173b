/* The life of the process, as far as POSIX tells of it: loading, forking and exit(). */
#include "recorder/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "platform/portable/kernel.h"
#include "platform/threads.h"
#include "vmprof.h"

static _Atomic uint64_t main_thread;

uint64_t vp_main_thread_id(void) {
    return atomic_load(&main_thread);
}

void vp_hooks_watch_this_thread(void) {
    if (vp_kernel_is_main_thread())
        atomic_store(&main_thread, vp_thread_id());
}

__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    vp_hooks_watch_this_thread();
    /* In the library that `vmprof record` preloads: true if another sampler records the process. */
    bool (*hands_over)(void) = (bool (*)(void))dlsym(RTLD_DEFAULT, "vmprof_preload_hands_over");
    dlerror(); /* the program must not find our failure there */
    if (!hands_over || !hands_over())
        vp_on_load();
    errno = saved_errno;
}

static void on_exit_without_status(void) {
    vp_on_ending(VP_ENDING_STOPPED, 0);
}

static void prepare(void) {
    /* An allocator registers its fork handlers at its first use. Ours must come after them. */
    void *volatile first_use = malloc(1);
    free(first_use);
    pthread_atfork(vp_before_fork, vp_after_fork_in_parent, vp_after_fork_in_child);
    atexit(on_exit_without_status);
    vmprof_add_caveat("On this system a wait has no native frames, a wait for the GIL or a lock is "
                      "not told from any other, and kernel time may land on what ran next.");
}

void vp_hooks_install(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
}

/* Nothing was changed, and threads do not announce themselves: the collector finds them. */
void vp_hooks_remove(void) {}

bool vp_thread_is_starting(void) {
    return false;
}
