/* Runs in the signal handler. */
/* A child that is killed cannot say so itself, but whoever waits for it learns of it. */
#include "recorder/hooks.h"
#include "recorder/hooks/blocking.h"
#include "recorder/linux/call_timer.h"

static pid_t note_status(pid_t child, int status, int *reported) {
    if (child > 0 && reported)
        *reported = status;
    if (child > 0 && WIFSIGNALED(status))
        vp_on_child_killed((uint32_t)child, WTERMSIG(status));
    return child;
}

pid_t vp_hook_waitpid(pid_t pid, int *reported, int options) {
    int status = 0;
    bool is_timed = vp_call_begin(VP_TIMED_WAIT4);
    pid_t child = vp_libc.waitpid(pid, &status, options);
    if (is_timed)
        vp_call_end(VP_TIMED_WAIT4, (const void *)vp_libc.waitpid, 0);
    return note_status(child, status, reported);
}

pid_t vp_hook_wait(int *reported) {
    return vp_hook_waitpid(-1, reported, 0);
}

pid_t vp_hook_wait3(int *reported, int options, struct rusage *usage) {
    return vp_hook_wait4(-1, reported, options, usage);
}

pid_t vp_hook_wait4(pid_t pid, int *reported, int options, struct rusage *usage) {
    int status = 0;
    bool is_timed = vp_call_begin(VP_TIMED_WAIT4);
    pid_t child = vp_libc.wait4(pid, &status, options, usage);
    if (is_timed)
        vp_call_end(VP_TIMED_WAIT4, (const void *)vp_libc.wait4, 0);
    return note_status(child, status, reported);
}

int vp_hook_waitid(idtype_t kind, id_t id, siginfo_t *info, int options) {
    int failure = vp_libc.waitid(kind, id, info, options);
    if (!failure && info && info->si_pid &&
        (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        vp_on_child_killed((uint32_t)info->si_pid, info->si_status);
    return failure;
}
