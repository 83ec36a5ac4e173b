/* Reads one thread's native and VM frames, and sends them as one stack. Safe in a signal handler.
 */
#pragma once

#include "capture/code_cache.h"
#include "capture/queue.h"
#include "unwind/unwind.h"

enum {
    VP_TRAIL_FRAMES = 8192, /* of one VM, or native; of a deeper stack the middle is left out */
    VP_MAX_TRAILS = 4,      /* the native one, and those of the VMs that one thread is in */
    VP_MAX_STEPS = 1 << 20, /* past this, the root is given up too */
    VP_MAX_NEW_CODES = 256,
};

typedef struct {
    vp_raw_frame frame;
    uintptr_t address; /* a native frame's stack pointer, or a VM frame's anchor */
} vp_trail_step;

/* From the innermost frame outwards. */
typedef struct {
    uint32_t count, steps;
    vp_trail_step frames[VP_TRAIL_FRAMES];
} vp_trail;

typedef struct {
    vmprof_walk given;
    vp_view view;
    vp_code_cache *codes;
    const vmprof_vm *vm;
    vp_trail *trail;
    bool overflowed, surveys;
    void (*keep_up)(void); /* for a survey to call now and then; or NULL */
    uint32_t thread;       /* the number of its slot */
    vp_cursor *cursor;     /* NULL once the native frames have been read */
    vmprof_native_state native;
    uintptr_t registers[VP_REGISTERS];
    uint32_t trail_count;
    vp_trail trails[VP_MAX_TRAILS];

    /* The first objects that this walk described, for a reader of a sleeping thread to undo. */
    uint32_t new_code_count;
    uintptr_t new_codes[VP_MAX_NEW_CODES];
    uint8_t copies[VP_VIEW_PAGES][VP_PAGE];
    uint64_t scratch[VMPROF_SCRATCH_SIZE / sizeof(uint64_t)];
} vp_walk;

/* The first part of vp_walk_thread(), which a survey needs too. */
void vp_walk_begin(vp_walk *walk, const vmprof_walk *given, vp_cursor *cursor);
/* `given` says which thread it is, and how it may be read. `cursor` is NULL if its place is
 * unknown. On failure, says why. */
bool vp_walk_thread(vp_walk *walk, const vmprof_walk *given, vp_cursor *cursor, bool interrupted,
                    vp_lost_reason *reason);
/* How many frames it passed. */
uint64_t vp_walk_effort(const vp_walk *walk);
/* Sends the stack. The caller fills in the rest of the message; NULL if there was no room. */
vp_sample_message *vp_walk_send(vp_walk *walk);

/* Forgets an address in one cache, and tells the collector. */
void vp_forget_code_in(vp_code_cache *cache, uintptr_t object);
