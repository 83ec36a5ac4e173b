/* The program's threads begin and end with a word to us. */
#include <errno.h>
#include <stdatomic.h>

#include "base/compiler.h"
#include "platform/system.h"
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
    vp_before_thread_end();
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
