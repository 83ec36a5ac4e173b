/* What /proc says of another process. */
#include "platform/linux/target_state.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "platform/launch.h"
#include "platform/posix/program.h"

enum { LONGEST_FILE = 8192 };

/* Of the process itself, if `thread` is 0. */
static size_t read_file(vp_target *target, uint64_t thread, const char *name,
                        char text[LONGEST_FILE]) {
    char path[64];
    snprintf(path, sizeof path, "task/%" PRIu64 "/%s", thread, name);
    int fd =
        openat(((vp_linux_target *)target)->folder, thread ? path : name, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, LONGEST_FILE - 1);
    if (fd >= 0)
        close(fd);
    size = VP_MAX(size, 0);
    text[size] = 0;
    return (size_t)size;
}

/* `key` is such as "\nState:\t". */
static const char *field(const char *status, const char *key) {
    const char *found = strstr(status, key);
    return found ? found + strlen(key) : "";
}

static bool is_stopped(vp_target *target) {
    char status[LONGEST_FILE];
    read_file(target, 0, "status", status);
    char state = *field(status, "\nState:\t");
    return state == 'T' || state == 't';
}

static bool has_ended(vp_target *target) {
    char status[LONGEST_FILE];
    return !read_file(target, 0, "status", status) ||
           (*field(status, "\nState:\t") == 'Z' &&
            strtol(field(status, "\nThreads:\t"), NULL, 10) <= 1);
}

static void add_arguments(vp_target *target, vp_buffer *arguments) {
    char text[LONGEST_FILE];
    vp_buffer_add(arguments, text, read_file(target, 0, "cmdline", text) + 1);
}

static bool look_at_thread(vp_target *target, vp_target_thread *thread) {
    char text[LONGEST_FILE], *next;
    uint64_t id = thread->id;
    *thread = (vp_target_thread){id, id};
    if (!read_file(target, id, "status", text) || *field(text, "\nState:\t") == 'Z')
        return false;
    thread->sleeps = *field(text, "\nState:\t") != 'R';
    thread->turns = strtoull(field(text, "\nvoluntary_ctxt_switches:\t"), NULL, 10) +
                    strtoull(field(text, "\nnonvoluntary_ctxt_switches:\t"), NULL, 10);
    for (const char *ids = field(text, "\nNSpid:"); *ids == '\t'; ids = next)
        thread->inner_id = strtoull(ids, &next, 10);
    size_t size = read_file(target, id, "comm", text);
    snprintf(thread->name, sizeof thread->name, "%.*s", (int)(size - (size > 0)), text);
    if (thread->sleeps && read_file(target, id, "syscall", text) &&
        strtol(text, &next, 10) == SYS_futex)
        thread->futex = strtoull(next, NULL, 0);
    if (thread->sleeps && read_file(target, id, "wchan", text) > 1)
        snprintf(thread->kernel_wait, sizeof thread->kernel_wait, "%.*s", (int)strcspn(text, "."),
                 text);
    return true;
}

static void list_threads(vp_target *target, vp_target_threads *threads) {
    int fd = openat(((vp_linux_target *)target)->folder, "task", O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        vp_target_thread thread = {strtoull(entry->d_name, NULL, 10)};
        if (thread.id && look_at_thread(target, &thread) && !vp_array_push(threads, thread))
            break;
    }
    closedir(folder);
}

static void add_library_folder(vp_buffer *folder) {
    char path[PATH_MAX];
    vp_error ignored;
    if (vp_find_installed(VP_PRELOAD_LIBRARY, path, &ignored))
        vp_buffer_add(folder, path, (size_t)(vp_base_name(path) - path) - 1);
}

static void close_target(vp_target *target) {
    vp_linux_target *self = (vp_linux_target *)target;
    vp_target_remove_file(target);
    int held[] = {self->folder, self->memory, self->line,   self->root,
                  self->tmp,    self->handed, self->located};
    for (size_t i = 0; i < VP_COUNT(held); i++)
        if (held[i] >= 0)
            close(held[i]);
    free(self);
}

static const vp_target_methods methods = {.is_stopped = is_stopped,
                                          .has_ended = has_ended,
                                          .arguments = add_arguments,
                                          .list_threads = list_threads,
                                          .look_at_thread = look_at_thread,
                                          .locate = vp_target_locate,
                                          .has_door = vp_target_has_door,
                                          .begin_visit = vp_target_begin_visit,
                                          .visit_goes_on = vp_target_visit_goes_on,
                                          .end_visit = vp_target_end_visit,
                                          .open_memory = vp_target_open_memory,
                                          .read = vp_target_read,
                                          .write = vp_target_write,
                                          .hold = vp_target_hold,
                                          .find_section = vp_target_find_section,
                                          .make_file = vp_target_make_file,
                                          .fill_file = vp_target_fill_file,
                                          .read_reply = vp_target_read_reply,
                                          .remove_file = vp_target_remove_file,
                                          .library_folder = add_library_folder,
                                          .close = close_target};

static bool check(vp_linux_target *self, vp_error *error) {
    uint32_t pid = self->base.pid;
    char status[LONGEST_FILE], *next;
    if (self->folder < 0 || !read_file(&self->base, 0, "status", status))
        return vp_fail(error, "there is no process %" PRIu32, pid);
    if (has_ended(&self->base))
        return vp_fail(error, "process %" PRIu32 " has ended", pid);
    unsigned long process = strtoul(field(status, "\nTgid:\t"), NULL, 10);
    if (process != pid)
        return vp_fail(error, "%" PRIu32 " is a thread: name its process, %lu", pid, process);
    uid_t real = (uid_t)strtoul(field(status, "\nUid:\t"), &next, 10);
    self->user = (uid_t)strtoul(next, NULL, 10);
    const char *effective_group = strchr(field(status, "\nGid:\t"), '\t');
    self->group = effective_group ? (gid_t)strtoul(effective_group, NULL, 10) : getegid();
    return !geteuid() || (geteuid() == real && real == self->user) ||
           vp_fail(error, "process %" PRIu32 " belongs to user %u: run this as that user", pid,
                   (unsigned)(self->user == geteuid() ? real : self->user));
}

vp_target *vp_target_open(uint32_t pid, vp_error *error) {
    vp_linux_target *self = malloc(sizeof *self);
    if (!self) {
        vp_fail_memory(error);
        return NULL;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/%" PRIu32, pid);
    *self = (vp_linux_target){
        {&methods, pid}, open(path, O_DIRECTORY | O_CLOEXEC), -1, -1, -1, -1, -1, -1};
    if (check(self, error))
        return &self->base;
    close_target(&self->base);
    return NULL;
}

void vp_become_attachable(char *const *command, vp_error *error) {
    if (!vp_inject_recorder(VP_ATTACH_VARIABLE, "1", error))
        return;
    execvp(command[0], command);
    vp_fail_system(error, "cannot run %s", command[0]);
}
