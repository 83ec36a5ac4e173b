#include "platform/linux/pause.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform/linux/seccomp.h"

typedef struct user_regs_struct registers;

static size_t pending; /* the threads whose tracer we are */

static bool transfer(bool to_thread, pid_t tid, registers *values) {
    return !ptrace(to_thread ? PTRACE_SETREGSET : PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS,
                   &(struct iovec){values, sizeof *values});
}

#ifdef __x86_64__

static void fill_context(ucontext_t *context, const registers *from) {
    const unsigned long long values[] = {
        [REG_R8] = from->r8,   [REG_R9] = from->r9,   [REG_R10] = from->r10, [REG_R11] = from->r11,
        [REG_R12] = from->r12, [REG_R13] = from->r13, [REG_R14] = from->r14, [REG_R15] = from->r15,
        [REG_RDI] = from->rdi, [REG_RSI] = from->rsi, [REG_RBP] = from->rbp, [REG_RBX] = from->rbx,
        [REG_RDX] = from->rdx, [REG_RAX] = from->rax, [REG_RCX] = from->rcx, [REG_RSP] = from->rsp,
        [REG_RIP] = from->rip};
    memcpy(context->uc_mcontext.gregs, values, sizeof values);
}

/* The thread may have entered a call just after we saw it run. Most calls are then restarted by the
 * kernel, but epoll_wait() and a few others would return EINTR. This gives them the code that the
 * rest use: restart, unless a handler of the program's runs first. close() has had its effect. */
static void restart_interrupted_call(pid_t tid, registers *values) {
    enum { RESTART_UNLESS_HANDLED = -514 };
    if ((long)values->orig_rax < 0 || values->orig_rax == SYS_close || (long)values->rax != -EINTR)
        return;
    values->rax = (unsigned long long)RESTART_UNLESS_HANDLED;
    transfer(true, tid, values);
}

static bool will_restart(const registers *values) {
    enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };
    long error = -(long)values->rax;
    return (long)values->orig_rax >= 0 && error >= FIRST_RESTART_CODE && error <= LAST_RESTART_CODE;
}

bool vp_pause_spares_calls(void) {
    return true;
}

static bool is_in_waiting_call(const registers *values) {
    enum { CLONE3 = 435 }; /* older headers lack it */
    static const unsigned short CALLS[] = {
        SYS_futex,   SYS_nanosleep, SYS_clock_nanosleep, SYS_poll,        SYS_ppoll,
        SYS_select,  SYS_pselect6,  SYS_epoll_wait,      SYS_epoll_pwait, SYS_wait4,
        SYS_waitid,  SYS_accept,    SYS_accept4,         SYS_read,        SYS_recvfrom,
        SYS_recvmsg, SYS_write,     SYS_sendto,          SYS_sendmsg,     SYS_clone,
        CLONE3};
    for (size_t i = 0; i < sizeof CALLS / sizeof *CALLS; i++)
        if (values->orig_rax == CALLS[i])
            return true;
    return false;
}

#else

static void fill_context(ucontext_t *context, const registers *from) {
    memcpy(context->uc_mcontext.regs, from->regs, sizeof from->regs);
    context->uc_mcontext.sp = from->sp;
    context->uc_mcontext.pc = from->pc;
}

/* On ARM the result has overwritten the call's first argument by now, so it cannot be restarted. */
static void restart_interrupted_call(pid_t tid, registers *values) {
    (void)tid, (void)values;
}

static bool will_restart(const registers *values) {
    (void)values;
    return true;
}

bool vp_pause_spares_calls(void) {
    return false;
}

/* Nor do the registers tell any longer whether it was in a call. */
static bool is_in_waiting_call(const registers *values) {
    (void)values;
    return false;
}

#endif

/* From Linux 6.12, a task that asks for short turns gets them sooner. Earlier ones ignore it. */
void vp_pause_prepare(void) {
    enum { TURN_NS = 500000 };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {sizeof attributes, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                    .runtime_ns = TURN_NS};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool vp_pause_request(uint64_t tid) {
    if (ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, NULL))
        return false;
    ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL);
    pending++;
    return true;
}

bool vp_pause_is_pending(void) {
    return pending;
}

/* A stop is only looked at, and not consumed: should we die now, the kernel then still delivers the
 * signal that the thread was about to get. */
bool vp_pause_take(vp_paused_thread *thread) {
    siginfo_t event = {0};
    registers values;
    /* Another thread's exec can take the last of them from us without a word. */
    if (waitid(P_ALL, 0, &event, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL))
        pending = 0;
    pid_t tid = event.si_pid;
    if (!tid)
        return false;
    thread->tid = (uint64_t)tid;
    thread->has_ended = event.si_code != CLD_TRAPPED;
    if (thread->has_ended) {
        /* Its parent cannot wait for it until we have. */
        waitpid(tid, NULL, __WALL | WNOHANG);
        pending -= pending != 0;
        return true;
    }
    if (!transfer(false, tid, &values))
        return false; /* it has just been killed, and we will hear of that */
    thread->signal = event.si_status >> 8 ? 0 : event.si_status;
    thread->may_have_waited = is_in_waiting_call(&values);
    restart_interrupted_call(tid, &values);
    thread->will_restart = will_restart(&values);
    fill_context(&thread->context, &values);
    return true;
}

void vp_pause_signal(const vp_paused_thread *thread, uint32_t pid, int signal, uint64_t value) {
    siginfo_t info = {.si_signo = signal, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = (void *)(uintptr_t)value;
    /* The process has chosen the signal, and must not be able to choose one that does harm. */
    if (!thread->will_restart && (signal == SIGURG || signal == SIGWINCH))
        syscall(SYS_rt_tgsigqueueinfo, (pid_t)pid, (pid_t)thread->tid, signal, &info);
}

void vp_pause_resume(const vp_paused_thread *thread) {
    /* This fails if it has been killed meanwhile, and it then stays ours until it has ended. */
    if (!ptrace(PTRACE_DETACH, (pid_t)thread->tid, NULL, (void *)(intptr_t)thread->signal))
        pending -= pending != 0;
}

static bool try_to_seize_nobody(void) {
    return ptrace(PTRACE_SEIZE, INT_MAX, NULL, NULL) && errno == ESRCH;
}

bool vp_pause_is_allowed(void) {
    return vp_try_under_seccomp(try_to_seize_nobody);
}
