/* Another process, as /proc shows it. It may be hostile while we are root. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "platform/linux/proc.h"
#include "platform/memory.h"

typedef struct {
    vp_memory_source memory;
    uint32_t pid;
    int folder;  /* its own in /proc, so that a reused pid cannot mislead us; or -1 */
    int mem;     /* or -1 */
    int located; /* the latest file that was located; or -1 */
    int root;    /* kept, so that it still serves once the process has ended; or -1 */
    char located_path[32];
} vp_remote;

/* Whether this kernel's /proc tells the CPU time of each thread. */
bool vp_remote_has_thread_clocks(void);

/* Never fails: whatever cannot be opened gives no answers. It takes over `mem`, which is the
 * process's "mem" file or -1. */
void vp_remote_open(vp_remote *self, uint32_t pid, int mem);
void vp_remote_close(vp_remote *self);
/* False, with the cause, unless it is a living process of this user, or we are root. */
bool vp_remote_check(vp_remote *self, vp_error *error);
/* False, with the cause, unless we can read its memory and pause its threads. */
bool vp_remote_check_debuggable(vp_remote *self, vp_error *error);

/* Whether the program that it ran when it was opened has ended, or has made way for another. */
bool vp_remote_has_ended(vp_remote *self);
/* Whether the process lives, whatever it runs by now. */
bool vp_remote_is_alive(vp_remote *self);
/* The same for one that is known only by its id. */
bool vp_pid_is_alive(uint32_t pid);
/* Whether a signal or a debugger has stopped it. */
bool vp_remote_is_stopped(vp_remote *self);

/* Each takes a file of one of its threads, or with a `tid` of 0 one of the whole process. */
int vp_remote_open_file(vp_remote *self, uint64_t tid, const char *name, int flags);
size_t vp_remote_read(vp_remote *self, uint64_t tid, const char *name, char *text, size_t capacity);
void vp_remote_list_mappings(vp_remote *self,
                             bool (*found)(const vp_proc_mapping *mapping, void *context),
                             void *context);
uint64_t vp_remote_stat_number(vp_remote *self, vp_stat_field field);
/* The id that a thread has in its own pid namespace; 0 if it has gone. */
uint64_t vp_remote_inner_id(vp_remote *self, uint64_t tid);
/* 0 once it has been waited for. */
uint64_t vp_remote_cpu_ns(vp_remote *self);
/* How many CPUs its affinity and its container's quota allow it; 0 once it has gone. */
unsigned vp_remote_cpu_count(vp_remote *self);

/* A path that leads us to the regular file that it knows as `path`, whatever it does to its links
 * meanwhile. Valid until the next success; NULL if there is no such file in its root. */
const char *vp_remote_locate(vp_remote *self, const char *path);
