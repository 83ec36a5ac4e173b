#include "recorder/linux/collector_process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/linux/socket.h"
#include "platform/posix/children.h"
#include "platform/system.h"
#include "recorder/hooks/imports.h"
#include "recorder/linux/run_protocol.h"

static char command[VP_MAX_NAME];

/* The process is left to init, which must not be the program itself. */
bool vp_can_start_collector_process(void) {
    int adopts_orphans = 0;
    Dl_info own;
    prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
    /* The memory that we share is a file, to this limit. */
    struct rlimit files;
    bool is_limited =
        getrlimit(RLIMIT_FSIZE, &files) || files.rlim_cur < 4 * (rlim_t)VP_LARGEST_RING_HALF;
    if (is_limited || adopts_orphans || getpid() == 1 ||
        !dladdr((void *)vp_can_start_collector_process, &own) ||
        !vp_starts_with(vp_base_name(own.dli_fname), "libvmprof.so"))
        return false;
    snprintf(command, sizeof command, "%.*svmprof",
             (int)(vp_base_name(own.dli_fname) - own.dli_fname), own.dli_fname);
    return !access(command, X_OK);
}

int vp_listen_as_collector(vp_collector_address *address) {
    *address = (vp_collector_address){0};
    if (syscall(SYS_getrandom, address, sizeof *address, 0) != sizeof *address)
        return -1;
    address->name |= 1;
    address->pid = vp_process_id();
    address->user = geteuid();
    return vp_socket_open(vp_socket_name_of(address).path + 1, SOCK_STREAM, true);
}

/* The two children below share the program's memory, while its thread waits for them. */
typedef struct {
    int output, listener;
    char *environment[3];
    pid_t pid;
    bool failed;
    _Alignas(16) char stacks[2][16384];
} launch;

static int become_collector(void *context) {
    launch *self = context;
    /* Either may have the number that the other is to get. */
    int output = fcntl(self->output, F_DUPFD, VP_COLLECT_LISTENER_FD + 1);
    int listener = fcntl(self->listener, F_DUPFD, VP_COLLECT_LISTENER_FD + 1);
    if (dup2(output, VP_COLLECT_OUTPUT_FD) >= 0 && dup2(listener, VP_COLLECT_LISTENER_FD) >= 0) {
        setsid();
        vp_close_descriptors_but((int[]){VP_COLLECT_OUTPUT_FD, VP_COLLECT_LISTENER_FD}, 2);
        vp_libc.execve(command, (char *[]){"vmprof", VP_COLLECT_COMMAND, NULL}, self->environment);
    }
    self->failed = true;
    return 1;
}

/* An exec would have the child report its end to the program, so it is a grandchild that makes it.
 */
static int start_grandchild(void *context) {
    launch *self = context;
    self->pid = clone(become_collector, self->stacks[1] + sizeof self->stacks[1],
                      CLONE_VM | CLONE_VFORK | SIGCHLD, self);
    return 0;
}

/* A child that is to send no signal at its end is passed over by the program's wait(). */
static void start_unseen(launch *self) {
    vp_signal_mask signals;
    vp_signals_hold(&signals);
    pid_t child = clone(start_grandchild, self->stacks[0] + sizeof self->stacks[0],
                        CLONE_VM | CLONE_VFORK, self);
    if (child > 0)
        vp_libc.waitpid(child, NULL, __WALL);
    vp_signals_release(&signals);
}

bool vp_start_collector_process(vp_settings *settings, int output) {
    static launch self; /* the session's lock is held */
    self.output = output;
    self.listener = vp_listen_as_collector(&settings->collector);
    vp_buffer run = {0}, libraries = {0};
    vp_buffer_add_text(&run, VP_COLLECT_VARIABLE "=");
    vp_settings_to_text(settings, &run);
    const char *folders = getenv("LD_LIBRARY_PATH");
    vp_buffer_printf(&libraries, "LD_LIBRARY_PATH=%s", folders ? folders : "");
    self.environment[0] = (char *)vp_buffer_text(&run);
    self.environment[1] = folders ? (char *)vp_buffer_text(&libraries) : NULL;
    self.pid = 0;
    self.failed = self.listener < 0 || run.failed;
    if (!self.failed)
        start_unseen(&self);
    if (self.listener >= 0)
        close(self.listener);
    vp_buffer_free(&run);
    vp_buffer_free(&libraries);
    if (self.failed || self.pid <= 0) {
        settings->collector = (vp_collector_address){0};
        return false;
    }
    settings->collector.pid = (uint32_t)self.pid;
    settings->flags |= VP_OWNS_COLLECTOR;
    return true;
}
