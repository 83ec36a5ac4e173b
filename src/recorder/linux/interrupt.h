/* What setting up the clocks, sharing their signal and handling it have in common. */
#pragma once

#include <signal.h>

#include "recorder/clock.h"

/* Ignored by default, so one that arrives after exec, or after the program has reset every
 * handler, harms nothing. It does not queue up, debuggers pass it on, and few programs use it. */
#define VP_SIGNAL SIGURG

/* Marks a timer's signal as ours; the token is in the low half. */
#define VP_TIMER_MARK 0x766d7072ULL
enum { VP_MAX_FAST_FD = 1 << 15 };

typedef struct {
    uint64_t period_ns, tick_ns;
    _Atomic uint32_t token_of_fd[VP_MAX_FAST_FD];
    /* What the program has asked for the signal. A change fills the other one and turns to it. */
    struct sigaction program_actions[2];
    atomic_uint program_turn;
} vp_interrupts_state;

extern vp_interrupts_state vp_interrupts;

static inline struct sigaction *vp_program_action(void) {
    return &vp_interrupts.program_actions[atomic_load(&vp_interrupts.program_turn) % 2];
}

static inline bool vp_has_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

void vp_handle_signal(int signal, siginfo_t *info, void *context);

/* The program goes on seeing its own disposition and mask for the signal, and gets those that are
 * not ours. */
bool vp_signal_take(void);
void vp_signal_give_back(void);
bool vp_signal_is_ours(void);
