/* Hides our threads from the program, in a process that has any: one whose collector runs on a
 * thread, or that listens for `vmprof attach`. The preloaded library has none of this. */
#include "recorder/hooks/own_threads.h"

#include <dlfcn.h>
#include <grp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/linux/proc.h"
#include "recorder/api.h"
#include "recorder/attach_listener.h"
#include "recorder/hooks.h"
#include "recorder/hooks/imports.h"
#include "recorder/recorder.h"
#include "recorder/session.h"

#define OWN_THREAD_FUNCTIONS(X)                                                                    \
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
    X(int, dlclose, void *) X(FILE *, fopen, const char *, const char *)

/* Not every C library has these. */
int optional_fstatat64(int, const char *, void *, int) __asm__("fstatat64")
    __attribute__((weak, visibility("default")));
int optional_fxstatat64(int, int, const char *, void *, int) __asm__("__fxstatat64")
    __attribute__((weak, visibility("default")));

OWN_THREAD_FUNCTIONS(VP_DECLARE_HOOK)

static struct {
    OWN_THREAD_FUNCTIONS(VP_DECLARE_ORIGINAL)
    int (*fstatat64)(int, const char *, void *, int);
    int (*fxstatat64)(int, int, const char *, void *, int);
} libc = {OWN_THREAD_FUNCTIONS(VP_LINKED) optional_fstatat64, optional_fxstatat64};

static uint64_t collector_thread(void) {
    /* A forked child may have only its parent's number. */
    uint64_t tid = atomic_load(&vp_helper_tid);
    return tid && vp_thread_cpu_ns(tid) ? tid : 0;
}

size_t vp_own_thread_count(void) {
    return (collector_thread() != 0) + (vp_listener_thread() != 0) +
           (vp_listener_socket_thread() != 0);
}

bool vp_thread_is_ours(uint64_t tid) {
    return tid == collector_thread() || tid == vp_listener_thread() ||
           tid == vp_listener_socket_thread();
}

/* ---- Calls that our threads would make fail. They end before one, and begin anew after it. ----
 */

#define ALONE_IF(condition, call)                                                                  \
    vp_suspension suspension = (condition) ? vp_suspend_own_threads() : (vp_suspension){0};        \
    int result = libc.call;                                                                        \
    vp_resume_own_threads(suspension);                                                             \
    return result

int vp_hook_unshare(int flags) {
    ALONE_IF(flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM), unshare(flags));
}

int vp_hook_setns(int fd, int kind) {
    ALONE_IF(!kind || kind & (CLONE_NEWUSER | CLONE_NEWNS | VP_CLONE_NEWTIME), setns(fd, kind));
}

/* The first 32, among which are the rights to change user and group. 0 is the calling thread. */
static uint32_t capabilities_of(uint64_t tid) {
    enum { VERSION_3 = 0x20080522 };
    struct {
        uint32_t effective, permitted, inheritable;
    } sets[2] = {0};
    syscall(SYS_capget, (uint32_t[]){VERSION_3, (uint32_t)tid}, sets);
    return sets[0].effective;
}

/* The C library has every thread make these calls, and aborts if their results differ. They do once
 * the program has changed its own thread's capabilities, or has kept them as it changed its user.
 */
static bool has_other_rights(void) {
    uint64_t collector = collector_thread(), listener = vp_listener_thread();
    return (collector && capabilities_of(collector) != capabilities_of(0)) ||
           (listener && capabilities_of(listener) != capabilities_of(0));
}

int vp_hook_setuid(uid_t user) {
    ALONE_IF(has_other_rights(), setuid(user));
}

int vp_hook_seteuid(uid_t effective) {
    ALONE_IF(has_other_rights(), seteuid(effective));
}

int vp_hook_setreuid(uid_t real, uid_t effective) {
    ALONE_IF(has_other_rights(), setreuid(real, effective));
}

int vp_hook_setresuid(uid_t real, uid_t effective, uid_t saved) {
    ALONE_IF(has_other_rights(), setresuid(real, effective, saved));
}

int vp_hook_setgid(gid_t group) {
    ALONE_IF(has_other_rights(), setgid(group));
}

int vp_hook_setegid(gid_t effective) {
    ALONE_IF(has_other_rights(), setegid(effective));
}

int vp_hook_setregid(gid_t real, gid_t effective) {
    ALONE_IF(has_other_rights(), setregid(real, effective));
}

int vp_hook_setresgid(gid_t real, gid_t effective, gid_t saved) {
    ALONE_IF(has_other_rights(), setresgid(real, effective, saved));
}

int vp_hook_setgroups(size_t count, const gid_t *groups) {
    ALONE_IF(has_other_rights(), setgroups(count, groups));
}

int vp_hook_initgroups(const char *user, gid_t group) {
    ALONE_IF(has_other_rights(), initgroups(user, group));
}

/* The process is to end with its main thread, unless it has others, and the listener's would never
 * end. */
void vp_before_thread_end(void) {
    if (vp_listener_thread() && vp_thread_id() == vp_main_thread_id())
        vp_listener_close();
}

long vp_make_system_call(long number, const long *words) {
    if (number == SYS_unshare)
        return vp_hook_unshare((int)words[0]);
    if (number == SYS_setns)
        return vp_hook_setns((int)words[0], (int)words[1]);
    if (number == SYS_exit && vp_own_thread_count()) {
        vp_before_thread_end();
        vp_on_thread_end();
    }
    return vp_libc.syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* ---- Programs that count their threads ---- */

/* A copy of the status line without our threads, or NULL. */
static FILE *without_our_threads(FILE *status, int ours) {
    enum { LONGEST_LINE = 2048 };
    char line[LONGEST_LINE];
    const char *field =
        fgets(line, sizeof line, status) ? vp_proc_stat_field(line, VP_STAT_THREADS) : "";
    FILE *copy = *field ? fmemopen(NULL, LONGEST_LINE, "w+") : NULL;
    if (copy) {
        char *rest;
        long threads = strtol(field, &rest, 10);
        fprintf(copy, "%.*s%ld%s", (int)(field - line), line, threads - ours, rest);
    }
    return copy;
}

/* CPython, for one, reads its number of threads here, to warn that a fork is unsafe. */
FILE *vp_hook_fopen(const char *path, const char *mode) {
    FILE *file = libc.fopen(path, mode);
    if (!file || strcmp(path, "/proc/self/stat") != 0)
        return file;
    FILE *copy = without_our_threads(file, (int)vp_own_thread_count());
    if (copy) {
        fclose(file);
        file = copy;
    }
    fseek(file, 0, SEEK_SET);
    return file;
}

/* By this Chromium makes sure that it has one thread, before it forks or sets up its sandbox. */
static void before_stat(const char *path) {
    if (path && !strcmp(path, "self/task/") && vp_own_thread_count())
        vp_end_for_sandbox();
}

static int hook_fstatat64(int folder, const char *path, void *facts, int flags) {
    before_stat(path);
    return libc.fstatat64(folder, path, facts, flags);
}

static int hook_fxstatat64(int version, int folder, const char *path, void *facts, int flags) {
    before_stat(path);
    return libc.fxstatat64(version, folder, path, facts, flags);
}

/* ---- What else a collector on a thread needs ---- */

int vp_hook_dlclose(void *library) {
    vp_modules_resolve_names();
    return libc.dlclose(library);
}

/* It starts in a fork handler and then allocates. An allocator registers its own handlers at its
 * first use, and ours must come after them. */
void vp_before_fork_handlers(void) {
    void *volatile first_use = malloc(1);
    free(first_use);
}

void vp_hide_own_threads(void) {
#define ROW(result, name, ...) {#name, (void *)vp_hook_##name, (void **)&libc.name},
    static const vp_hook hooks[] = {
        {"fopen64", (void *)vp_hook_fopen, (void **)&libc.fopen},
        {"fstatat64", (void *)hook_fstatat64, (void **)&libc.fstatat64},
        {"__fxstatat64", (void *)hook_fxstatat64, (void **)&libc.fxstatat64},
        OWN_THREAD_FUNCTIONS(ROW){0}};
    vp_lock_take(&vp_loader_lock);
    if (vp_imports_add(hooks))
        vp_hooks_install();
    vp_lock_release(&vp_loader_lock);
}
