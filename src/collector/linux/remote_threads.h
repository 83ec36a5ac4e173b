/* The threads of another process, as /proc shows them. These are as in vp_target_methods. */
#pragma once

#include "base/map.h"
#include "collector/target.h"
#include "platform/linux/remote.h"

/* Starts zeroed, but for the first two. */
typedef struct {
    vp_remote *remote;
    /* In a pid namespace below ours, each thread has two ids. */
    bool is_nested;
    vp_map inner_ids, outer_ids;
    unsigned skipped_listings, eager_listings;
} vp_remote_threads;

void vp_remote_threads_free(vp_remote_threads *self);
void vp_remote_threads_find(vp_remote_threads *self, size_t known,
                            void (*found)(vp_target_thread, void *), void *context);

uint64_t vp_remote_thread_cpu_ns(vp_remote_threads *self, vp_target_thread *thread);
uint64_t vp_remote_thread_delay_ns(vp_remote_threads *self, vp_target_thread *thread);
bool vp_remote_thread_sleeps(vp_remote_threads *self, vp_target_thread *thread, vp_sleep *sleep);
void vp_remote_thread_name(vp_remote_threads *self, vp_target_thread *thread,
                           char name[VP_THREAD_NAME_SIZE]);
bool vp_remote_thread_is_stopped(vp_remote_threads *self, vp_target_thread *thread);
vp_switches vp_remote_thread_switches(vp_remote_threads *self, vp_target_thread *thread);
void vp_remote_thread_release(vp_remote_threads *self, vp_target_thread *thread);
