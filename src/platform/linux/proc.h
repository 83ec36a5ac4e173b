/* The one reader of /proc, for this process and for others. `folder` is a descriptor that `path`
 * is relative to, or AT_FDCWD. Nothing here allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "platform/perf_clock.h"
#include "platform/threads.h"

/* Each reads a small file as a C string, which is empty on failure, and gives its length. */
size_t vp_proc_read(int folder, const char *path, char *text, size_t capacity);
/* Opening a file costs several times what reading it does, so this one is kept open. */
size_t vp_proc_reread(int fd, char *text, size_t capacity);
/* For a file of one of this process's threads. */
size_t vp_proc_read_thread(uint64_t tid, const char *name, char *text, size_t capacity);

/* Calls `found` for each entry that is a number, such as the threads in "task". False if there is
 * no such folder. */
bool vp_proc_list(int folder, const char *path, void (*found)(uint64_t id, void *context),
                  void *context);
/* How many threads a "task" folder holds; 0 if unknown. It is much cheaper than a listing. */
size_t vp_proc_count(int folder, const char *path);

typedef struct {
    uintptr_t start, end;
    uint64_t offset, inode;
    bool executable;
    const char *path; /* without " (deleted)"; "" if it has none */
} vp_proc_mapping;

/* Calls `found` for each line of a "maps" file, until that gives false. */
void vp_proc_list_mappings(int folder, const char *path,
                           bool (*found)(const vp_proc_mapping *mapping, void *context),
                           void *context);

/* ---- What the files say ---- */

/* The value in a "status" file, after a key such as "\nState:"; "" if there is none. */
const char *vp_proc_status_field(const char *status, const char *key);
uint64_t vp_proc_status_number(const char *status, const char *key);
/* The fields of a "stat" file, numbered as in proc(5). */
typedef enum {
    VP_STAT_STATE = 3,
    VP_STAT_PARENT = 4,
    VP_STAT_USER_TICKS = 14,
    VP_STAT_SYSTEM_TICKS = 15,
    VP_STAT_CHILD_SYSTEM_TICKS = 17,
    VP_STAT_THREADS = 20,
    VP_STAT_START_TIME = 22,
    VP_STAT_STACK_START = 28
} vp_stat_field;
/* "" if there is none. */
const char *vp_proc_stat_field(const char *stat, vp_stat_field field);

typedef struct {
    uint64_t cpu_ns, delay_ns; /* on a CPU, and ready to run without one */
    uint64_t turns;            /* how often it has been given a CPU */
} vp_schedstat;
vp_schedstat vp_proc_parse_schedstat(const char *text);
/* From a "status" file. */
vp_switches vp_proc_parse_switches(const char *status);
/* From a "syscall" file. False if the thread is ready to run. */
bool vp_proc_parse_syscall(const char *text, vp_sleep *sleep);
/* From a "statm" file. */
uint64_t vp_proc_parse_resident_bytes(const char *text);

/* Such as 'R' for one of this process's threads that runs or is ready to; 0 if unknown. */
char vp_proc_thread_state(uint64_t tid);
