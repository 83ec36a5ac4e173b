/* What each system does in its own way for launch.c. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes one of these signals, which are blocked. Gives 0 if none came; it may do so early. */
int vp_await_signal(const sigset_t *set, siginfo_t *info, uint64_t timeout_ns);
/* Whether a process sent it, so that `si_pid` names one. */
bool vp_signal_was_sent(const siginfo_t *info);
/* In a child: be killed when the parent ends. */
void vp_die_with(pid_t parent);
/* In the witness: close all but the standard input. */
void vp_become_witness(void);
void vp_forgo_core_file(void);
