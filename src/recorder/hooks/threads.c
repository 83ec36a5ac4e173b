/* The program's threads begin and end with a word to us, and it does not count ours among them. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "platform/door.h"
#include "platform/system.h"
#include "platform/threads.h"
#include "recorder/hooks.h"
#include "recorder/hooks/imports.h"

/* Not from malloc: freeing it would give an arena to a thread that needs none. */
typedef struct {
    atomic_uint process; /* the one that it is in use by, so a fork frees them all */
    void *(*main)(void *);
    void *argument;
} launch;

static launch launches[256];
static pthread_key_t ending_key;

static void on_thread_end(void *unused) {
    (void)unused;
    /* The process is now to end with its last thread, and the door's would never end. */
    if (vp_door_thread() && vp_thread_id() == vp_main_thread_id())
        vp_door_close();
    vp_on_thread_end();
}

static bool has_ending_key;

static void create_ending_key(void) {
    has_ending_key = !pthread_key_create(&ending_key, on_thread_end);
}

void vp_hooks_watch_this_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_ending_key);
    if (has_ending_key)
        pthread_setspecific(ending_key, &ending_key);
}

bool vp_thread_is_starting(void) {
    uint32_t process = vp_process_id();
    for (size_t i = 0; i < VP_COUNT(launches); i++)
        if (atomic_load(&launches[i].process) == process)
            return true;
    return false;
}

static void *begin_thread(void *claimed) {
    launch *own = claimed;
    void *(*main)(void *) = own->main;
    void *argument = own->argument;
    vp_hooks_watch_this_thread();
    vp_on_thread_start();
    atomic_store(&own->process, 0);
    errno = 0;
    return main(argument);
}

int vp_hook_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*main)(void *), void *argument) {
    uint32_t process = vp_process_id();
    for (launch *next = launches; next < launches + VP_COUNT(launches); next++) {
        unsigned user = atomic_load(&next->process);
        if (user == process || !atomic_compare_exchange_strong(&next->process, &user, process))
            continue;
        next->main = main;
        next->argument = argument;
        int failure = vp_libc.pthread_create(thread, attributes, begin_thread, next);
        if (failure)
            atomic_store(&next->process, 0);
        return failure;
    }
    return vp_libc.pthread_create(thread, attributes, main, argument);
}

/* A copy of the status line without our threads, or NULL. */
static FILE *without_our_threads(FILE *status, int ours) {
    enum { FIELDS_FROM_NAME_TO_THREADS = 18, LONGEST_LINE = 2048 };
    char line[LONGEST_LINE];
    char *field = fgets(line, sizeof line, status) ? strrchr(line, ')') : NULL;
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_THREADS; i++)
        field = strchr(field + 1, ' ');
    FILE *copy = field ? fmemopen(NULL, LONGEST_LINE, "w+") : NULL;
    if (copy) {
        char *rest;
        long threads = strtol(field, &rest, 10);
        fprintf(copy, "%.*s %ld%s", (int)(field - line), line, threads - ours, rest);
    }
    return copy;
}

/* CPython, for one, reads its number of threads here, to warn that a fork is unsafe. */
FILE *vp_hook_fopen(const char *path, const char *mode) {
    FILE *file = vp_libc.fopen(path, mode);
    if (!file || strcmp(path, "/proc/self/stat") != 0)
        return file;
    FILE *copy = without_our_threads(file, vp_is_recording_process() + (vp_door_thread() != 0));
    if (copy) {
        fclose(file);
        file = copy;
    }
    fseek(file, 0, SEEK_SET);
    return file;
}
