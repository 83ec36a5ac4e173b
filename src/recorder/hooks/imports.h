/* Stands between the program and a few functions of the C library, by changing the addresses that
 * its modules have imported. This works however we were loaded, and can be undone. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <sys/wait.h>

typedef void (*vp_signal_handler)(int);

/* Each has a function vp_hook_NAME, which calls vp_libc.NAME. */
#define VP_HOOKED_FUNCTIONS(X)                                                                     \
    X(int, pthread_create, pthread_t *, const pthread_attr_t *, void *(*)(void *), void *)         \
    X(int, sigaction, int, const struct sigaction *, struct sigaction *)                           \
    X(vp_signal_handler, signal, int, vp_signal_handler)                                           \
    X(int, pthread_sigmask, int, const sigset_t *, sigset_t *)                                     \
    X(int, sigprocmask, int, const sigset_t *, sigset_t *)                                         \
    X(void, _exit, int)                                                                            \
    X(int, kill, pid_t, int)                                                                       \
    X(int, raise, int)                                                                             \
    X(int, execve, const char *, char *const *, char *const *)                                     \
    X(int, execv, const char *, char *const *)                                                     \
    X(int, execvp, const char *, char *const *)                                                    \
    X(pid_t, wait, int *)                                                                          \
    X(pid_t, waitpid, pid_t, int *, int)                                                           \
    X(pid_t, wait3, int *, int, struct rusage *)                                                   \
    X(pid_t, wait4, pid_t, int *, int, struct rusage *)                                            \
    X(int, waitid, idtype_t, id_t, siginfo_t *, int)                                               \
    X(int, unshare, int)                                                                           \
    X(int, setns, int, int)                                                                        \
    X(int, setuid, uid_t)                                                                          \
    X(int, seteuid, uid_t)                                                                         \
    X(int, setreuid, uid_t, uid_t)                                                                 \
    X(int, setresuid, uid_t, uid_t, uid_t)                                                         \
    X(int, setgid, gid_t)                                                                          \
    X(int, setegid, gid_t)                                                                         \
    X(int, setregid, gid_t, gid_t)                                                                 \
    X(int, setresgid, gid_t, gid_t, gid_t)                                                         \
    X(int, setgroups, size_t, const gid_t *)                                                       \
    X(int, initgroups, const char *, gid_t)                                                        \
    X(int, prctl, int, ...)                                                                        \
    X(long, syscall, long, ...)                                                                    \
    X(int, dlclose, void *)                                                                        \
    X(FILE *, fopen, const char *, const char *)

/* The same, for those that not every C library has. They are looked up by name. */
#define VP_HOOKED_IF_THERE(X)                                                                      \
    X(int, fstatat64, int, const char *, void *, int)                                              \
    X(int, __fxstatat64, int, int, const char *, void *, int)

#define VP_DECLARE_HOOK(result, name, ...) result vp_hook_##name(__VA_ARGS__);
VP_HOOKED_FUNCTIONS(VP_DECLARE_HOOK)
VP_HOOKED_IF_THERE(VP_DECLARE_HOOK)

/* The functions themselves. Our code calls these: linked statically, it shares the program's
 * imports. */
#define VP_DECLARE_ORIGINAL(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
    VP_HOOKED_FUNCTIONS(VP_DECLARE_ORIGINAL)
    VP_HOOKED_IF_THERE(VP_DECLARE_ORIGINAL)
} vp_libc_functions;
extern vp_libc_functions vp_libc;

/* Once, before the others. */
void vp_imports_prepare(void);
/* Hooks the modules that are new since the last call. Takes the loader's lock. */
void vp_imports_hook(void);
void vp_imports_unhook(void);
