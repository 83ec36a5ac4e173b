#include "platform/vm_lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void vp_vm_lock(void) {
    pthread_mutex_lock(&mutex);
}

bool vp_vm_try_lock(void) {
    return pthread_mutex_trylock(&mutex) == 0;
}

void vp_vm_unlock(void) {
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void hold_across_forks(void) {
    pthread_atfork(vp_vm_lock, vp_vm_unlock, vp_vm_unlock);
}
