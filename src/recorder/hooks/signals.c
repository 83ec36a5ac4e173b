/* Runs in the signal handler. */
#include <errno.h>
#include <string.h>

#include "recorder/hooks.h"
#include "recorder/hooks/imports.h"
#include "recorder/linux/interrupt.h"

static atomic_bool taken;

static int install_handler(void) {
    const struct sigaction *program = vp_program_action();
    /* Ours never interrupt a call, so whether calls restart is the program's choice. */
    int restart = vp_has_handler(program) ? program->sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction ours = {.sa_sigaction = vp_handle_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    /* No other handler may run, or jump away, in the middle of a sample. That includes the one for
     * pthread_cancel(), whose signal sigfillset() leaves out. */
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    return vp_libc.sigaction(VP_SIGNAL, &ours, NULL);
}

bool vp_signal_is_ours(void) {
    struct sigaction now;
    return !vp_libc.sigaction(VP_SIGNAL, NULL, &now) && now.sa_sigaction == vp_handle_signal;
}

bool vp_signal_take(void) {
    if (!vp_signal_is_ours() &&
        (vp_libc.sigaction(VP_SIGNAL, NULL, vp_program_action()) || install_handler()))
        return false;
    atomic_store(&taken, true);
    return true;
}

void vp_signal_give_back(void) {
    atomic_store(&taken, false);
    if (!vp_signal_is_ours())
        return;
    /* Ignoring a signal discards those of ours that are still pending. */
    const struct sigaction ignore = {.sa_handler = SIG_IGN};
    vp_libc.sigaction(VP_SIGNAL, &ignore, NULL);
    vp_libc.sigaction(VP_SIGNAL, vp_program_action(), NULL);
}

int vp_hook_sigaction(int signal, const struct sigaction *action, struct sigaction *before) {
    if (signal != VP_SIGNAL || !atomic_load(&taken) || !vp_is_recording_process())
        return vp_libc.sigaction(signal, action, before);
    struct sigaction previous = *vp_program_action();
    if (action && action->sa_sigaction != vp_handle_signal) {
        unsigned turn = atomic_load(&vp_interrupts.program_turn) + 1;
        vp_interrupts.program_actions[turn % 2] = *action;
        atomic_store(&vp_interrupts.program_turn, turn);
        install_handler();
    }
    if (before)
        *before = previous;
    return 0;
}

vp_signal_handler vp_hook_signal(int signal, vp_signal_handler handler) {
    if (signal != VP_SIGNAL)
        return vp_libc.signal(signal, handler);
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, before;
    return vp_hook_sigaction(signal, &action, &before) ? SIG_ERR : before.sa_handler;
}

/* Nobody blocks these three together but by blocking every signal, with ours among them. */
static bool is_blanket(const sigset_t *set) {
    return sigismember(set, SIGWINCH) && sigismember(set, SIGVTALRM) && sigismember(set, SIGXCPU);
}

/* A blanket mask leaves our signal out, unless the program uses it. Otherwise such threads would
 * go unseen, and sigwait() would hand them a signal that they never expected. */
int vp_hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *before) {
    bool ours = atomic_load(&taken) && !vp_has_handler(vp_program_action());
    sigset_t narrowed;
    if (ours && set && how != SIG_UNBLOCK && is_blanket(set)) {
        narrowed = *set;
        sigdelset(&narrowed, VP_SIGNAL);
        set = &narrowed;
    }
    int failure = vp_libc.pthread_sigmask(how, set, before);
    if (ours && !failure && before && is_blanket(before))
        sigaddset(before, VP_SIGNAL);
    return failure;
}

int vp_hook_sigprocmask(int how, const sigset_t *set, sigset_t *before) {
    int failure = vp_hook_pthread_sigmask(how, set, before);
    if (failure)
        errno = failure;
    return failure ? -1 : 0;
}
