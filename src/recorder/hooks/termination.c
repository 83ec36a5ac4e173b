/* Runs in the signal handler. */
#include "recorder/hooks/termination.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/system.h"
#include "recorder/hooks.h"
#include "recorder/hooks/imports.h"
#include "recorder/linux/interrupt.h"

#define REQUEST 0x766d707274657266ULL

enum { PATIENCE_SECONDS = 2, LONGEST_LINE = 1024 };

/* Gives its size, or -1. `name` begins with a slash. */
static long read_file(pid_t pid, const char *name, char text[LONGEST_LINE]) {
    char path[32] = "/proc/";
    size_t length = strlen(path);
    for (pid_t rest = pid; rest; rest /= 10)
        length++;
    memcpy(path + length, name, strlen(name) + 1);
    for (; pid; pid /= 10)
        path[--length] = (char)('0' + pid % 10);
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long size = syscall(SYS_read, fd, text, LONGEST_LINE);
    syscall(SYS_close, fd);
    return size;
}

/* The fields of /proc/PID/stat that follow the name. */
enum { STATE = 0, BLOCKED = 29, IGNORED, CAUGHT, FIELDS };

static bool read_status(pid_t pid, uint64_t fields[FIELDS]) {
    char line[LONGEST_LINE];
    long size = read_file(pid, "/stat", line), at = size;
    while (at > 0 && line[at - 1] != ')')
        at--;
    if (at <= 0 || at + 1 >= size)
        return false;
    memset(fields, 0, FIELDS * sizeof *fields);
    fields[STATE] = (uint64_t)line[at + 1];
    int field = STATE;
    for (at += 2; at < size && field < FIELDS; at++) {
        if (line[at] == ' ')
            field++;
        else
            fields[field] = fields[field] * 10 + (uint64_t)(line[at] - '0');
    }
    return field == FIELDS;
}

/* The signals that sigwait() waits for do not show as blocked meanwhile. */
static bool is_in_sigwait(pid_t pid) {
    static const char WAIT[] = "do_sigtimedwait";
    char line[LONGEST_LINE];
    return read_file(pid, "/wchan", line) >= (long)sizeof WAIT - 1 &&
           !memcmp(line, WAIT, sizeof WAIT - 1);
}

static bool has(uint64_t set, int signal) {
    return set >> (signal - 1) & 1;
}

/* Our signal cannot disturb a process that SIGTERM was about to kill. Both are blocked during a
 * sample, so that state is waited out. */
static bool would_die_and_can_hear(pid_t pid) {
    enum { MOST_LOOKS = 20 };
    static atomic_uint never;
    uint64_t now[FIELDS];
    for (int looks = 0; looks < MOST_LOOKS && read_status(pid, now); looks++) {
        if ((now[STATE] != 'R' && now[STATE] != 'S' && now[STATE] != 'D') ||
            has(now[IGNORED] | now[CAUGHT], SIGTERM) || !has(now[CAUGHT], VP_SIGNAL))
            return false;
        if (!has(now[BLOCKED], SIGTERM) || !has(now[BLOCKED], VP_SIGNAL))
            return !has(now[BLOCKED], SIGTERM) && !has(now[BLOCKED], VP_SIGNAL) &&
                   !is_in_sigwait(pid);
        vp_wait_on(&never, 0, VP_MILLISECOND);
    }
    return false;
}

/* The kernel counts the time down, so an interrupted wait goes on where it was. */
static bool await_death(long process) {
    struct pollfd end = {(int)process, POLLIN};
    struct timespec left = {PATIENCE_SECONDS};
    while (syscall(SYS_ppoll, &end, 1L, &left, NULL, 0L) < 0 && errno == EINTR) {
    }
    return end.revents;
}

bool vp_terminate_in_order(pid_t pid) {
    int saved_errno = errno;
    /* The first process of a namespace does not die of a signal that it has no handler for. */
    long process = pid > 1 && vp_is_recording_process() ? syscall(VP_SYS_PIDFD_OPEN, pid, 0) : -1;
    siginfo_t info = {.si_signo = VP_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = (void *)REQUEST;
    bool died = process >= 0 && would_die_and_can_hear(pid) &&
                !syscall(SYS_rt_sigqueueinfo, pid, VP_SIGNAL, &info) && await_death(process);
    if (process >= 0)
        syscall(SYS_close, process);
    errno = saved_errno;
    return died;
}

bool vp_obey_termination(const siginfo_t *info, const ucontext_t *context) {
    if (info->si_code != SI_QUEUE || info->si_value.sival_ptr != (void *)REQUEST)
        return false;
    struct sigaction action;
    if (!sigismember(&context->uc_sigmask, SIGTERM) && !vp_libc.sigaction(SIGTERM, NULL, &action) &&
        action.sa_handler == SIG_DFL) {
        vp_on_ending(VP_ENDING_KILLED, SIGTERM);
        vp_libc.kill((pid_t)vp_process_id(), SIGTERM);
    }
    return true;
}
