/* Runs in the signal handler. */
/* Shares a signal with the program.
 *
 * A signal that is sent to a thread is dropped if one of its number is pending there already. So a
 * program that signals its own threads, as Go does with SIGURG, could lose one to ours. The clocks
 * therefore use whichever of two signals the program has less use for, and change over when that
 * changes. Hardly any program sends SIGWINCH to a thread, and one that is sent to the whole process
 * waits in another queue than ours. */
#include <errno.h>
#include <string.h>

#include "recorder/hooks.h"
#include "recorder/hooks/imports.h"
#include "recorder/linux/interrupt.h"
#include "recorder/lock.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/session.h"

static vp_lock changing;

static int other_than(int signal) {
    return signal == SIGURG ? SIGWINCH : SIGURG;
}

static int install_handler(int signal) {
    const struct sigaction *program = vp_program_action(signal);
    /* Ours never interrupt a call, so whether calls restart is the program's choice. */
    int restart = vp_has_handler(program) ? program->sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction ours = {.sa_sigaction = vp_handle_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    /* No other handler may run, or jump away, in the middle of a sample. That includes the one for
     * pthread_cancel(), whose signal sigfillset() leaves out. */
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    return vp_libc.sigaction(signal, &ours, NULL);
}

static void note_action(int signal, const struct sigaction *action) {
    vp_disposition *disposition = vp_disposition_of(signal);
    unsigned turn = atomic_load(&disposition->turn) + 1;
    disposition->actions[turn % 2] = *action;
    atomic_store(&disposition->turn, turn);
}

/* Notes what the kernel has for the signal. False if that is our handler. */
static bool note_true_action(int signal) {
    struct sigaction action;
    if (vp_libc.sigaction(signal, NULL, &action) || action.sa_sigaction == vp_handle_signal)
        return false;
    note_action(signal, &action);
    return true;
}

typedef enum { UNUSED, HANDLED, IGNORED, SENT_TO_THREADS, BLOCKED } signal_use;

/* From the least harm in sharing it to the most. */
static signal_use use_of(int signal) {
    const struct sigaction *action = vp_program_action(signal);
    if (atomic_load(&vp_disposition_of(signal)->blocked))
        return BLOCKED;
    if (vp_has_handler(action))
        return signal == SIGURG ? SENT_TO_THREADS : HANDLED;
    return action->sa_handler == SIG_IGN ? IGNORED : UNUSED;
}

static int less_used(int preferred) {
    note_true_action(other_than(preferred));
    return use_of(other_than(preferred)) < use_of(preferred) ? other_than(preferred) : preferred;
}

/* Nobody blocks these three together but by blocking every signal, with ours among them. */
static bool is_blanket(const sigset_t *set) {
    return sigismember(set, SIGPWR) && sigismember(set, SIGVTALRM) && sigismember(set, SIGXCPU);
}

/* Returns whether the set blocks the signal by name, for the first time. */
static bool note_blocked(int signal, const sigset_t *set) {
    return sigismember(set, signal) && !is_blanket(set) &&
           !atomic_exchange(&vp_disposition_of(signal)->blocked, true);
}

bool vp_signal_take(void) {
    sigset_t mask;
    vp_lock_release(&changing); /* a fork may have left it held */
    /* The child of a fork goes on with its parent's. */
    int signal = atomic_load(&vp_interrupts.signal);
    if (!signal) {
        vp_libc.pthread_sigmask(SIG_BLOCK, NULL, &mask);
        note_blocked(SIGURG, &mask);
        note_blocked(SIGWINCH, &mask);
        note_true_action(SIGURG);
        signal = less_used(SIGURG);
        if (install_handler(signal))
            return false;
    }
    atomic_store(&vp_interrupts.signal, signal);
    atomic_store(&vp_recorder->shared.header->signal, signal);
    return true;
}

static void restore_action(int signal) {
    if (note_true_action(signal))
        return;
    /* Ignoring a signal discards those of ours that are still pending. */
    vp_libc.sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    vp_libc.sigaction(signal, vp_program_action(signal), NULL);
}

void vp_signal_give_back(void) {
    int signal = atomic_exchange(&vp_interrupts.signal, 0);
    if (signal)
        restore_action(signal);
}

/* Needs a read section and the lock. */
static void use_better_signal(int before) {
    vp_shared_header *header = vp_recorder->shared.header;
    int signal = less_used(before);
    install_handler(signal);
    if (signal == before)
        return;
    atomic_store(&vp_interrupts.signal, signal);
    atomic_store(&header->signal, signal);
    for (vp_thread_slot *thread = NULL; (thread = vp_threads_next(thread));)
        if (atomic_load(&thread->clock.timer) && vp_clock_create_timer(&thread->clock))
            vp_clock_rearm(&thread->clock, true);
    /* The perf clocks are the collector's, and it changes them over first thing. */
    if (atomic_load(&header->perf_clocks) && !vp_thread_is_ours(vp_thread_id()))
        vp_ask_collector(VP_SECOND);
    restore_action(before);
}

/* Notes the program's new `action` for the signal, if there is one, and weighs the choice anew.
 * False if the signal is not, or no longer, the one in use. */
static bool reconsider(int signal, const struct sigaction *action, struct sigaction *before) {
    int saved_errno = errno;
    vp_read_section section;
    if (signal != atomic_load(&vp_interrupts.signal) || !vp_read_section_enter(&section))
        return false;
    vp_lock_take(&changing);
    bool in_use = signal == atomic_load(&vp_interrupts.signal);
    if (in_use) {
        note_true_action(signal);
        struct sigaction previous = *vp_program_action(signal);
        if (action && action->sa_sigaction != vp_handle_signal)
            note_action(signal, action);
        use_better_signal(signal);
        if (before)
            *before = previous;
    }
    vp_lock_release(&changing);
    vp_read_section_leave(&section);
    errno = saved_errno;
    return in_use;
}

void vp_signal_retake(void) {
    struct sigaction now;
    int signal = atomic_load(&vp_interrupts.signal);
    if (signal && !vp_libc.sigaction(signal, NULL, &now) && now.sa_sigaction != vp_handle_signal)
        reconsider(signal, NULL, NULL);
}

static int signal_if_ignored(void) {
    int signal = atomic_load(&vp_interrupts.signal);
    return signal && vp_program_action(signal)->sa_handler == SIG_IGN ? signal : 0;
}

void vp_signal_before_exec(void) {
    if (signal_if_ignored())
        restore_action(signal_if_ignored());
}

void vp_signal_after_exec(void) {
    if (signal_if_ignored())
        install_handler(signal_if_ignored());
}

int vp_hook_sigaction(int signal, const struct sigaction *action, struct sigaction *before) {
    if (reconsider(signal, action, before))
        return 0;
    int failure = vp_libc.sigaction(signal, action, before);
    /* The child of a vfork has our handler too, and must not see it. */
    if (!failure && before && before->sa_sigaction == vp_handle_signal)
        *before = *vp_program_action(signal);
    return failure;
}

vp_signal_handler vp_hook_signal(int signal, vp_signal_handler handler) {
    if (signal != atomic_load(&vp_interrupts.signal))
        return vp_libc.signal(signal, handler);
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, before;
    return vp_hook_sigaction(signal, &action, &before) ? SIG_ERR : before.sa_handler;
}

/* A blanket mask leaves our signal out, unless the program uses it. Otherwise such threads would
 * go unseen, and sigwait() would hand them a signal that they never expected. */
int vp_hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *before) {
    bool blocks = set && how != SIG_UNBLOCK;
    int signal = atomic_load(&vp_interrupts.signal);
    if (signal && blocks) {
        note_blocked(other_than(signal), set);
        if (note_blocked(signal, set) && reconsider(signal, NULL, NULL))
            signal = atomic_load(&vp_interrupts.signal);
    }
    bool ours = signal && !vp_has_handler(vp_program_action(signal));
    sigset_t narrowed;
    if (ours && blocks && is_blanket(set)) {
        narrowed = *set;
        sigdelset(&narrowed, signal);
        set = &narrowed;
    }
    int failure = vp_libc.pthread_sigmask(how, set, before);
    if (ours && !failure && before && is_blanket(before))
        sigaddset(before, signal);
    return failure;
}

int vp_hook_sigprocmask(int how, const sigset_t *set, sigset_t *before) {
    int failure = vp_hook_pthread_sigmask(how, set, before);
    if (failure)
        errno = failure;
    return failure ? -1 : 0;
}
