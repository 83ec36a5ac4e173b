/* Pauses single threads of other processes, with ptrace. We are a thread's tracer only from the
 * request until it is resumed: a lasting tracer would delay each of its signals, and have ignored
 * ones interrupt its calls. If we die meanwhile, the kernel resumes it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

typedef struct {
    uint64_t tid;
    bool has_ended; /* it did so before it could pause, so there is nothing to read or resume */
    bool may_have_waited; /* it is returning from a system call that can sleep */
    bool will_restart;    /* it is in a call that a signal would end with EINTR */
    ucontext_t context;
    int signal; /* one that it was about to get, and must still get */
} vp_paused_thread;

/* Asks the scheduler to run us promptly, since a paused thread waits for as long as we do. */
void vp_pause_prepare(void);
/* The thread will pause when it next has a CPU, and we then get SIGCHLD. Sets errno. */
bool vp_pause_request(uint64_t tid);
/* Gives one of those threads if it has paused. Never waits. */
bool vp_pause_take(vp_paused_thread *thread);
/* Whether any thread has yet to pause, or to be seen to end. */
bool vp_pause_is_pending(void);
/* Has it take a signal with this value as it resumes, unless that would cut a call short. */
void vp_pause_signal(const vp_paused_thread *thread, uint32_t pid, int signal, uint64_t value);
void vp_pause_resume(const vp_paused_thread *thread);
/* Whether this process may use ptrace at all. */
bool vp_pause_is_allowed(void);
/* Whether a call that a pause interrupts is always restarted. */
bool vp_pause_spares_calls(void);
