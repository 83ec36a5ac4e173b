#include "platform/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/compiler.h"
#include "platform/terminal.h"

static struct termios original;
static volatile sig_atomic_t taken;

static void send_codes(const char *codes) {
    while (write(STDOUT_FILENO, codes, strlen(codes)) < 0 && errno == EINTR) {
    }
}

static void take(void) {
    struct termios raw = original;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    taken = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    send_codes(VP_SCREEN_ENTER);
}

void vp_screen_close(void) {
    if (!taken)
        return;
    send_codes(VP_SCREEN_LEAVE);
    tcsetattr(STDIN_FILENO, TCSANOW, &original);
    taken = false;
}

static void handle(int number, void (*handler)(int)) {
    sigaction(number,
              &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER | SA_RESTART},
              NULL);
}

/* Lets the signal do what it would have done. Only a stop comes back. */
static void on_signal(int number) {
    int saved_errno = errno;
    bool was_taken = taken;
    vp_screen_close();
    handle(number, SIG_DFL);
    raise(number);
    handle(number, on_signal);
    if (was_taken)
        take();
    errno = saved_errno;
}

static void on_resize(int number) {
    (void)number; /* it has cut short the wait for a key */
}

bool vp_screen_open(void) {
    static const int endings[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP,   SIGABRT, SIGBUS,
                                  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,   SIGALRM, SIGTERM,
                                  SIGTSTP, SIGXCPU, SIGXFSZ, SIGSYS,  SIGVTALRM, SIGPROF};
    if (!vp_terminal_of(stdout).present || tcgetattr(STDIN_FILENO, &original) != 0)
        return false;
    for (size_t i = 0; i < VP_COUNT(endings); i++) {
        struct sigaction now;
        if (!sigaction(endings[i], NULL, &now) && now.sa_handler == SIG_DFL)
            handle(endings[i], on_signal);
    }
    handle(SIGWINCH, on_resize);
    take();
    return true;
}

void vp_screen_divert(FILE *file) {
    static int saved[STDERR_FILENO + 1];
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (file)
        fcntl(fileno(file), F_SETFD, FD_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (file)
            saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        int source = !file ? saved[fd] : fd ? fileno(file) : nothing;
        if (source >= 0)
            dup2(source, fd);
        if (!file && source >= 0)
            close(source);
    }
    if (nothing >= 0)
        close(nothing);
}

int vp_screen_key(unsigned milliseconds) {
    unsigned char key;
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, taken != 0, (int)milliseconds) <= 0)
        return VP_NO_KEY;
    return read(STDIN_FILENO, &key, 1) == 1 ? key : VP_KEYS_ENDED;
}
