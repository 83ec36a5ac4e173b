/* Generated code that no VM has registered with us. All safe in a signal handler. */
#pragma once

#include <stdatomic.h>

#include "walk/frame.h"
#include "walk/native/unwind.h"

#define VP_JIT_DESCRIPTOR "__jit_debug_descriptor"
enum { VP_MAX_JIT_DESCRIPTORS = 4 };

/* What the collector has found out about the JITs of a process. */
typedef struct {
    /* Each library that has GDB's JIT interface has a descriptor of its own. */
    _Atomic uintptr_t descriptors[VP_MAX_JIT_DESCRIPTORS];
    atomic_bool keeps_frame_pointers;
} vp_jit_hints;

/* A function of an object file that a JIT has announced to GDB. All are addresses in its process,
 * and none is trusted before the fingerprint has been found there again. */
typedef struct {
    uintptr_t start, end;
    uintptr_t descriptor, entry; /* the list, and the object's place in it */
    uintptr_t section, symbol, name;
    uintptr_t fde; /* its entry in .eh_frame, or 0 */
    uint64_t fingerprint;
} vp_gdb_function;

enum { VP_GDB_SCRATCH_SIZE = 4096 };

/* Saves searching the lists again. It starts zeroed, and may serve several processes. */
typedef struct {
    vp_gdb_function functions[256];
    unsigned count; /* of all that were ever kept */
    struct {
        uint64_t key;
        unsigned uses_left;
    } misses[64];
    char name[512]; /* of the function that was last found */
    uint64_t scratch[VP_GDB_SCRATCH_SIZE / sizeof(uint64_t)];
} vp_gdb_cache;

typedef struct vp_walk vp_walk;

/* For a cursor in no module: gives its frame, and moves on to its caller. VP_STEP_NO_MODULE means
 * that it is at no code at all. */
vp_step vp_walk_generated(vp_walk *walk, vp_cursor *cursor, vp_raw_frame *frame);
/* For a cursor that a module's tables could not move. V8 has such code in its own executable. */
vp_step vp_walk_frame_pointer(vp_walk *walk, vp_cursor *cursor);
