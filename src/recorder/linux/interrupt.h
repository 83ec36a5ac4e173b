/* What setting up the clocks, sharing their signal and handling it have in common. */
#pragma once

#include <signal.h>

#include "recorder/clock.h"

/* Marks a signal as ours. The low half has a timer's token, or the periods of a pause. */
#define VP_TIMER_MARK 0x766d7072ULL

/* What the program has asked for a signal. A change fills the other one and turns to it. */
typedef struct {
    struct sigaction actions[2];
    atomic_uint turn;
    atomic_bool blocked; /* some thread has blocked it by name, and may be waiting for it */
} vp_disposition;

typedef struct {
    _Atomic uint64_t period_ns;
    uint64_t tick_ns;
    bool no_timer;
    /* SIGURG, or else SIGWINCH; 0 between recordings. Both are ignored by default, so one that
     * arrives after exec, or after the program has reset every handler, harms nothing. They do not
     * queue up, and debuggers pass them on. */
    atomic_int signal;
    vp_disposition urgent, window;
} vp_interrupts_state;

extern vp_interrupts_state vp_interrupts;

static inline vp_disposition *vp_disposition_of(int signal) {
    return signal == SIGURG ? &vp_interrupts.urgent : &vp_interrupts.window;
}

static inline struct sigaction *vp_program_action(int signal) {
    vp_disposition *disposition = vp_disposition_of(signal);
    return &disposition->actions[atomic_load(&disposition->turn) % 2];
}

static inline bool vp_has_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

void vp_handle_signal(int signal, siginfo_t *info, void *context);

/* Gives the clock a timer that sends the signal now in use, in place of any that it had. Safe in a
 * signal handler. */
bool vp_clock_create_timer(vp_clock *clock);

/* Takes the signal that the program has less use for. The program goes on seeing its own
 * disposition and mask for it, and gets those that are not ours. */
bool vp_signal_take(void);
void vp_signal_give_back(void);
/* For a disposition that was changed behind the hooks' back. */
void vp_signal_retake(void);
/* An exec keeps a signal ignored, but resets one that has a handler, as ours has. So if the program
 * ignores ours, it is ignored in truth from the first of these to the second. */
void vp_signal_before_exec(void);
void vp_signal_after_exec(void);
/* The ticks that the thread has had so far are not for any sample to stand for. */
void vp_clock_skip_past(vp_clock *clock);
