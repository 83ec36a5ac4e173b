/* Our own threads, which are never sampled. */
#pragma once

#include "platform/windows/win32.h"

typedef struct {
    HANDLE handle, done;
    void (*main)(void *context);
    void *context;
} vp_own_thread;

/* Where each of them starts, which tells it from the program's. */
DWORD WINAPI vp_own_thread_main(void *thread);

bool vp_own_thread_start(vp_own_thread *thread, void (*main)(void *), void *context,
                         vp_error *error);
void vp_own_thread_join(vp_own_thread *thread);
