/* These hooks run in the child of a vfork too, so they change nothing but their own stack. */
#include "recorder/hooks/exec.h"

#include <alloca.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recorder/hooks.h"
#include "recorder/hooks/blocking.h"
#include "recorder/linux/call_timer.h"
#include "recorder/linux/interrupt.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/session.h"

#define PRELOAD_PREFIX "LD_PRELOAD="
#define RECORD_PREFIX VP_RECORD_VARIABLE "="

static const char *library;
static char record_entry[sizeof RECORD_PREFIX + 128 + VP_MAX_NAME];

static char *join(char *into, const char *first, const char *second, const char *third) {
    stpcpy(stpcpy(stpcpy(into, first), second), third);
    return into;
}

void vp_note_preloaded_library(const char *path) {
    const char *value = getenv(VP_RECORD_VARIABLE);
    if (value && strlen(value) < sizeof record_entry - sizeof RECORD_PREFIX) {
        join(record_entry, RECORD_PREFIX, value, "");
        library = path;
    }
}

typedef struct {
    size_t count;
    const char *preload, *record; /* its entries for those variables, or NULL */
} environment_facts;

static environment_facts examine(char *const *environment) {
    environment_facts found = {0};
    for (const char *entry; environment && (entry = environment[found.count]); found.count++) {
        found.preload = vp_starts_with(entry, PRELOAD_PREFIX) ? entry : found.preload;
        found.record = vp_starts_with(entry, RECORD_PREFIX) ? entry : found.record;
    }
    return found;
}

/* A program that gives a child an LD_PRELOAD of its own has dropped our library by accident. One
 * that gives it none, as `env -i` does, has asked for that. After a chroot the library may be out
 * of reach, and the loader would then complain. */
static bool lacks_library(const char *preload) {
    return library && preload && !strstr(preload, vp_base_name(library)) &&
           !atomic_load(&vp_session.cannot_join) && (*library != '/' || !access(library, R_OK));
}

typedef int (*starter)(const void *call, char *const *environment, bool joins);

/* Calls `start` with an environment that has the program join the run, if it can. */
static int with_environment(char *const *environment, starter start, const void *call) {
    enum { LARGEST_COPY = 32 * 1024 }; /* what the smallest stacks can spare */
    environment_facts found = examine(environment);
    bool leaves = found.record && atomic_load(&vp_session.cannot_join);
    bool adds = lacks_library(found.preload);
    size_t list_size = (found.count + 2) * sizeof(char *);
    size_t entry_size = adds ? strlen(found.preload) + strlen(library) + 2 : 0;
    if (!(leaves || adds) || list_size + entry_size > LARGEST_COPY)
        return start(call, environment, found.record && found.preload);
    char **changed = alloca(list_size + entry_size), **next = changed;
    for (char *const *entry = environment; *entry; entry++) {
        if (adds && *entry == found.preload)
            *next++ = join((char *)changed + list_size, *entry, ":", library);
        else if (!leaves || *entry != found.record)
            *next++ = *entry;
    }
    if (adds && !found.record)
        *next++ = record_entry;
    *next = NULL;
    return start(call, changed, adds);
}

/* The collector then waits for that process, even if all the others end before it has joined. */
static void announce_spawn(pid_t pid) {
    vp_signal_mask signals;
    vp_signals_hold(&signals);
    int slot = vp_read_section_try_enter();
    if (slot >= 0) {
        vp_send_bytes(&vp_recorder->sender.ring, VP_MESSAGE_SPAWNED, (uint64_t)pid, "", 0);
        vp_read_section_release(slot);
    }
    vp_signals_release(&signals);
}

typedef struct {
    const char *name; /* NULL to run `fd` */
    int fd;
    bool searches;
    char *const *arguments;
} exec_call;

static int replace_program(const void *context, char *const *environment, bool joins) {
    const exec_call *call = context;
    /* A shell's search of PATH tries many files that are not there. */
    if (!call->name || !strchr(call->name, '/') || !access(call->name, X_OK)) {
        if (joins)
            announce_spawn(getpid());
        vp_on_ending(VP_ENDING_EXEC, 0);
    }
    vp_signal_before_exec();
    if (!call->name)
        vp_libc.fexecve(call->fd, call->arguments, environment);
    else
        (call->searches ? vp_libc.execvpe : vp_libc.execve)(call->name, call->arguments,
                                                            environment);
    int cause = errno;
    vp_signal_after_exec();
    vp_on_ending(VP_ENDING_NONE, 0);
    errno = cause;
    return -1;
}

int vp_hook_execve(const char *path, char *const *arguments, char *const *environment) {
    return with_environment(environment, replace_program, &(exec_call){path, -1, false, arguments});
}

int vp_hook_execvpe(const char *name, char *const *arguments, char *const *environment) {
    return with_environment(environment, replace_program, &(exec_call){name, -1, true, arguments});
}

int vp_hook_fexecve(int fd, char *const *arguments, char *const *environment) {
    return with_environment(environment, replace_program, &(exec_call){NULL, fd, false, arguments});
}

int vp_hook_execv(const char *path, char *const *arguments) {
    return vp_hook_execve(path, arguments, environ);
}

int vp_hook_execvp(const char *name, char *const *arguments) {
    return vp_hook_execvpe(name, arguments, environ);
}

static int exec_list(exec_call call, const char *first, va_list rest, bool has_environment) {
    size_t count = 1;
    va_list again;
    va_copy(again, rest);
    for (const char *word = first; word; word = va_arg(again, const char *))
        count++;
    va_end(again);
    char **arguments = (char **)alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    call.arguments = arguments;
    return with_environment(has_environment ? va_arg(rest, char *const *) : environ,
                            replace_program, &call);
}

#define EXEC_LIST(hook, searches, has_environment)                                                 \
    int hook(const char *name, const char *first, ...) {                                           \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list((exec_call){name, -1, searches}, first, rest, has_environment);     \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

EXEC_LIST(vp_hook_execl, false, false)
EXEC_LIST(vp_hook_execlp, true, false)
EXEC_LIST(vp_hook_execle, false, true)

typedef struct {
    vp_spawn_function *spawn;
    pid_t *pid;
    const char *name;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    char *const *arguments;
} spawn_call;

static int spawn_program(const void *context, char *const *environment, bool joins) {
    const spawn_call *call = context;
    pid_t pid;
    vp_signal_before_exec();
    bool is_timed = vp_call_begin(VP_TIMED_SPAWN);
    int failure = call->spawn(&pid, call->name, call->actions, call->attributes, call->arguments,
                              environment);
    if (is_timed)
        vp_call_end(VP_TIMED_SPAWN, (const void *)call->spawn, 0);
    vp_signal_after_exec();
    if (!failure && joins)
        announce_spawn(pid);
    if (!failure && call->pid)
        *call->pid = pid;
    return failure;
}

#define SPAWN(function)                                                                            \
    int vp_hook_##function(                                                                        \
        pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,                   \
        const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment) {   \
        return with_environment(                                                                   \
            environment, spawn_program,                                                            \
            &(spawn_call){vp_libc.function, pid, name, actions, attributes, arguments});           \
    }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

/* system() and popen() take no environment, so their shell is told to mend its own. */
enum { LONGEST_COMMAND = 8192 };

static const char *with_library(const char *command, char room[LONGEST_COMMAND]) {
    static const char BEFORE[] = "LD_PRELOAD=\"$LD_PRELOAD:\"'", AFTER[] = "'; ";
    if (!command || !lacks_library(getenv("LD_PRELOAD")) || strchr(library, '\'') ||
        sizeof BEFORE + strlen(library) + sizeof AFTER + strlen(command) > LONGEST_COMMAND)
        return command;
    join(room + strlen(join(room, BEFORE, library, "")), AFTER, command, "");
    return room;
}

int vp_hook_system(const char *command) {
    char room[LONGEST_COMMAND];
    return vp_libc.system(with_library(command, room));
}

FILE *vp_hook_popen(const char *command, const char *mode) {
    char room[LONGEST_COMMAND];
    return vp_libc.popen(with_library(command, room), mode);
}
