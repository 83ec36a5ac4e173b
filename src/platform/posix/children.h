/* What each system does in its own way for launch.c. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/array.h"

/* Takes one of these signals, which are blocked. Gives 0 if none came; it may do so early. */
int vp_await_signal(const sigset_t *set, siginfo_t *info, uint64_t timeout_ns);
/* Whether a process sent it, so that `si_pid` names one. */
bool vp_signal_was_sent(const siginfo_t *info);
/* In a child: be sent this signal when the parent ends, where the system can. */
void vp_signal_when_orphaned(pid_t parent, int signal);
void vp_set_process_name(const char *name);
void vp_forgo_core_file(void);
/* Whether a signal has stopped it. A debugger's stop does not count. */
bool vp_process_is_stopped(pid_t pid);

typedef VP_ARRAY(int) vp_descriptors;
/* Appends this process's open descriptors. False if the system does not list them. */
bool vp_list_descriptors(vp_descriptors *descriptors);
/* Closes all others, and puts /dev/null in the place of the standard streams among them. It does
 * not allocate. Only Linux has it. */
void vp_close_descriptors_but(const int *kept, size_t count);
/* Whether the process is known to have no descriptor for the file that is our `fd`. `*hint` is its
 * number for that file when it was last seen. */
bool vp_process_has_closed(pid_t pid, int fd, int *hint);
