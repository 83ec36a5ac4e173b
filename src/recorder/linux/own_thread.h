#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread that takes no signals and is not announced as the program's. Sets errno. */
bool vp_start_own_thread(pthread_t *thread, void *(*main)(void *));
