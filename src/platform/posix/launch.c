#include "platform/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compiler.h"
#include "platform/posix/children.h"
#include "platform/system.h"

/* No event tells of a parent's stop, or that a child has closed a descriptor, so both are polled.
 * At this pace a person notices no delay, and the cost is about a thousandth of a core. */
enum { POLL_MILLISECONDS = 100 };
/* kill() goes through a group within microseconds, unless the sender loses its CPU on the way. */
#define GROUP_SIGNAL_NS (10 * VP_MILLISECOND)

static struct {
    pid_t command, witness;
    int witness_socket;
    sigset_t taken, mask_before;
    struct sigaction child_action_before;
    vp_descriptors inherited;
    bool watches_stderr;
    int its_stderr; /* the command's number for it */
    uint64_t stderr_closed_ns;
} launch;

static void list_descriptors(vp_descriptors *descriptors) {
    /* Trying each number takes a system call, and the limit can be in the billions. */
    enum { MOST_TRIED = 1024 };
    if (vp_list_descriptors(descriptors))
        return;
    for (int fd = 0; fd < MOST_TRIED; fd++)
        if (fcntl(fd, F_GETFD) >= 0 && !vp_array_push(descriptors, fd))
            return;
}

void vp_launch_note_descriptors(void) {
    /* A file of ours must not take the number of a closed stream, and get our messages. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    list_descriptors(&launch.inherited);
}

static void release(int fd) {
    int nothing = fd <= STDERR_FILENO ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    if (nothing >= 0)
        dup2(nothing, fd);
    close(nothing >= 0 ? nothing : fd);
}

void vp_launch_release_descriptors(const int *kept, size_t count) {
    for (size_t i = 0; i < launch.inherited.count; i++) {
        int fd = launch.inherited.items[i];
        bool is_kept = false;
        for (size_t k = 0; k < count; k++)
            is_kept |= kept[k] == fd;
        struct stat file;
        if (!is_kept && fd != STDERR_FILENO)
            release(fd);
        else if (!is_kept && !fstat(fd, &file)) /* nobody waits for the end of any other kind */
            launch.watches_stderr = S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode);
    }
    launch.its_stderr = STDERR_FILENO;
    vp_array_free(&launch.inherited);
}

/* A process that exits closes its descriptors just before it can be waited for, and we will have
 * things to say then. So it must be seen to run on without the file. */
static void watch_stderr(void) {
    uint64_t now = vp_monotonic_ns();
    if (!vp_process_has_closed(launch.command, STDERR_FILENO, &launch.its_stderr)) {
        launch.stderr_closed_ns = 0;
    } else if (!launch.stderr_closed_ns) {
        launch.stderr_closed_ns = now;
    } else if (now - launch.stderr_closed_ns >= POLL_MILLISECONDS * VP_MILLISECOND) {
        release(STDERR_FILENO);
        launch.watches_stderr = false;
    }
}

/* It takes all but those that stop us with the command, or come of our own faults. */
void vp_launch_begin(void) {
    static const int LEFT[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigfillset(&launch.taken);
    for (size_t i = 0; i < VP_COUNT(LEFT); i++)
        sigdelset(&launch.taken, LEFT[i]);
    sigprocmask(SIG_BLOCK, &launch.taken, &launch.mask_before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &launch.child_action_before);
}

static bool group_got(int signal, pid_t launcher) {
    sigset_t one;
    siginfo_t info = {0};
    sigemptyset(&one);
    sigaddset(&one, signal);
    return vp_await_signal(&one, &info, GROUP_SIGNAL_NS) == signal &&
           !(vp_signal_was_sent(&info) && info.si_pid == launcher);
}

/* Returns when the launcher is gone. A stop of the whole group, as by Ctrl-Z, stops the witness
 * too, so the command is left to handle that one as it likes. */
static void serve_as_witness(int socket, pid_t launcher) {
    for (bool stopped_command = false;;) {
        if (poll(&(struct pollfd){socket, POLLIN}, 1, POLL_MILLISECONDS) <= 0) {
            if (vp_process_is_stopped(launcher) && !vp_process_is_stopped(launch.command))
                stopped_command = !kill(launch.command, SIGSTOP);
            continue;
        }
        unsigned char signal;
        if (read(socket, &signal, 1) != 1)
            return;
        /* Our stop may have come after the group's SIGCONT, so the launcher must send another. */
        bool got_it = group_got(signal, launcher) && !(signal == SIGCONT && stopped_command);
        stopped_command &= signal != SIGCONT;
        send(socket, &got_it, sizeof got_it, MSG_NOSIGNAL);
    }
}

/* The witness is an idle member of our process group, which does what we cannot. It tells whether a
 * signal went to the whole group, so that the command does not get it twice. It passes on SIGSTOP,
 * and cleans up after SIGKILL. */
static void start_witness(const vp_launch_hooks *hooks) {
    int sockets[2];
    pid_t launcher = getpid();
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
        return;
    fcntl(sockets[0], F_SETFD, FD_CLOEXEC);
    launch.witness = fork();
    if (launch.witness) {
        launch.witness_socket = sockets[0];
        close(sockets[1]);
        return;
    }
    vp_signal_when_orphaned(launcher, SIGCONT);
    vp_set_process_name("witness");
    vp_descriptors open = {0};
    close(sockets[0]);
    list_descriptors(&open);
    for (size_t i = 0; i < open.count; i++)
        if (open.items[i] != sockets[1] && open.items[i] != hooks->clean_up_fd)
            close(open.items[i]);
    serve_as_witness(sockets[1], launcher);
    hooks->clean_up(hooks->context);
    _exit(0);
}

static void pass_on(const siginfo_t *info) {
    unsigned char signal = (unsigned char)info->si_signo;
    bool sent_to_group = false;
    if (launch.witness > 0) {
        if (signal == SIGCONT) /* it may have been stopped with the group, and left so */
            kill(launch.witness, SIGCONT);
        if (send(launch.witness_socket, &signal, 1, MSG_NOSIGNAL) == 1)
            recv(launch.witness_socket, &sent_to_group, sizeof sent_to_group, 0);
    }
    bool from_within =
        vp_signal_was_sent(info) && (info->si_pid == launch.command || info->si_pid == getpid());
    if (!from_within && (!sent_to_group || getpgid(launch.command) != getpgrp()))
        kill(launch.command, signal);
}

static void restore_signals(void) {
    sigaction(SIGCHLD, &launch.child_action_before, NULL);
    sigprocmask(SIG_SETMASK, &launch.mask_before, NULL);
}

/* A service manager names the process that it started, and a program ignores what is not for it. */
static void inherit_identity(pid_t launcher) {
    static const char *const NAMES[] = {"LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"};
    char own[16];
    snprintf(own, sizeof own, "%d", (int)getpid());
    for (size_t i = 0; i < VP_COUNT(NAMES); i++) {
        const char *value = getenv(NAMES[i]);
        if (!value || strtol(value, NULL, 10) != launcher)
            continue;
        setenv(NAMES[i], own, 1);
        /* This optional second proof of identity can only be the launcher's. */
        if (!i)
            unsetenv("LISTEN_PIDFDID");
    }
}

bool vp_launch(char *const *command, const vp_launch_hooks *hooks, vp_error *error) {
    int failure[2];
    if (pipe(failure) || fcntl(failure[0], F_SETFD, FD_CLOEXEC) ||
        fcntl(failure[1], F_SETFD, FD_CLOEXEC))
        return vp_fail_system(error, "cannot run %s", command[0]);
    pid_t launcher = getpid();
    launch.command = fork();
    if (!launch.command) {
        vp_signal_when_orphaned(launcher, SIGKILL);
        restore_signals();
        inherit_identity(launcher);
        if (hooks->prepare(vp_process_id(), hooks->context, error)) {
            execvp(command[0], command);
            vp_fail_system(error, "cannot run %s", command[0]);
        }
        _exit(write(failure[1], error, sizeof *error) < 0 ? 2 : 1);
    }
    bool launched = launch.command > 0 || vp_fail_system(error, "cannot run %s", command[0]);
    close(failure[1]);
    if (launched)
        start_witness(hooks);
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
        uint64_t longest_ns =
            launch.watches_stderr ? POLL_MILLISECONDS * VP_MILLISECOND : 3600 * VP_SECOND;
        siginfo_t info;
        if (!vp_await_signal(&launch.taken, &info, VP_MIN(timeout_ns - waited, longest_ns))) {
            if (launch.watches_stderr)
                watch_stderr();
        } else if (info.si_signo != SIGCHLD) {
            pass_on(&info);
        }
    }
    *exit = (vp_exit){(uint32_t)launch.command, vp_unix_ns(),
                      WIFSIGNALED(status) ? VP_ENDING_KILLED : VP_ENDING_EXITED,
                      WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)};
    *cpu_ns = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
    return true;
}

void vp_launch_terminate(void) {
    kill(launch.command, SIGTERM);
}

/* Unlike SIG_IGN, a handler is not passed on to a browser that we start. */
static void do_nothing(int signal) {
    (void)signal;
}

void vp_launch_end(void) {
    if (launch.witness > 0) {
        kill(launch.witness, SIGKILL);
        waitpid(launch.witness, NULL, 0);
    }
    /* Those that are still pending were for the command. */
    while (vp_await_signal(&launch.taken, &(siginfo_t){0}, 0)) {
    }
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    restore_signals();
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
