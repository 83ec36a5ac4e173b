#include "platform/posix/children.h"

#include <limits.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/posix/time.h"

int vp_await_signal(const sigset_t *set, siginfo_t *info, uint64_t timeout_ns) {
    struct timespec timeout = vp_timespec(timeout_ns);
    int signal = sigtimedwait(set, info, &timeout);
    return VP_MAX(signal, 0);
}

bool vp_signal_was_sent(const siginfo_t *info) {
    return info->si_code <= 0;
}

void vp_die_with(pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
}

void vp_become_witness(void) {
    prctl(PR_SET_NAME, "witness");
    syscall(VP_SYS_CLOSE_RANGE, 1U, UINT_MAX, 0U);
}

/* A limit of 0 would not stop a core that is piped to a program. */
void vp_forgo_core_file(void) {
    prctl(PR_SET_DUMPABLE, 0);
}
