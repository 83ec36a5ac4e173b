/* SIGTERM ends a process with the last of its samples unwritten, and that is how a pool ends its
 * workers. So a recorded process that is about to send one first asks the other to finish writing,
 * and to end itself in that same way. No handler is put on SIGTERM. Safe in a signal handler. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* True if the process has died of it. Otherwise the signal is still to be sent. */
bool vp_terminate_in_order(pid_t pid);
/* For our signal's handler. False if that is not what the signal is. */
bool vp_obey_termination(const siginfo_t *info, const ucontext_t *context);
