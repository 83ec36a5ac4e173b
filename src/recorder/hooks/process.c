/* The life of the process: loading, forking and ending. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "recorder/heap.h"
#include "recorder/hooks.h"
#include "recorder/hooks/imports.h"
#include "recorder/linux/outside.h"

/* In the library that `vmprof record` preloads: true if another sampler records this process. */
bool vmprof_preload_hands_over(void) __attribute__((weak, visibility("default")));

/* Only glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void on_load(int count, char **arguments) {
    int saved_errno = errno;
#ifdef __GLIBC__
    vp_note_arguments(count, arguments);
#else
    (void)count, (void)arguments;
    vp_note_arguments(1, &program_invocation_name);
#endif
    if (!vmprof_preload_hands_over || !vmprof_preload_hands_over())
        vp_on_load();
    errno = saved_errno;
}

static void on_exit_with(int status, void *unused) {
    (void)unused;
    vp_on_ending(VP_ENDING_EXITED, status & 0xff);
}

static void on_exit_without_status(void) {
    vp_on_ending(VP_ENDING_STOPPED, 0);
}

/* Only glibc has it. */
int on_exit(void (*function)(int, void *), void *argument) __attribute__((weak));

static void prepare(void) {
    vp_before_fork_handlers();
    pthread_atfork(vp_before_fork, vp_after_fork_in_parent, vp_after_fork_in_child);
    if (on_exit)
        on_exit(on_exit_with, NULL);
    else
        atexit(on_exit_without_status);
}

void vp_hooks_install(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    vp_imports_hook();
}

void vp_hooks_remove(void) {
    vp_imports_unhook();
}

/* Static destructors are about to free what the program holds. */
void vp_hook_exit(int status) {
    vp_heap_freeze();
    vp_libc.exit(status);
}

void vp_hook__exit(int status) {
    vp_heap_before_exit((uintptr_t)__builtin_return_address(0));
    on_exit_with(status, NULL);
    vp_libc._exit(status);
}

/* This is how a program that has dealt with Ctrl-C ends. */
static void before_signalling_self(int signal) {
    struct sigaction action;
    sigset_t blocked; /* such a signal is for sigwait(), and the program goes on */
    if ((signal == SIGINT || signal == SIGTERM || signal == SIGHUP) &&
        !vp_libc.sigaction(signal, NULL, &action) && action.sa_handler == SIG_DFL &&
        !vp_libc.pthread_sigmask(SIG_BLOCK, NULL, &blocked) && !sigismember(&blocked, signal))
        vp_on_ending(VP_ENDING_STOPPED, 0);
}

int vp_hook_kill(pid_t pid, int signal) {
    if (pid == getpid())
        before_signalling_self(signal);
    return vp_libc.kill(pid, signal);
}

int vp_hook_raise(int signal) {
    before_signalling_self(signal);
    return vp_libc.raise(signal);
}
