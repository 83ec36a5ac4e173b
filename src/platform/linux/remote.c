#include "platform/linux/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/posix/time.h"

enum { LONGEST_STATUS = 8192, LONGEST_STAT = 1024 };

typedef struct {
    char text[64];
} relative_path;

static relative_path path_of(uint64_t tid, const char *name) {
    relative_path path;
    if (tid)
        snprintf(path.text, sizeof path.text, "task/%" PRIu64 "/%s", tid, name);
    else
        snprintf(path.text, sizeof path.text, "%s", name);
    return path;
}

size_t vp_remote_read(vp_remote *self, uint64_t tid, const char *name, char *text,
                      size_t capacity) {
    return vp_proc_read(self->folder, path_of(tid, name).text, text, capacity);
}

static char state_of(vp_remote *self) {
    char stat[LONGEST_STAT];
    vp_remote_read(self, 0, "stat", stat, sizeof stat);
    return *vp_proc_stat_field(stat, VP_STAT_STATE);
}

/* The file of the whole process would add up the times of all its threads. */
uint64_t vp_remote_stat_number(vp_remote *self, vp_stat_field field) {
    char stat[LONGEST_STAT];
    vp_remote_read(self, self->pid, "stat", stat, sizeof stat);
    return strtoull(vp_proc_stat_field(stat, field), NULL, 10);
}

static void keep_last(uint64_t tid, void *last) {
    *(uint64_t *)last = tid;
}

/* Once its first thread has exited, a process's memory and root show only through the others. */
static uint64_t living_thread(vp_remote *self) {
    uint64_t tid = 0;
    if (state_of(self) == 'Z')
        vp_proc_list(self->folder, "task", keep_last, &tid);
    return tid;
}

int vp_remote_open_file(vp_remote *self, uint64_t tid, const char *name, int flags) {
    return self->folder < 0 ? -1 : openat(self->folder, path_of(tid, name).text, flags | O_CLOEXEC);
}

void vp_remote_list_mappings(vp_remote *self,
                             bool (*found)(const vp_proc_mapping *mapping, void *context),
                             void *context) {
    vp_proc_list_mappings(self->folder, path_of(living_thread(self), "maps").text, found, context);
}

static bool copy_memory(vp_memory_source *source, void *into, uintptr_t address, size_t size) {
    return pread(((vp_remote *)source)->mem, into, size, (off_t)address) == (ssize_t)size;
}

bool vp_remote_has_thread_clocks(void) {
    static enum { UNKNOWN, YES, NO } answer;
    char text[128];
    if (!answer)
        answer = vp_proc_read(AT_FDCWD, "/proc/self/schedstat", text, sizeof text) &&
                         vp_proc_parse_schedstat(text).turns
                     ? YES
                     : NO;
    return answer == YES;
}

/* After `unshare --pid`, /proc may still be that of the namespace outside. */
static bool proc_is_ours(void) {
    static enum { UNKNOWN, YES, NO } answer;
    char own[16] = "";
    if (!answer)
        answer =
            readlink("/proc/self", own, sizeof own - 1) > 0 && strtol(own, NULL, 10) == getpid()
                ? YES
                : NO;
    return answer == YES;
}

void vp_remote_open(vp_remote *self, uint32_t pid, int mem) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%" PRIu32, pid);
    *self = (vp_remote){
        {copy_memory}, pid, proc_is_ours() ? open(path, O_DIRECTORY | O_CLOEXEC) : -1, mem, -1, -1};
    if (mem < 0)
        self->mem = vp_remote_open_file(self, living_thread(self), "mem", O_RDONLY);
}

void vp_remote_close(vp_remote *self) {
    int held[] = {self->folder, self->mem, self->located, self->root};
    for (size_t i = 0; i < VP_COUNT(held); i++)
        if (held[i] >= 0)
            close(held[i]);
    self->folder = self->mem = self->located = self->root = -1;
}

bool vp_remote_is_alive(vp_remote *self) {
    if (self->folder < 0) /* there may be no /proc */
        return !kill((pid_t)self->pid, 0) || errno == EPERM;
    char state = state_of(self);
    return state && (state != 'Z' || vp_proc_count(self->folder, "task") > 1);
}

bool vp_pid_is_alive(uint32_t pid) {
    vp_remote process;
    vp_remote_open(&process, pid, -1);
    bool lives = vp_remote_is_alive(&process);
    vp_remote_close(&process);
    return lives;
}

/* A "mem" file belongs to one address space. It gives an error for an address that is not mapped,
 * and nothing at all once the whole space is gone. */
bool vp_remote_has_ended(vp_remote *self) {
    char byte;
    return self->mem >= 0 ? !pread(self->mem, &byte, 1, 0) : !vp_remote_is_alive(self);
}

bool vp_remote_is_stopped(vp_remote *self) {
    char state = state_of(self);
    return state == 'T' || state == 't';
}

uint64_t vp_remote_inner_id(vp_remote *self, uint64_t tid) {
    char status[LONGEST_STATUS], *next;
    if (!vp_remote_read(self, tid, "status", status, sizeof status))
        return 0;
    for (const char *ids = vp_proc_status_field(status, "\nNSpid:"); *ids && *ids != '\n';
         ids = next)
        tid = strtoull(ids, &next, 10);
    return tid;
}

uint64_t vp_remote_cpu_ns(vp_remote *self) {
    return vp_read_clock(vp_process_clock(self->pid));
}

bool vp_remote_check(vp_remote *self, vp_error *error) {
    char status[LONGEST_STATUS], *next;
    if (!vp_remote_read(self, 0, "status", status, sizeof status))
        return vp_fail(error, "there is no process %" PRIu32, self->pid);
    if (!vp_remote_is_alive(self))
        return vp_fail(error, "process %" PRIu32 " has ended", self->pid);
    uint64_t process = vp_proc_status_number(status, "\nTgid:");
    if (process != self->pid)
        return vp_fail(error, "%" PRIu32 " is a thread: name its process, %" PRIu64, self->pid,
                       process);
    uid_t real = (uid_t)strtoul(vp_proc_status_field(status, "\nUid:"), &next, 10);
    uid_t effective = (uid_t)strtoul(next, NULL, 10);
    return !geteuid() || (geteuid() == real && real == effective) ||
           vp_fail(error, "process %" PRIu32 " belongs to user %u: run this as that user",
                   self->pid, (unsigned)(effective == geteuid() ? real : effective));
}

/* Another profiler is its tracer for an instant at a time, so only one that stays counts. */
static uint64_t lasting_tracer(vp_remote *self) {
    enum { LOOKS = 10 };
    char status[LONGEST_STATUS];
    uint64_t tracer = 0;
    for (int look = 0; look < LOOKS && (tracer || !look); look++) {
        if (look)
            usleep(3000);
        vp_remote_read(self, 0, "status", status, sizeof status);
        tracer = vp_proc_status_number(status, "\nTracerPid:");
    }
    return tracer;
}

static bool explain_refusal(vp_remote *self, vp_error *error) {
    char scope[8], stat[LONGEST_STAT];
    struct stat file;
    if (!vp_remote_is_alive(self))
        return vp_fail(error, "it has ended");
    /* Only a kernel thread has no address space, and so no size. */
    if (vp_remote_read(self, 0, "statm", stat, sizeof stat) && *stat == '0')
        return vp_fail(error, "it is a thread of the kernel");
    if (!fstatat(self->folder, "mem", &file, 0) && file.st_uid != geteuid() && geteuid())
        return vp_fail(error, "it has made itself undumpable: run this with sudo");
    bool is_yama =
        vp_proc_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope) &&
        scope[0] != '0';
    return vp_fail(error,
                   "the system lets no debugger into it%s: run this with sudo, or in a container "
                   "add the capability SYS_PTRACE, or start it with `vmprof attachable -- COMMAND`",
                   is_yama ? " (kernel.yama.ptrace_scope)" : "");
}

bool vp_remote_check_debuggable(vp_remote *self, vp_error *error) {
    if (self->mem < 0 || vp_remote_has_ended(self))
        return explain_refusal(self, error);
    uint64_t tracer = lasting_tracer(self);
    return !tracer ||
           vp_fail(error, "it is being debugged by process %" PRIu64 ": detach that first", tracer);
}

/* Its links must lead only where they would lead the process itself. */
const char *vp_remote_locate(vp_remote *self, const char *path) {
    enum { MOST_TRIES = 8 };
    if (self->root < 0)
        self->root = vp_remote_open_file(self, living_thread(self), "root", O_PATH);
    bool absolute = *path == '/';
    int start = absolute ? self->root : vp_remote_open_file(self, 0, "cwd", O_PATH);
    if (start < 0)
        return NULL;
    /* With O_PATH, no device or pipe is opened. */
    vp_open_how how = {O_PATH | O_CLOEXEC, 0,
                       VP_RESOLVE_NO_MAGICLINKS |
                           (absolute ? VP_RESOLVE_IN_ROOT : VP_RESOLVE_BENEATH)};
    int fd, tries = 0;
    /* The kernel gives up on a ".." if anything is renamed at the same moment. */
    do
        fd = (int)syscall(VP_SYS_OPENAT2, start, path, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN && ++tries < MOST_TRIES);
    if (!absolute)
        close(start);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) || !S_ISREG(file.st_mode)) {
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    if (self->located >= 0)
        close(self->located);
    self->located = fd;
    snprintf(self->located_path, sizeof self->located_path, "/proc/self/fd/%d", fd);
    return self->located_path;
}

unsigned vp_remote_cpu_count(vp_remote *self) {
    cpu_set_t allowed;
    unsigned count = sched_getaffinity((pid_t)self->pid, sizeof allowed, &allowed)
                         ? 0
                         : (unsigned)CPU_COUNT(&allowed);
    char text[64] = "", *rest;
    const char *limit = vp_remote_locate(self, "/sys/fs/cgroup/cpu.max");
    if (limit)
        vp_proc_read(AT_FDCWD, limit, text, sizeof text);
    uint64_t quota = strtoull(text, &rest, 10), period = strtoull(rest, NULL, 10);
    return quota && period ? (unsigned)VP_MIN(count, (quota - 1) / period + 1) : count;
}
