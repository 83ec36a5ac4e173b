/* Reads one thread's native and VM frames, and merges them into one stack. The handler does so in
 * place, and the collector from outside. All safe in a signal handler. */
#pragma once

#include "walk/code_cache.h"
#include "walk/frame.h"
#include "walk/generated.h"
#include "walk/native/unwind.h"
#include "walk/walker.h"

enum {
    VP_BUFFER_FRAMES = 8192, /* of one VM, or native; of a deeper stack the middle is left out */
    VP_MAX_BUFFERS = 4,      /* the native one, and those of the VMs that one thread is in */
    VP_MAX_FRAMES = VP_MAX_BUFFERS * VP_BUFFER_FRAMES,
    VP_MAX_STEPS = 1 << 20, /* past this, the root is given up too */
    VP_MAX_NEW_CODES = 256,
};

typedef struct {
    vp_raw_frame frame;
    uintptr_t address; /* a native frame's stack pointer, or a VM frame's anchor */
} vp_walked_frame;

/* From the innermost frame outwards. */
typedef struct {
    uint32_t count, steps;
    vp_walked_frame frames[VP_BUFFER_FRAMES];
} vp_frame_buffer;

/* What a walk needs of whoever makes it. The last three may be NULL. */
typedef struct {
    /* Numbers and keeps the description of a code object. Gives 0 if there is no room. */
    vmprof_code (*describe)(vp_walk *walk, const void *object, const vmprof_code_info *info);
    /* No later walk will use this number. */
    void (*retire)(vp_walk *walk, vmprof_code code);
    void (*name_thread)(vp_walk *walk, const char *name);

    /* Fills `chain` with the functions at an address of generated code, outermost first, and gives
     * their count. `frame_size` is for vp_unwind_step_generated(). */
    size_t (*find_jit)(uintptr_t address, vp_jit_frame *chain, size_t capacity,
                       uint32_t *frame_size);
    /* In a scan of tasks: the frames so far are the stack of `count` of them. */
    void (*found_tasks)(vp_walk *walk, uint32_t count);
    /* In a scan of tasks, now and then: there is time for other work. */
    void (*yield)(vp_walk *walk);
} vp_walk_client;

/* What stays the same for all the walks of one process by one party. */
typedef struct {
    const vp_walk_client *client;
    void *context; /* the client's */
    vp_walkers *walkers;
    vp_code_cache *codes;
    vp_memory_source *source;      /* NULL for this process */
    uint8_t (*copies)[VP_PAGE];    /* room for the pages of a thread that is not read in place */
    bool native;                   /* whether native frames are wanted */
    bool jit;                      /* whether `find_jit` may find any code */
    uintptr_t labels_variable;     /* the context variable of Python's vmprof.labels, or 0 */
    const vp_jit_hints *jit_hints; /* may be NULL */
    const vp_jit_tables *jit_tables;
    int perf_map; /* a descriptor for that of another process, plus one; or 0 */
} vp_walk_setup;

struct vp_walk {
    vmprof_walk given; /* first, so that a walker can get from that to this */
    vp_walk_setup setup;
    uint64_t tid; /* the thread's id, as its own process knows it */
    vp_memory_reader memory;
    vp_walker *walker;
    vp_frame_buffer *buffer;
    bool overflowed; /* a description found no room */
    bool scans_tasks;
    uint32_t request; /* the number of the web request that is being served, or 0 */
    /* How long the perf map was while the thread was in generated code; 0 if that is unknown. */
    uint32_t perf_map_size;
    bool has_sized_perf_map;
    uintptr_t lock;    /* the one that a sleeping thread waits for, or 0 */
    vp_cursor *cursor; /* NULL once the native frames have been read */
    vmprof_native_state native;
    uintptr_t registers[VP_REGISTERS];
    uint32_t buffer_count;
    vp_frame_buffer buffers[VP_MAX_BUFFERS];

    /* The first objects that this walk described, for a reader of a sleeping thread to undo. */
    uint32_t new_code_count;
    uintptr_t new_codes[VP_MAX_NEW_CODES];
    uint64_t scratch[VMPROF_SCRATCH_SIZE / sizeof(uint64_t)];
    vp_jit_table jit_table;
    vp_gdb_cache gdb;
};

/* Makes it ready to read memory. `given` says which thread it is about, and how that may be read.
 * From outside, its `thread` may be 0, and a walker that finds it by `tid` then fills it in. */
void vp_walk_begin(vp_walk *walk, const vp_walk_setup *setup, const vmprof_walk *given,
                   uint64_t tid);
/* Reads the frames. `cursor` is NULL if the thread's place is unknown. Walkers that need a safe
 * point are left out if it was `interrupted`. False if they were half built or `overflowed`. */
bool vp_walk_thread(vp_walk *walk, vp_cursor *cursor, bool interrupted);
/* Has the walker report its suspended tasks to the client. False if its last count still holds. */
bool vp_walk_tasks(vp_walk *walk, vp_walker *walker, bool anew);

/* How many frames it passed, and how many of those it kept. */
uint64_t vp_walk_steps(const vp_walk *walk);
uint32_t vp_walk_depth(const vp_walk *walk);
/* Writes the stack from the root, in at most vp_walk_depth() frames. Gives their count. */
uint32_t vp_walk_merge(const vp_walk *walk, vp_raw_frame *frames);

/* For an object that was described from memory which turns out to have been changing. */
void vp_walk_forget_code(vp_walk *walk, const void *object);

/* For a walker: the number by which native frames name the module that holds its VM, or 0. */
uint32_t vp_walk_own_module(vp_walk *walk);

/* Brent's method: a cycle comes back to the address that was kept at the last power of two. */
typedef struct {
    uintptr_t kept;
    uint32_t steps;
} vp_cycle_guard;

/* True if a list has come round, or has gone on for longer than any stack that we would keep. */
static inline bool vp_is_endless(vp_cycle_guard *guard, uintptr_t address) {
    if (address == guard->kept || ++guard->steps > 4 * VP_MAX_STEPS)
        return true;
    if (!(guard->steps & (guard->steps - 1)))
        guard->kept = address;
    return false;
}
