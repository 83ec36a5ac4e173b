#include "platform/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compiler.h"
#include "platform/posix/children.h"
#include "platform/system.h"

static struct {
    pid_t command, witness;
    int witness_line;
    sigset_t taken, mask_before;
    struct sigaction child_action_before;
} launch;

/* All but those that stop us with the command, or come of our own faults. */
static void take_signals(void) {
    static const int LEFT[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigfillset(&launch.taken);
    for (size_t i = 0; i < VP_COUNT(LEFT); i++)
        sigdelset(&launch.taken, LEFT[i]);
    sigprocmask(SIG_BLOCK, &launch.taken, &launch.mask_before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &launch.child_action_before);
}

/* A signal does not say whether it was sent to us alone or to the whole group, and the command must
 * not get it twice. So an idle member of the group is asked whether it got one too. */
static void start_witness(void) {
    int line[2];
    pid_t parent = getpid();
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, line))
        return;
    fcntl(line[0], F_SETFD, FD_CLOEXEC);
    launch.witness = fork();
    if (launch.witness) {
        launch.witness_line = line[0];
        close(line[1]);
        return;
    }
    vp_die_with(parent);
    dup2(line[1], STDIN_FILENO);
    vp_become_witness();
    for (unsigned char signal; read(STDIN_FILENO, &signal, 1) == 1;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, signal);
        bool got_it = vp_await_signal(&one, &(siginfo_t){0}, 10 * VP_MILLISECOND) == signal;
        send(STDIN_FILENO, &got_it, sizeof got_it, MSG_NOSIGNAL);
    }
    _exit(0);
}

static void pass_on(const siginfo_t *info) {
    unsigned char signal = (unsigned char)info->si_signo;
    bool sent_to_group = false;
    if (launch.witness > 0 && send(launch.witness_line, &signal, 1, MSG_NOSIGNAL) == 1)
        recv(launch.witness_line, &sent_to_group, sizeof sent_to_group, 0);
    bool from_within =
        vp_signal_was_sent(info) && (info->si_pid == launch.command || info->si_pid == getpid());
    if (!from_within && (!sent_to_group || getpgid(launch.command) != getpgrp()))
        kill(launch.command, signal);
}

static void restore_signals(void) {
    sigaction(SIGCHLD, &launch.child_action_before, NULL);
    sigprocmask(SIG_SETMASK, &launch.mask_before, NULL);
}

bool vp_launch(char *const *command, vp_launch_setup setup, void *context, vp_error *error) {
    int failure[2];
    if (pipe(failure) || fcntl(failure[0], F_SETFD, FD_CLOEXEC) ||
        fcntl(failure[1], F_SETFD, FD_CLOEXEC))
        return vp_fail_system(error, "cannot run %s", command[0]);
    take_signals();
    pid_t parent = getpid();
    launch.command = fork();
    if (!launch.command) {
        vp_die_with(parent);
        restore_signals();
        if (setup(vp_process_id(), context, error)) {
            execvp(command[0], command);
            vp_fail_system(error, "cannot run %s", command[0]);
        }
        _exit(write(failure[1], error, sizeof *error) < 0 ? 2 : 1);
    }
    bool launched = launch.command > 0 || vp_fail_system(error, "cannot run %s", command[0]);
    close(failure[1]);
    if (launched)
        start_witness();
    if (launched && read(failure[0], error, sizeof *error) > 0) {
        waitpid(launch.command, NULL, 0);
        launched = false;
    }
    close(failure[0]);
    return launched;
}

static uint64_t nanoseconds(struct timeval time) {
    return (uint64_t)time.tv_sec * VP_SECOND + (uint64_t)time.tv_usec * VP_MICROSECOND;
}

bool vp_launch_wait(uint64_t timeout_ns, vp_exit *exit, uint64_t *cpu_ns) {
    int status;
    struct rusage usage;
    for (uint64_t start = vp_monotonic_ns();
         wait4(launch.command, &status, WNOHANG, &usage) <= 0;) {
        uint64_t waited = vp_monotonic_ns() - start;
        if (waited >= timeout_ns)
            return false;
        uint64_t rest_ns = VP_MIN(timeout_ns - waited, 3600 * VP_SECOND);
        siginfo_t info;
        if (vp_await_signal(&launch.taken, &info, rest_ns) && info.si_signo != SIGCHLD)
            pass_on(&info);
    }
    *exit = (vp_exit){(uint32_t)launch.command, vp_unix_ns(),
                      WIFSIGNALED(status) ? VP_ENDING_KILLED : VP_ENDING_EXITED,
                      WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)};
    *cpu_ns = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
    if (launch.witness > 0) {
        kill(launch.witness, SIGKILL);
        waitpid(launch.witness, NULL, 0);
    }
    /* Those that are still pending were for the command. */
    while (vp_await_signal(&launch.taken, &(siginfo_t){0}, 0)) {
    }
    restore_signals();
    return true;
}

void vp_launch_terminate(void) {
    kill(launch.command, SIGTERM);
}

void vp_release_stream(int fd) {
    int nothing = open("/dev/null", O_RDWR);
    if (nothing >= 0 && nothing != fd) {
        dup2(nothing, fd);
        close(nothing);
    }
}

int vp_end_like(const vp_exit *exit) {
    if (exit->ending != VP_ENDING_KILLED)
        return exit->code;
    /* Ours would overwrite the command's core file. */
    vp_forgo_core_file();
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, exit->code);
    signal(exit->code, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(exit->code);
    return 128 + exit->code;
}
