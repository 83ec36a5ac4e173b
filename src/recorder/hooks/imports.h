/* Stands between the program and a few functions of the C library, by changing the addresses that
 * its modules have imported. This works however we were loaded, and can be undone. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <sys/wait.h>

typedef void (*vp_signal_handler)(int);
#define VP_SPAWN_PARAMETERS                                                                        \
    pid_t *, const char *, const posix_spawn_file_actions_t *, const posix_spawnattr_t *,          \
        char *const *, char *const *
typedef int vp_spawn_function(VP_SPAWN_PARAMETERS);

/* Each has a function vp_hook_NAME, which calls vp_libc.NAME. */
#define VP_HOOKED_FUNCTIONS(X)                                                                     \
    X(int, pthread_create, pthread_t *, const pthread_attr_t *, void *(*)(void *), void *)         \
    X(int, sigaction, int, const struct sigaction *, struct sigaction *)                           \
    X(vp_signal_handler, signal, int, vp_signal_handler)                                           \
    X(int, pthread_sigmask, int, const sigset_t *, sigset_t *)                                     \
    X(int, sigprocmask, int, const sigset_t *, sigset_t *)                                         \
    X(void, exit, int)                                                                             \
    X(void, _exit, int)                                                                            \
    X(int, kill, pid_t, int)                                                                       \
    X(int, raise, int)                                                                             \
    X(int, execve, const char *, char *const *, char *const *)                                     \
    X(int, execv, const char *, char *const *)                                                     \
    X(int, execvp, const char *, char *const *)                                                    \
    X(int, execvpe, const char *, char *const *, char *const *)                                    \
    X(int, fexecve, int, char *const *, char *const *)                                             \
    X(int, execl, const char *, const char *, ...)                                                 \
    X(int, execlp, const char *, const char *, ...)                                                \
    X(int, execle, const char *, const char *, ...)                                                \
    X(int, posix_spawn, VP_SPAWN_PARAMETERS)                                                       \
    X(int, posix_spawnp, VP_SPAWN_PARAMETERS)                                                      \
    X(int, system, const char *)                                                                   \
    X(FILE *, popen, const char *, const char *)                                                   \
    X(pid_t, wait, int *)                                                                          \
    X(pid_t, waitpid, pid_t, int *, int)                                                           \
    X(pid_t, wait3, int *, int, struct rusage *)                                                   \
    X(pid_t, wait4, pid_t, int *, int, struct rusage *)                                            \
    X(int, waitid, idtype_t, id_t, siginfo_t *, int)                                               \
    X(int, prctl, int, ...)                                                                        \
    X(long, syscall, long, ...)                                                                    \
    X(void *, dlsym, void *, const char *)

#define VP_DECLARE_HOOK(result, name, ...) result vp_hook_##name(__VA_ARGS__);
VP_HOOKED_FUNCTIONS(VP_DECLARE_HOOK)

/* The functions themselves. Our code calls these: linked statically, it shares the program's
 * imports. */
#define VP_DECLARE_ORIGINAL(result, name, ...) result (*name)(__VA_ARGS__);
#define VP_LINKED(result, name, ...) name,
typedef struct {
    VP_HOOKED_FUNCTIONS(VP_DECLARE_ORIGINAL)
} vp_libc_functions;
extern vp_libc_functions vp_libc;

typedef struct {
    const char *name;
    void *hook, **original;
} vp_hook;

/* None of these allocates. Their callers keep them from running at once. */
/* Adds one more list, which ends with a zeroed item. False if it was added before. */
bool vp_imports_add(const vp_hook *hooks);
/* Hooks the modules that are new since the last call. Takes the loader's lock. */
void vp_imports_hook(void);
void vp_imports_unhook(void);
/* Adds a list that can be taken out by itself. A free that we miss looks like a leak, so these are
 * also hooked in the modules that define them, and in pointers that were initialised to them. The
 * module that holds the address `spared`, if that is not 0, keeps the originals. */
void vp_imports_hook_allocators(const vp_hook *hooks, uintptr_t spared);
void vp_imports_unhook_allocators(void);
/* Whether the loader was still at work on a module, which was therefore left for later. */
bool vp_imports_are_unfinished(void);

/* Ends the recording and our threads, for a sandbox that would not bear them. */
void vp_end_for_sandbox(void);

/* ---- These differ between libvmprof, which may have threads, and the preloaded library ---- */

void vp_before_fork_handlers(void);
void vp_before_thread_end(void);
/* Passes on what the program has given to syscall(), with its six arguments. */
long vp_make_system_call(long number, const long *words);
