/* A sandbox may kill its process for a system call of ours, or refuse one with a second thread. So
 * the recording ends as one is set up. These stand in for calls that handlers make too. */
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "recorder/hooks.h"
#include "recorder/hooks/imports.h"

enum { MOST_ARGUMENTS = 6 };

/* As the C library does, it takes all the arguments that there could be. */
#define TAKE_ARGUMENTS(words, last_named)                                                          \
    va_list rest;                                                                                  \
    va_start(rest, last_named);                                                                    \
    for (size_t i = 0; i < sizeof(words) / sizeof *(words); i++)                                   \
        (words)[i] = va_arg(rest, long);                                                           \
    va_end(rest)

/* Libraries ask what the kernel can do by leaving out the filter. */
__attribute__((no_sanitize_address)) int vp_hook_prctl(int option, ...) {
    enum { STRICT = 1 };
    long words[4];
    TAKE_ARGUMENTS(words, option);
    if (option == PR_SET_SECCOMP && ((int)words[0] == STRICT || words[1]))
        vp_on_sandbox();
    return vp_libc.prctl(option, words[0], words[1], words[2], words[3]);
}

__attribute__((no_sanitize_address)) long vp_hook_syscall(long number, ...) {
    enum { STRICT, FILTER };
    long words[MOST_ARGUMENTS];
    TAKE_ARGUMENTS(words, number);
    if (number == SYS_unshare)
        return vp_hook_unshare((int)words[0]);
    if (number == SYS_setns)
        return vp_hook_setns((int)words[0], (int)words[1]);
    if (number == SYS_seccomp &&
        ((int)words[0] == STRICT ? !(int)words[1] : (int)words[0] == FILTER && words[2]))
        vp_on_sandbox();
    return vp_libc.syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* By this Chromium makes sure that it has one thread, before it forks or sets up its sandbox. */
static void before_stat(const char *path) {
    if (path && !strcmp(path, "self/task/"))
        vp_on_sandbox();
}

int vp_hook_fstatat64(int folder, const char *path, void *facts, int flags) {
    before_stat(path);
    return vp_libc.fstatat64(folder, path, facts, flags);
}

int vp_hook___fxstatat64(int version, int folder, const char *path, void *facts, int flags) {
    before_stat(path);
    return vp_libc.__fxstatat64(version, folder, path, facts, flags);
}
