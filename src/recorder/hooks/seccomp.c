/* A seccomp filter may kill its process for a system call of ours. So each one is read before it is
 * set, and whatever it would punish is given up. */
#include "platform/linux/seccomp.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "recorder/hooks.h"
#include "recorder/hooks/blocking.h"
#include "recorder/recorder.h"
#include "recorder/session.h"

/* No sample can be taken without these. */
static const long SAMPLING[] = {SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_clock_gettime, SYS_gettid,
                                SYS_getpid,       SYS_timer_settime,  SYS_getrusage};
/* The hooks make these, and can do without. */
static const long HOOKS[] = {SYS_timer_create, SYS_timer_delete, SYS_futex,
                             SYS_rt_sigaction, SYS_mprotect,     SYS_munmap,
                             SYS_prctl,        SYS_newfstatat,   SYS_openat,
                             SYS_close,        SYS_getdents64,   SYS_get_robust_list};
/* A new process makes these to join the run. */
static const long JOINING[] = {SYS_socket,       SYS_connect,   SYS_getsockopt, SYS_sendmsg,
                               SYS_memfd_create, SYS_ftruncate, SYS_fcntl,      SYS_mmap,
                               SYS_prlimit64,    SYS_uname,     SYS_getppid,    SYS_clock_getres};

/* As struct sock_fprog. */
typedef struct {
    unsigned short length;
    const vp_bpf_instruction *instructions;
} filter;

static vp_call_verdict worst_of(const filter *rules, const long *calls, size_t count) {
    vp_call_verdict worst = VP_CALL_ALLOWED;
    for (size_t i = 0; i < count; i++) {
        vp_call_verdict verdict = vp_seccomp_verdict(rules->instructions, rules->length, calls[i]);
        worst = VP_MAX(worst, verdict);
    }
    return worst;
}

static bool is_readable(const void *start, size_t size) {
    for (size_t at = 0; at < size; at += VP_PAGE)
        if (!vp_memory_probe((uintptr_t)start + at))
            return false;
    return size && vp_memory_probe((uintptr_t)start + size - 1);
}

/* The exec hooks leave the run's variable out from now on. This covers the calls that they miss. */
static void keep_children_out(void) {
    char *value = getenv(VP_RECORD_VARIABLE);
    if (value)
        *value = 0;
    if (!atomic_exchange(&vp_session.cannot_join, true))
        vp_session_retain_hooks();
}

/* `rules` is NULL for the strict mode, which allows next to nothing. */
static void before_filter(const filter *rules) {
    /* Libraries ask what the kernel can do by giving it a filter that it must refuse. */
    if (rules && !(is_readable(rules, sizeof *rules) &&
                   is_readable(rules->instructions, rules->length * sizeof *rules->instructions)))
        return;
    int saved_errno = errno;
    bool can_sample = rules && worst_of(rules, SAMPLING, VP_COUNT(SAMPLING)) == VP_CALL_ALLOWED &&
                      worst_of(rules, HOOKS, VP_COUNT(HOOKS)) != VP_CALL_HARMS;
    bool can_join = can_sample && worst_of(rules, JOINING, VP_COUNT(JOINING)) == VP_CALL_ALLOWED;
    if (rules && worst_of(rules, &(long){SYS_process_vm_readv}, 1) == VP_CALL_HARMS)
        atomic_store(&vp_copying_is_fatal, true);
    if (!can_sample || vp_own_thread_count())
        vp_end_for_sandbox();
    if (!can_join && (vp_is_recording_process() || !vmprof_is_enabled())) {
        vp_lock_take(&vp_session_lock);
        keep_children_out();
        vp_lock_release(&vp_session_lock);
    }
    errno = saved_errno;
}

void vp_end_for_sandbox(void) {
    vp_error ignored;
    if (vp_is_recording_process())
        vmprof_add_caveat("A process set up a sandbox that forbids our system calls, so its "
                          "recording ended there.");
    vp_on_last_thread_end();
    if (!vp_is_recording_process())
        return;
    vp_lock_take(&vp_session_lock);
    if (vp_is_recording_process()) {
        vp_session_stop(VP_ENDING_STOPPED, vp_session.settings.flags & VP_OWNS_COLLECTOR, &ignored);
        vp_session.ended_unasked = true;
    }
    vp_lock_release(&vp_session_lock);
}

/* As the C library does, it takes all the arguments that there could be. */
#define TAKE_ARGUMENTS(words, last_named)                                                          \
    va_list rest;                                                                                  \
    va_start(rest, last_named);                                                                    \
    for (size_t i = 0; i < sizeof(words) / sizeof *(words); i++)                                   \
        (words)[i] = va_arg(rest, long);                                                           \
    va_end(rest)

static void before_prctl(long option, const long *words) {
    enum { STRICT = 1 };
    if ((int)option == PR_SET_SECCOMP && ((int)words[0] == STRICT || words[1]))
        before_filter((int)words[0] == STRICT ? NULL : (const filter *)words[1]);
}

__attribute__((no_sanitize_address)) int vp_hook_prctl(int option, ...) {
    long words[4];
    TAKE_ARGUMENTS(words, option);
    before_prctl(option, words);
    return vp_libc.prctl(option, words[0], words[1], words[2], words[3]);
}

__attribute__((no_sanitize_address)) long vp_hook_syscall(long number, ...) {
    enum { STRICT, FILTER };
    long words[6];
    TAKE_ARGUMENTS(words, number);
    if (number == SYS_futex)
        return vp_call_futex(words);
    if (number == SYS_prctl)
        before_prctl(words[0], words + 1);
    else if (number == SYS_seccomp && (int)words[0] == STRICT && !(int)words[1])
        before_filter(NULL);
    else if (number == SYS_seccomp && (int)words[0] == FILTER && words[2])
        before_filter((const filter *)words[2]);
    return vp_make_system_call(number, words);
}
