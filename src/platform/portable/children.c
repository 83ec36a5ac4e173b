#include "platform/posix/children.h"

#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

#include "platform/posix/time.h"

static siginfo_t arrived;

static void note(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context;
    arrived = *info;
}

/* macOS has no sigtimedwait(). Between two waits the BSDs drop signals that are ignored by default,
 * SIGCHLD among them, so a wait is kept short. */
int vp_await_signal(const sigset_t *set, siginfo_t *info, uint64_t timeout_ns) {
    struct sigaction ours = {.sa_sigaction = note, .sa_flags = SA_SIGINFO | SA_RESTART},
                     before[NSIG];
    bool changed[NSIG];
    sigset_t mask;
    sigfillset(&ours.sa_mask);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int signal = 1; signal < NSIG; signal++) {
        changed[signal] =
            sigismember(set, signal) == 1 && !sigaction(signal, &ours, &before[signal]);
        if (changed[signal])
            sigdelset(&mask, signal);
    }
    arrived.si_signo = 0;
    struct timespec timeout = vp_timespec(VP_MIN(timeout_ns, 20 * VP_MILLISECOND));
    pselect(0, NULL, NULL, NULL, &timeout, &mask);
    /* SIGCONT keeps the handler: if one were dropped, the command would stay stopped. */
    for (int signal = 1; signal < NSIG; signal++)
        if (changed[signal] && signal != SIGCONT)
            sigaction(signal, &before[signal], NULL);
    *info = arrived;
    return arrived.si_signo;
}

bool vp_signal_was_sent(const siginfo_t *info) {
    return info->si_pid != 0;
}

/* POSIX has no way to: the command outlives a launcher that is killed. */
void vp_signal_when_orphaned(pid_t parent, int signal) {
    (void)parent, (void)signal;
}

void vp_set_process_name(const char *name) {
    (void)name;
}

/* FreeBSD's /dev/fd lists only the standard streams. */
bool vp_list_descriptors(vp_descriptors *descriptors) {
    (void)descriptors;
    return false;
}

bool vp_process_has_closed(pid_t pid, int fd,
                           int *hint) { /* NOLINT(readability-non-const-parameter) */
    (void)pid, (void)fd, (void)hint;
    return false;
}

void vp_forgo_core_file(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}
