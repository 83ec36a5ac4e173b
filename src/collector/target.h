/* A process as the collector reaches it: its own, or another. */
#pragma once

#include "base/buffer.h"
#include "platform/perf_clock.h"
#include "platform/threads.h"
#include "recorder/clock.h"
#include "recorder/messages.h"
#include "recorder/shared.h"
#include "symbols/perf_map.h"
#include "symbols/symbols.h"

/* A thread, and what its target keeps in order to read it. */
typedef struct {
    uint64_t tid;      /* as its own process knows it */
    uint64_t outer_id; /* as we know it; 0 until the target has found out */
    uint32_t slot;     /* the recorder's, or VP_NO_SLOT */
    int files[2];      /* descriptors plus one */
} vp_target_thread;

enum { VP_NO_SLOT = VP_MAX_THREADS };

typedef struct {
    uint32_t file; /* the same for all the processes that have it loaded; from 1, below 2^29 */
    const char *path, *build_id;
    vp_walker *vm;     /* the one that names its functions, or NULL */
    uintptr_t vm_bias; /* where that walker takes the module to be loaded */
} vp_native_module;

typedef struct vp_target vp_target;

typedef struct {
    /* 0 once the thread has gone. It changes whenever the thread has had a CPU. */
    uint64_t (*thread_cpu_ns)(vp_target *, vp_target_thread *);
    /* These three are as in platform/threads.h. */
    uint64_t (*thread_delay_ns)(vp_target *, vp_target_thread *);
    bool (*thread_sleeps)(vp_target *, vp_target_thread *, vp_sleep *sleep);
    void (*thread_name)(vp_target *, vp_target_thread *, char name[VP_THREAD_NAME_SIZE]);
    /* Zeros where the OS does not count them. */
    vp_switches (*thread_switches)(vp_target *, vp_target_thread *);
    void (*release_thread)(vp_target *, vp_target_thread *);
    /* Calls `found` for each of its threads, unless there are no more than `known`. */
    void (*find_threads)(vp_target *, size_t known, void (*found)(vp_target_thread, void *),
                         void *context);

    bool (*has_ended)(vp_target *);
    /* 0 if that can no longer be told. */
    uint64_t (*cpu_ns)(vp_target *);
    uint64_t (*resident_bytes)(vp_target *);
    /* As vp_page_map_open_own(). */
    int (*open_page_map)(vp_target *);
    /* Each is followed by a NUL. */
    void (*arguments)(vp_target *, vp_buffer *arguments);
    uint64_t (*source_hash)(vp_target *, const char *path);

    /* A walk of this process sends through its ring, and one of another through the collector's. */
    vp_walk_setup (*walk_setup)(vp_target *, bool in_place);
    /* The walker that turns the positions of that kind of code into lines; or NULL. */
    vp_walker *(*namer)(vp_target *, const char *name);
    bool (*module)(vp_target *, uint32_t number, vp_native_module *module);
    vp_symbol (*symbol)(vp_target *, vp_place place);
    void (*free)(vp_target *);

    /* The rest may be NULL. */
    /* Whether a signal or a debugger has stopped it. */
    bool (*thread_is_stopped)(vp_target *, vp_target_thread *);
    /* How many CPUs it may use at once; 0 if that cannot be told. */
    unsigned (*cpu_count)(vp_target *);
    /* As vp_registry_get(). */
    bool (*registered_code)(vmprof_code code, vmprof_code_info *info);
    /* Takes the messages that only a collector in another process gets. False if it is unsound. */
    bool (*receive)(vp_target *, vp_message_kind kind, const void *message, size_t size);
    /* From the recorder's number for a module to the target's; 0 if it is unknown. */
    uint32_t (*translate_module)(vp_target *, uint32_t number);
    /* As vp_perf_map_find(), in what the process has written so far. */
    vp_perf_answer (*find_generated)(vp_target *, uint64_t address, vp_perf_moment moment,
                                     vp_perf_symbol *symbol);
    /* Adds its file and line to the description of a generated function, if they can be found. */
    void (*locate_generated)(vp_target *, vmprof_code_info *info, char file[VMPROF_MAX_TEXT]);
    /* Returns once no writer is in the middle of a message, or soon. */
    void (*await_writers)(vp_target *);
} vp_target_methods;

struct vp_target {
    const vp_target_methods *methods;
    /* A process without a recorder has a header of our own, and an empty ring. */
    vp_shared shared;
    vp_clock_kind clock;
    bool has_recorder;
    /* Its threads cannot be looked at, as where there is no /proc. */
    bool is_opaque;
    /* A running thread's CPU time may lag by this much. */
    uint64_t cpu_lag_ns;
    vp_memory_source *source; /* NULL for this process */
    uint32_t outer_pid;       /* another process's id, as we know it */
    uintptr_t label_table;

    /* For the profile. Each is "" or NULL until it is known. */
    const char *vm;      /* such as "cpython 3.14.8" */
    const char *problem; /* why its VM cannot be read */
    bool uses_safe_points;
};
