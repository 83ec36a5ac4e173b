/* A thread's first use of a thread-local variable calls malloc here, which a handler must not. So
 * ours are the slots of pthread keys, which lie at a fixed distance from the thread's pthread_t. */
#include "platform/thread_local.h"

#include <pthread.h>
#include <stdlib.h>

enum { STACK, LABELS, DEFERRING, VARIABLES };

static size_t places[VARIABLES];

/* Constructors run in the order of linking, so this one precedes that of portable/host.c. */
__attribute__((constructor)) static void find_places(void) {
    enum { MOST_WORDS = 1024 };
    void *const *words = (void *const *)pthread_self();
    for (size_t *place = places; place < places + VARIABLES; place++) {
        pthread_key_t key;
        if (pthread_key_create(&key, NULL) || pthread_setspecific(key, place))
            abort();
        while (words[*place] != place)
            if (++*place == MOST_WORDS)
                abort();
        pthread_setspecific(key, NULL);
    }
}

/* The rest is safe in a signal handler. */
static void *own(size_t variable) {
    return (void **)pthread_self() + places[variable];
}

vmprof_stack *vmprof_stack_place_(void) {
    return own(STACK);
}

volatile vmprof_labels *vp_own_labels(void) {
    return own(LABELS);
}

volatile uint32_t *vp_own_deferring_slot(void) {
    return own(DEFERRING);
}
