/* Runs in the signal handler. */
#include "recorder/linux/interrupt.h"

#include <errno.h>
#include <ucontext.h>

#include "recorder/hooks/imports.h"

vp_interrupts_state vp_interrupts;

static void pass_to_program(int signal, siginfo_t *info, ucontext_t *context) {
    struct sigaction action = *vp_program_action(signal);
    if (!vp_has_handler(&action))
        return;
    if (action.sa_flags & SA_RESETHAND)
        vp_program_action(signal)->sa_handler = SIG_DFL;
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&action.sa_mask, signal);
    sigorset(&action.sa_mask, &action.sa_mask, &context->uc_sigmask);
    vp_libc.pthread_sigmask(SIG_SETMASK, &action.sa_mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(signal, info, context);
    else
        action.sa_handler(signal);
}

void vp_handle_signal(int signal, siginfo_t *info, void *context) {
    vp_interrupt interrupt = {.context = context};
    uint64_t value = (uintptr_t)info->si_value.sival_ptr;
    if (info->si_code == SI_TIMER && value >> 32 == VP_TIMER_MARK) {
        interrupt.token = (uint32_t)value;
    } else if (info->si_code == POLL_IN) {
        interrupt.from_perf = true;
    } else if (info->si_code == SI_QUEUE && value >> 32 == VP_TIMER_MARK) {
        interrupt.from_perf = interrupt.from_pause = true;
        interrupt.periods = (uint32_t)value;
    } else {
        pass_to_program(signal, info, context);
        return;
    }
    int saved_errno = errno;
    vp_on_interrupt(&interrupt);
    errno = saved_errno;
}
