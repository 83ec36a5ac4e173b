#include "platform/worker.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "platform/system.h"

struct vp_worker {
    pthread_t thread;
    void (*main)(void *);
    void *context;
};

static void *run(void *argument) {
    vp_worker *self = argument;
    self->main(self->context);
    return NULL;
}

vp_worker *vp_worker_start(void (*main)(void *), void *context, vp_error *error) {
    vp_worker *self = malloc(sizeof *self);
    int failure = ENOMEM;
    if (self) {
        *self = (vp_worker){.main = main, .context = context};
        vp_signal_mask before;
        vp_signals_hold(&before);
        failure = pthread_create(&self->thread, NULL, run, self);
        vp_signals_release(&before);
    }
    if (!failure)
        return self;
    free(self);
    errno = failure;
    vp_fail_system(error, "cannot start a thread");
    return NULL;
}

void vp_worker_join(vp_worker *self) {
    pthread_join(self->thread, NULL);
    free(self);
}
