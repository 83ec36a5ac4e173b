#include "platform/lending.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/intern.h"
#include "platform/linux/kernel.h"
#include "platform/linux/line.h"
#include "platform/linux/proc.h"
#include "platform/output.h"
#include "platform/worker.h"

enum { ANSWER_WAIT_MILLISECONDS = 1000 };

static struct {
    const char *path;
    int listener;
    vp_worker *worker;
} lender;

static int open_line(const char *absolute, bool listens) {
    char name[VP_LINE_NAME_SIZE];
    snprintf(name, sizeof name, "vmprof+%08x", (unsigned)vp_hash_bytes(absolute, strlen(absolute)));
    return vp_line_open(name, listens);
}

static pid_t parent_of(pid_t pid) {
    char path[32], text[128]; /* "PID (NAME) STATE PARENT ..." */
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    vp_read_proc(path, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static bool is_of_the_run(int line) {
    struct ucred peer;
    pid_t pid = vp_line_peer(line, &peer) ? peer.pid : 0;
    while (pid && pid != getpid())
        pid = parent_of(pid);
    return pid;
}

/* Whoever may write to a folder on the way could put a link there, to a file that is not ours. */
static int open_without_links(void) {
    vp_open_how how = {O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0,
                       VP_RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(VP_SYS_OPENAT2, AT_FDCWD, lender.path, &how, sizeof how);
    struct stat file;
    if (fd < 0 || (!fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_nlink == 1))
        return fd;
    close(fd);
    return -1;
}

static void lend(void *unused) {
    (void)unused;
    /* Growing a table that threads share makes the kernel wait for many milliseconds. */
    vp_descriptors_make_private(lender.listener);
    while (vp_line_await(lender.listener, -1)) {
        int line = accept4(lender.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (line < 0)
            return;
        int fd = is_of_the_run(line) ? open_without_links() : -1;
        if (fd >= 0) {
            vp_line_hand_over(line, "", 1, fd);
            close(fd);
        }
        close(line);
    }
}

void vp_lending_prepare(const char *given, const char *absolute) {
    lender.path = given;
    lender.listener = geteuid() ? -1 : open_line(absolute, true);
}

void vp_lending_begin(void) {
    vp_error ignored;
    if (lender.listener >= 0)
        lender.worker = vp_worker_start(lend, NULL, &ignored);
}

int vp_borrow_output(const char *absolute) {
    int saved_errno = errno, line = open_line(absolute, false), fd = -1;
    struct ucred peer;
    /* Anyone can take the name once it is free. */
    if (line >= 0 && vp_line_peer(line, &peer) && !peer.uid)
        fd = vp_line_take_over(line, &(char){0}, 1, ANSWER_WAIT_MILLISECONDS);
    if (line >= 0)
        close(line);
    errno = saved_errno;
    return fd;
}
